// Runs the history checker: see docs/histories.md.
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { bundleHistories, root } from './bundle-histories.js';

const options = { plant: { type: 'string' }, faults: { type: 'string' } };
const { values } = parseArgs({ options, strict: false });

async function editsOf(name) {
  const { faults } = await import(pathToFileURL(resolve(values.faults ?? join(root, 'histories/planted/index.js'))));
  if (!Object.hasOwn(faults, name)) throw new Error(`There is no fault called "${name}"`);
  return [faults[name]].flat();
}

// From here the bundle finds the packages that are left out of it.
const cache = join(root, 'node_modules/.cache');
await mkdir(cache, { recursive: true });
const folder = await mkdtemp(join(cache, 'histories-'));
const bundle = join(folder, 'histories.mjs');

try {
  await bundleHistories(bundle, values.plant === undefined ? [] : await editsOf(values.plant));
  const { main } = await import(pathToFileURL(bundle).href);
  process.exitCode = await main();
} finally {
  await rm(folder, { recursive: true });
}
// A process that crashed in a history never clears the real timers that keep a program alive.
process.stdout.write('', () => process.exit());
