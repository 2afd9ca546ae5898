// Compiles src/ to dist/, file for file, and bundles the programs and the dashboard.
// Types are checked, and declarations written, by tsc.
import { mkdir, readdir, readFile, rename, stat, writeFile } from 'node:fs/promises';
import { dirname, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { licencesOf } from './licences.js';
import { pruneImports } from './prune-imports.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const sources = (await readdir(join(root, 'src'), { recursive: true })).filter((name) => /\.(ts|cjs)$/.test(name));

/** What a process or a thread starts from. Nothing imports these, so their copies of the code meet no other. */
const programFiles = ['cli/main.ts', 'client/thread/worker.ts', 'fcm/worker.ts', 'service/audiences/reader/worker.ts'];
const programPaths = programFiles.map((name) => join('src', name));

const forNode = {
  absWorkingDir: root,
  outbase: 'src',
  outdir: 'dist',
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  write: false,
};

const library = build({
  ...forNode,
  entryPoints: sources.map((name) => join('src', name)).filter((path) => !programPaths.includes(path)),
  loader: { '.cjs': 'copy' },
});

/** Kysely is made of some 250 modules, so it is copied in. Other packages load from where they are installed. */
const leaveInstalled = {
  name: 'leave-installed',
  setup({ onResolve }) {
    onResolve({ filter: /^[^./]/ }, ({ path, kind }) =>
      path === 'kysely' || kind === 'entry-point' ? undefined : { external: true },
    );
    // A CommonJS file's `require` would not work inside an ES module.
    onResolve({ filter: /\.cjs$/ }, ({ path, resolveDir }) => ({
      path: join('..', relative(join(root, 'src'), resolveDir), path).replaceAll(sep, '/'),
      external: true,
    }));
  },
};

// Finding and loading some 700 files would take nearly half of a short command's time.
const programs = build({
  ...forNode,
  entryPoints: programPaths,
  bundle: true,
  splitting: true,
  chunkNames: 'programs/[name]-[hash]',
  plugins: [leaveInstalled],
  metafile: true,
}).then(({ outputFiles, metafile }) => ({
  outputFiles: [
    { path: join(root, 'dist/programs/licenses.txt'), text: licencesOf(metafile) },
    ...pruneImports(outputFiles).reverse(),
  ],
}));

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

const outputFiles = (await Promise.all([library, programs, dashboard])).flatMap((result) => result.outputFiles);

// Replacing only what changed, by rename, and a program after its parts, keeps a build from disturbing a process that is running from dist/.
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
