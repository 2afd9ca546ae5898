// The benchmark's command line: chooses suites and cases, and hands them to the runner.
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { Command, InvalidArgumentError } from 'commander';
import { runCheck, runSuite, summarise } from './lib/runner.js';

const namesIn = (folder) => readdirSync(new URL(folder, import.meta.url)).map((file) => file.replace(/\.js$/, ''));
const suites = namesIn('suites');
const checks = namesIn('checks');

function wholeNumber(text) {
  const value = Number(text.replace(/[,_]/g, ''));
  if (!Number.isSafeInteger(value) || value < 1) throw new InvalidArgumentError('Give a whole number, 1 or more.');
  return value;
}

const program = new Command('npm run bench --')
  .argument('[suite...]', `${suites.join(', ')}; or a check: ${checks.join(', ')}`, ['peers'])
  .option('--only <cases>', 'cases to run, split by commas; "cli/100" means those whose name has both parts')
  .option('--except <cases>', 'cases to leave out, written the same way')
  .option('--size <n>', "recipients in each case, or a check's first argument", wholeNumber)
  .option('--seconds <n>', "length of each case that runs for a time, or a check's first argument", wholeNumber)
  .option('--runs <n>', 'runs to take the median of', wholeNumber)
  .option('--list', 'print the cases with their sizes, and run nothing')
  .exitOverride((error) => process.exit(error.exitCode && 2))
  .parse();
const [names] = program.processedArgs;
const { only, except, list, ...overrides } = program.opts();

const unknown = names.find((name) => !suites.includes(name) && !checks.includes(name));
if (unknown) program.error(`There is no suite "${unknown}". Choose from: ${[...suites, ...checks].join(', ')}.`);
if (process.platform !== 'linux') program.error('The benchmark needs Linux: it reads memory and CPU time from /proc.');

const matches = (patterns, name) =>
  patterns.split(',').some((pattern) => pattern.split('/').every((part) => name.split('/').includes(part)));

async function choose(name) {
  if (!suites.includes(name)) return { name };
  const { about, cases } = await import(`./suites/${name}.js`);
  const chosen = cases.filter((one) => (!only || matches(only, one.name)) && !(except && matches(except, one.name)));
  return { name, about, cases: chosen.map((one) => withOverrides({ runs: 1, ...one })) };
}

/** An override changes only what the case has: a timed case takes no size. */
const withOverrides = (one) => ({
  ...one,
  ...Object.fromEntries(Object.entries(overrides).filter(([key]) => key in one)),
});

const chosen = (await Promise.all(names.map(choose))).filter(({ cases }) => cases?.length !== 0);
if (chosen.length === 0) program.error('No case has such a name. --list prints them.');

if (list) {
  for (const { name, cases = [{}] } of chosen) {
    for (const { name: one = '', size, seconds, runs } of cases) {
      console.log(name, one, JSON.stringify({ size, seconds, runs }));
    }
  }
} else {
  console.log(`Node ${process.version} on ${availableParallelism()} ${process.arch} cores, all on loopback.`);
  for (const suite of chosen) await (suite.cases ? runSuite(suite) : runCheck(suite.name, overrides));
  process.exit(summarise());
}
