// Puts each of a list of faults into the product, one at a time, and reports the first seed that catches it. Exits 0
// only if all are caught. See docs/histories.md.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { Command } from 'commander';
import { editedFiles, readFaults, root } from './bundle-histories.js';

const command = new Command('npm run histories:plant --')
  .argument('[names...]', 'the faults to try (default: all)')
  .option('--faults <file>', 'a module that exports `faults` (default: histories/planted/index.js)')
  .option('--seeds <n>', 'how many seeds may try to catch each', '300')
  .option('--from <seed>', 'the first seed', '1')
  .option('--check', 'only check that each still matches the source')
  .parse();
const options = command.opts();
const faults = await readFaults(options.faults, command.args);

function play(...args) {
  const script = join(root, 'scripts/histories.js');
  const { stdout, stderr } = spawnSync(process.execPath, [script, '--no-shrink', ...args], { encoding: 'utf8' });
  const [, seed, promise] = /^Seed (\d+) fails\. (.*?):/m.exec(stdout) ?? [];
  if (!seed && !stdout.includes(' histories hold')) throw new Error(`The checker did not run:\n${stdout}${stderr}`);
  return { seed, promise };
}

const stale = [];
for (const [name, edits] of faults) await editedFiles(edits).catch((error) => stale.push(`${name}: ${error.message}`));
if (stale.length > 0) command.error(`These faults no longer match the source:\n${stale.join('\n')}`);
if (options.check) console.log(`All ${faults.size} faults match the source.`);
else {
  const list = options.faults ? ['--faults', options.faults] : [];
  const catchers = [];
  for (const name of faults.keys()) {
    const { seed, promise } = play('--plant', name, ...list, '--from', options.from, '--seeds', options.seeds);
    if (seed) catchers.push(seed);
    console.log(`${(seed ?? 'MISSED').padStart(8)}  ${name}${seed ? `  (${promise})` : ''}`);
  }
  const caught = catchers.length;
  const broken = caught > 0 && play('--only', [...new Set(catchers)].join()).seed;
  if (broken) command.error(`Seed ${broken} fails with no fault planted, so it has caught nothing. Mend that first.`);
  console.log(`${caught} of ${faults.size} faults were caught within ${options.seeds} seeds.`);
  process.exitCode = caught === faults.size ? 0 : 1;
}
