// Puts each of a list of faults into the product, one at a time, and reports a seed that catches it. Exits 0
// only if all are caught. See docs/histories.md.
import { execFile } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Command, Option } from 'commander';
import { editedFiles, readFaults, root } from './bundle-histories.js';

const command = new Command('npm run histories:plant --')
  .argument('[names...]', 'the faults to try (default: all)')
  .option('--faults <file>', 'a module that exports `faults` (default: histories/planted/index.js)')
  .option('--seeds <n>', 'how many seeds may try to catch each', '300')
  .option('--from <seed>', 'the first seed', '1')
  .option('--jobs <n>', 'how many faults to try at a time', '1')
  .addOption(new Option('--remember', 'note the seed that caught each, to try it first').conflicts('faults'))
  .option('--check', 'only check that each still matches the source')
  .parse();
const options = command.opts();
const faults = await readFaults(options.faults, command.args);

const catchersFile = join(root, 'histories/planted/catchers.json');
const remembered = options.faults ? {} : JSON.parse(await readFile(catchersFile, 'utf8'));
const seeds = Array.from({ length: Number(options.seeds) }, (_, place) => Number(options.from) + place);

async function play(only, ...args) {
  const words = [join(root, 'scripts/histories.js'), '--no-shrink', '--only', only.join(), ...args];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, words).catch((failure) => failure);
  const [, seed, promise] = /^Seed (\d+) fails\. (.*?):/m.exec(stdout) ?? [];
  if (!seed && !stdout.includes(' histories hold')) throw new Error(`The checker did not run:\n${stdout}${stderr}`);
  return { seed: seed && Number(seed), promise };
}

/** Returns the seed that caught each, by name. */
async function plantAll() {
  const list = options.faults ? ['--faults', options.faults] : [];
  const names = faults.keys();
  const catchers = {};
  async function plantNext() {
    for (const name of names) {
      const likeliestFirst = seeds.toSorted((a, b) => (b === remembered[name]) - (a === remembered[name]));
      const { seed, promise } = await play(likeliestFirst, '--plant', name, ...list);
      if (seed) catchers[name] = seed;
      console.log(`${String(seed ?? 'MISSED').padStart(8)}  ${name}${seed ? `  (${promise})` : ''}`);
    }
  }
  await Promise.all(Array.from({ length: Number(options.jobs) }, plantNext));
  return catchers;
}

const stale = [];
for (const [name, edits] of faults) await editedFiles(edits).catch((error) => stale.push(`${name}: ${error.message}`));
if (stale.length > 0) command.error(`These faults no longer match the source:\n${stale.join('\n')}`);
if (options.check) console.log(`All ${faults.size} faults match the source.`);
else {
  const catchers = await plantAll();
  const caught = Object.keys(catchers).length;
  const broken = caught > 0 && (await play([...new Set(Object.values(catchers))])).seed;
  if (broken) command.error(`Seed ${broken} fails with no fault planted, so it has caught nothing. Mend that first.`);
  if (options.remember) {
    const sorted = Object.entries({ ...remembered, ...catchers }).sort(([a], [b]) => a.localeCompare(b));
    await writeFile(catchersFile, `${JSON.stringify(Object.fromEntries(sorted), null, 2)}\n`);
  }
  console.log(`${caught} of ${faults.size} faults were caught within ${options.seeds} seeds.`);
  process.exitCode = caught === faults.size ? 0 : 1;
}
