// Bundles the history checker with the product's source, and runs it. In one bundle a dynamic import reads no file,
// so nothing in a history waits for real time.
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
// From here the bundle finds the packages that are left out of it.
const cache = join(root, 'node_modules/.cache');
await mkdir(cache, { recursive: true });
const folder = await mkdtemp(join(cache, 'histories-'));
const bundle = join(folder, 'histories.mjs');

try {
  await build({
    absWorkingDir: root,
    entryPoints: ['histories/main.ts'],
    outfile: bundle,
    bundle: true,
    format: 'esm',
    platform: 'node',
    external: ['better-sqlite3', 'google-auth-library', 'pg-native'],
    // Kysely freezes every node of every query, which only costs time here.
    define: { 'Object.freeze': 'Object' },
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  });
  const { main } = await import(pathToFileURL(bundle).href);
  process.exitCode = await main();
} finally {
  await rm(folder, { recursive: true });
}
// A process that crashed in a history never clears the real timers that keep a program alive.
process.stdout.write('', () => process.exit());
