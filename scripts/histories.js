// Bundles the history checker with the product's source, and runs it. In one bundle a dynamic import reads no file,
// so nothing in a history waits for real time.
import { mkdtemp, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const folder = await mkdtemp(join(tmpdir(), 'pushpace-histories-'));
const bundle = join(folder, 'histories.mjs');
const sqlite = pathToFileURL(createRequire(import.meta.url).resolve('better-sqlite3')).href;

try {
  await build({
    absWorkingDir: root,
    entryPoints: ['histories/main.ts'],
    outfile: bundle,
    bundle: true,
    format: 'esm',
    platform: 'node',
    alias: { 'better-sqlite3': sqlite },
    external: [sqlite, 'google-auth-library', 'pg-native'],
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  });
  const { main } = await import(pathToFileURL(bundle).href);
  process.exitCode = await main();
} finally {
  await rm(folder, { recursive: true });
}
// A process that crashed in a history never clears the real timers that keep a program alive.
process.stdout.write('', () => process.exit());
