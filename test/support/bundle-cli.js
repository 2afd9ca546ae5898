// The tests run the command some hundreds of times, and Node spends most of a short run on finding and loading its 500
// files. So they run the same built code, joined into a few files. The fleet's tests and the package check run dist/ as it is shipped.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** The packages that are made of many ES modules. The rest load from where they are installed. */
const joinedPackages = /^(kysely|zod)$/;

const asInstalled = {
  name: 'as-installed',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^[^./]/ }, ({ path }) => (joinedPackages.test(path) ? undefined : { external: true }));
    // A CommonJS file's `require` would not work inside an ES module.
    onResolve({ filter: /^\..*\.cjs$/ }, ({ path, resolveDir }) => ({ path: join(resolveDir, path), external: true }));
    // Each file keeps its own address, by which it finds the threads' files and the dashboard.
    onLoad({ filter: /[\\/]dist[\\/].*\.js$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replaceAll(
        'import.meta',
        `(${JSON.stringify({ url: pathToFileURL(path).href, filename: path })})`,
      ),
    }));
  },
};

export async function bundleCli(outdir) {
  await build({
    absWorkingDir: root,
    entryPoints: ['./dist/cli/main.js'],
    outdir,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    plugins: [asInstalled],
  });
}
