// Runs the history checker: see docs/histories.md.
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { bundleHistories, readFaults, root } from './bundle-histories.js';

const options = { plant: { type: 'string' }, faults: { type: 'string' } };
const { plant, faults } = parseArgs({ options, strict: false }).values;
const edits = plant === undefined ? [] : (await readFaults(faults, [plant])).get(plant);

// From here the bundle finds the packages that are left out of it.
const cache = join(root, 'node_modules/.cache');
await mkdir(cache, { recursive: true });
const folder = await mkdtemp(join(cache, 'histories-'));
const bundle = join(folder, 'histories.mjs');

try {
  await bundleHistories(bundle, edits);
  const { main } = await import(pathToFileURL(bundle).href);
  process.exitCode = await main();
} finally {
  await rm(folder, { recursive: true });
}
// A process that crashed in a history never clears the real timers that keep a program alive.
process.stdout.write('', () => process.exit());
