// Compiles src/ to dist/, file for file, and bundles the dashboard into dist/dashboard/.
// Types are checked, and declarations written, by tsc.
import { mkdir, readdir, readFile, rename, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const sources = (await readdir(join(root, 'src'), { recursive: true })).filter((name) => /\.(ts|cjs)$/.test(name));

const library = build({
  absWorkingDir: root,
  entryPoints: sources.map((name) => join('src', name)),
  loader: { '.cjs': 'copy' },
  outbase: 'src',
  outdir: 'dist',
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  write: false,
});

const dashboard = build({
  absWorkingDir: root,
  entryPoints: [
    { in: 'dashboard/index.html', out: 'index' },
    { in: 'dashboard/main.tsx', out: 'app' },
    { in: 'dashboard/styles/app.css', out: 'app' },
  ],
  loader: { '.html': 'copy' },
  outdir: 'dist/dashboard',
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome111', 'firefox121', 'safari16.4'],
  write: false,
});

const outputFiles = (await Promise.all([library, dashboard])).flatMap((result) => result.outputFiles);

// Replacing only what changed, by rename, keeps a build from disturbing a process that is running from dist/.
for (const { path, text } of outputFiles) {
  if (text === (await readFile(path, 'utf8').catch(() => undefined))) continue;
  await mkdir(dirname(path), { recursive: true });
  await writeFile(`${path}.${process.pid}`, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  await rename(`${path}.${process.pid}`, path);
}

// Reading the types takes a second or two, so it is done only when a file that can hold a reply's type has changed.
const changedAtMs = async (path) => (await stat(join(root, path)).catch(() => undefined))?.mtimeMs ?? 0;
const typeFiles = sources.filter((name) => /^(contract|policy|message)\b/.test(name));
const typesChangedAtMs = Math.max(...(await Promise.all(typeFiles.map((name) => changedAtMs(join('src', name))))));
if (typesChangedAtMs > (await changedAtMs('dist/contract/schemas.json'))) await import('./api-schemas.js');
