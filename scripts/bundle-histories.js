// Bundles the history checker with the product's source. In one bundle a dynamic import reads no file, so nothing in a
// history waits for real time.
import { readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** These are evaluated anew for each process of a history, with globals of its own: see histories/interfaces/. */
const programFolders = /^src\/(cli|library|server|client|runtime)\//;
const programGlobals = [
  ...['process', 'require', 'fetch'],
  ...['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'setImmediate', 'clearImmediate'],
];
/** A history stands in for these, although they are in those folders. */
const replacedInPrograms = ['src/cli/heap.ts', 'src/server/http/front.ts', 'src/server/http/openapi.ts'];
const programEntries = `module.exports = {
  cli: () => require('./src/cli/main.ts'),
  library: () => require('./src/library/index.ts'),
  httpClient: () => require('./src/client/http/client.ts'),
  server: () => require('./src/server/index.ts'),
};`;

/** The edits of each of these faults in a list, or of all of them, by name. */
export async function readFaults(file = join(root, 'histories/planted/index.js'), names = []) {
  const { faults } = await import(pathToFileURL(file));
  const unknown = names.find((name) => !Object.hasOwn(faults, name));
  if (unknown !== undefined) throw new Error(`${file} has no fault called "${unknown}"`);
  return new Map((names.length > 0 ? names : Object.keys(faults)).map((name) => [name, [faults[name]].flat()]));
}

/** The files that these edits change, by path. Throws unless each edit's text is in its file exactly once. */
export async function editedFiles(edits) {
  const files = new Map();
  for (const { file, find, put } of edits) {
    const path = join(root, file);
    const text = files.get(path) ?? (await readFile(path, 'utf8'));
    const parts = text.split(find);
    if (parts.length !== 2) throw new Error(`${file} has this text ${parts.length - 1} times, and not once: ${find}`);
    files.set(path, parts.join(put));
  }
  return files;
}

/** The interfaces as the body of a function, and the modules that it takes from outside itself. */
async function bundlePrograms(edited) {
  const shared = new Set();
  function setup(plugin) {
    plugin.onResolve({ filter: /./ }, ({ path, resolveDir }) => {
      const name = path.startsWith('.') ? relative(root, join(resolveDir, path)).replace(/\.js$/, '.ts') : path;
      if (programFolders.test(name) && !replacedInPrograms.includes(name)) return undefined;
      shared.add(name);
      return { path: name, external: true };
    });
    plugin.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const text = edited.get(path) ?? (await readFile(path, 'utf8'));
      return { loader: 'ts', contents: text.replaceAll('import.meta.filename', JSON.stringify(path)) };
    });
  }
  const { outputFiles } = await build({
    stdin: { contents: programEntries, resolveDir: root },
    write: false,
    bundle: true,
    format: 'cjs',
    platform: 'node',
    supported: { 'dynamic-import': false },
    define: { 'import.meta': '{}' },
    plugins: [{ name: 'shared', setup }],
  });
  const loaders = [...shared].map((name) => `'${name}': () => require('${name.replace(/^src\//, './src/')}')`);
  return `export const sharedModules = { ${loaders.join(', ')} };
    export function evaluatePrograms({ ${programGlobals.join(', ')} }) {
      const module = {};
      ${outputFiles[0].text}
      return module.exports;
    }`;
}

/** `edits` change the source on its way into the bundle, and never on disk. */
export async function bundleHistories(outfile, edits = []) {
  const edited = await editedFiles(edits);
  function setup(plugin) {
    plugin.onResolve({ filter: /^\.\/programs\.js$/ }, () => ({ path: 'programs', namespace: 'made' }));
    plugin.onLoad({ filter: /./, namespace: 'made' }, async () => ({
      contents: await bundlePrograms(edited),
      resolveDir: root,
    }));
    if (edited.size > 0)
      plugin.onLoad(
        { filter: /\.ts$/ },
        ({ path }) => (edited.has(path) && { loader: 'ts', contents: edited.get(path) }) || undefined,
      );
  }
  await build({
    absWorkingDir: root,
    entryPoints: ['histories/main.ts'],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    external: ['better-sqlite3', 'google-auth-library', 'pg-native'],
    // Kysely freezes every node of every query, which only costs time here.
    define: { 'Object.freeze': 'Object' },
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
    plugins: [{ name: 'histories', setup }],
  });
}
