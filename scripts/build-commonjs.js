// Writes the CommonJS form of the three entry points, for loaders such as Jest's that can load no ESM at all.
// Run it after tsc has written the declarations.
//
// dist/bundle/commonjs.cjs holds all three, so that they share their classes. Dependencies with no CommonJS form are
// copied into it, and every `import()` becomes a `require`. Threads still start from the ESM files.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { licencesOf } from './licences.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const [dist, output] = [join(root, 'dist'), join(root, 'dist/cjs')];
const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));
const { dependencies, peerDependencies } = readJson(join(root, 'package.json'));
const entryPoints = ['library/index.js', 'library/admin/index.js', 'emulator/index.js'];

function isCommonJs(file) {
  if (!file.endsWith('.js')) return !file.endsWith('.mjs');
  let folder = dirname(file);
  while (!existsSync(join(folder, 'package.json'))) folder = dirname(folder);
  return readJson(join(folder, 'package.json')).type !== 'module';
}

/** Leaves a dependency of ours to be loaded from its own package wherever `require` can do that. */
const externalIfCommonJs = {
  name: 'external-if-commonjs',
  setup({ onResolve }) {
    onResolve({ filter: /^#/ }, () => ({ external: true }));
    onResolve({ filter: /^[\w@]/ }, ({ path }) => {
      const [name] = /^(@[^/]+\/)?[^/]+/.exec(path);
      if (name in peerDependencies) return { external: true };
      if (!(name in dependencies)) return undefined;
      try {
        return isCommonJs(createRequire(import.meta.url).resolve(path)) ? { external: true } : undefined;
      } catch (error) {
        if (error.code !== 'ERR_PACKAGE_PATH_NOT_EXPORTED') throw error;
      }
    });
  },
};

const loaders = entryPoints.map((entry) => `exports['${entry}'] = () => require('./${entry}');`);
const { metafile } = await build({
  absWorkingDir: root,
  stdin: { contents: loaders.join('\n'), resolveDir: join(root, 'src') },
  outfile: 'dist/bundle/commonjs.cjs',
  bundle: true,
  format: 'cjs',
  platform: 'node',
  target: 'node20.19',
  supported: { 'dynamic-import': false },
  define: { 'import.meta.filename': 'undefined' },
  plugins: [externalIfCommonJs],
  metafile: true,
});

// The same declarations describe CommonJS once they are in a folder that says so.
rmSync(output, { recursive: true, force: true });
for (const name of readdirSync(dist, { recursive: true })) {
  if (name.endsWith('.d.ts')) cpSync(join(dist, name), join(output, name));
}
writeFileSync(join(output, 'package.json'), '{ "type": "commonjs" }\n');
for (const entry of entryPoints) {
  const up = '../'.repeat(entry.split('/').length);
  writeFileSync(join(output, entry), `module.exports = require('${up}bundle/commonjs.cjs')['${entry}']();\n`);
}

writeFileSync(join(dist, 'bundle/licenses.txt'), licencesOf(metafile));
