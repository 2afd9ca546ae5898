import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleCli } from './bundle-cli.js';

/** Inside the package, so that what is put there finds the package's dependencies. */
const cache = fileURLToPath(new URL('../../.cache', import.meta.url));

/** Tests run the build, so every run begins by bringing it up to date. */
export default async function setUp(project) {
  await import('../../scripts/build.js');
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, 'cli-'));
  await bundleCli(folder);
  project.provide('cliPath', join(folder, 'main.js'));
  return () => rmSync(folder, { recursive: true, force: true });
}
