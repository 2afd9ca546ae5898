// Compiles src/ to dist/, file for file. Types are checked, and declarations written, by tsc.
import { mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const sources = (await readdir(join(root, 'src'), { recursive: true })).filter((name) => name.endsWith('.ts'));

const { outputFiles } = await build({
  absWorkingDir: root,
  entryPoints: sources.map((name) => join('src', name)),
  outbase: 'src',
  outdir: 'dist',
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  write: false,
});

// Replacing only what changed, by rename, keeps a build from disturbing a process that is running from dist/.
for (const { path, text } of outputFiles) {
  if (text === (await readFile(path, 'utf8').catch(() => undefined))) continue;
  await mkdir(dirname(path), { recursive: true });
  await writeFile(`${path}.${process.pid}`, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  await rename(`${path}.${process.pid}`, path);
}
