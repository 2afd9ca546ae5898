// Where the package's own files are. A bundler copies the code into the app and leaves the files behind, so threads,
// which start from files, cannot be used in a bundle.
//
// Nothing here uses `import.meta.url`, `new URL` or an imported `createRequire`, because bundlers rewrite those.
// Without the `turbopackIgnore` marks, Next.js would take in every file that a computed path might name.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

const threadFiles = {
  service: 'dist/client/thread/worker.js',
  http2: 'dist/fcm/worker.js',
  reader: 'dist/service/audiences/reader/worker.js',
};

/** The file that this code runs from, two folders down in the package. An app's bundle is elsewhere, and may not say. */
const ownFile: string | undefined = import.meta.filename ?? (typeof __filename === 'string' ? __filename : undefined);
const ownFolder = ownFile === undefined ? process.cwd() : dirname(ownFile);

export type ThreadJob = keyof typeof threadFiles;

export const packageFile = (path: string): string => join(/* turbopackIgnore: true */ ownFolder, '../..', path);

export const readPackageJson = (path: string) =>
  JSON.parse(readFileSync(/* turbopackIgnore: true */ packageFile(path), 'utf8'));

export const ownVersion = (): string => readPackageJson('package.json').version;

export const threadFile = (job: ThreadJob): string => packageFile(threadFiles[job]);

export const isBundled = (): boolean =>
  ownFile === undefined || !existsSync(/* turbopackIgnore: true */ threadFile('service'));

const requireFrom = (folder: string) =>
  process.getBuiltinModule('node:module').createRequire(resolve(/* turbopackIgnore: true */ folder, 'index.js'));

/** Loads a package with a compiled part, which cannot work from inside a bundle, from where it is installed. */
export function loadNativePackage(name: string): unknown {
  // Turbopack reports a path that does not exist, and then the app's folder is the only lead.
  return requireFrom(existsSync(/* turbopackIgnore: true */ ownFolder) ? ownFolder : process.cwd())(
    /* turbopackIgnore: true */ name,
  );
}

/**
 * In esbuild's ESM output, a CommonJS dependency cannot load Node's own modules unless a `require` is in scope
 * (https://github.com/evanw/esbuild/issues/1921). This provides one, in an ESM bundle only.
 */
export function provideRequireToBundle(): void {
  if (import.meta.filename !== undefined && isBundled()) globalThis.require ??= requireFrom(ownFolder);
}
