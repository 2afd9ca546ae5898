// The command line: see docs/histories.md.
import { fork } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { chooseCovering, coverageLines, everythingToExercise, exercisedBy } from './coverage.js';
import { describe } from './describe.js';
import { generate } from './generate.js';
import type { History } from './history.js';
import { withoutPadding } from './people.js';
import { play } from './play.js';
import { shrink } from './shrink.js';
import { type Backend, postgresBackend, sqliteBackend } from './store/backend.js';

interface Options {
  seeds: number;
  from: number;
  only?: number[];
  jobs: number;
  maxFailures: number;
  shrink: boolean;
  replay?: string[];
  save?: string;
  postgres?: string;
  trace?: boolean;
  coverage?: boolean;
  choose?: string;
}

interface Summary {
  played: number;
  failed: number;
  /** With `--coverage`, the operations, faults, outcomes and pairs that took effect in each history. */
  exercisesBySeed: [number, string[]][];
  /** Of every request and its time. A replay gives the same one. */
  digest: string;
  cpuMs: number;
}

function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

const command = new Command('npm run histories --')
  .description('Plays seeded histories of the whole product under faults, and checks its promises.')
  .option('--seeds <n>', 'how many histories to play', wholeNumber, 100)
  .option('--from <seed>', 'the first seed', wholeNumber, 1)
  .option('--only <seeds>', 'play these seeds, with commas between', (text) => text.split(',').map(wholeNumber))
  .option('--jobs <n>', 'how many processes share the seeds', wholeNumber, 1)
  .option('--max-failures <n>', 'stop a process after this many failures', wholeNumber, 1)
  .option('--no-shrink', 'name each failure in one line')
  .option('--save <folder>', 'write each shrunk history there')
  .option('--replay <files...>', 'play saved histories in place of seeds')
  .option('--trace', 'print every history, with all its requests')
  .option('--coverage', 'count each operation, fault and pair, and fail if one never took effect')
  .addOption(
    new Option('--choose <file>', 'write a few seeds that exercise as much as all').implies({ coverage: true }),
  )
  // These two are read by scripts/histories.js, as it makes the bundle.
  .option('--plant <fault>', 'play with this fault put into the source')
  .option('--faults <file>', 'the list that has it (default: histories/planted/index.js)')
  .option('--postgres <url>', 'use this database, and drop its pushpace schema before each history');

/** Returns the exit code. */
export async function main(): Promise<number> {
  const options = command.parse().opts<Options>();
  if (options.jobs > 1 && (options.postgres || options.replay || options.only))
    command.error('--jobs is for a range of seeds on SQLite');
  const summaries = options.jobs > 1 ? await playInProcesses(options) : [await playHere(options)];
  if (process.env.HISTORIES_JOB) {
    await new Promise((sent) => process.send?.(summaries[0], sent));
    return 0;
  }

  const sum = (count: (summary: Summary) => number) => summaries.reduce((total, one) => total + count(one), 0);
  const expected = options.coverage ? everythingToExercise : [];
  const exercisesBySeed = new Map(summaries.flatMap((one) => one.exercisesBySeed));
  const countOf = (name: string) =>
    [...exercisesBySeed.values()].filter((exercises) => exercises.includes(name)).length;
  if (options.coverage) console.log(coverageLines(countOf).join('\n'));
  const absent = expected.filter((name) => countOf(name) === 0);
  if (absent.length > 0) console.log(`Never exercised: ${absent.join(', ')}`);
  if (options.choose) await writeFile(options.choose, `${chooseCovering(exercisesBySeed).join()}\n`);

  const played = sum((one) => one.played);
  const failed = sum((one) => one.failed);
  const cpuMs = Math.round(sum((one) => one.cpuMs) / played);
  const digest = summaries.map((one) => one.digest).join('-');
  console.log(`${played - failed} of ${played} histories hold, at ${cpuMs} ms of CPU each. Digest: ${digest}`);
  return failed + absent.length > 0 ? 1 : 0;
}

function playInProcesses({ seeds, from, jobs }: Options): Promise<Summary[]> {
  const each = Math.ceil(seeds / jobs);
  return Promise.all(
    Array.from({ length: Math.ceil(seeds / each) }, async (_, job) => {
      const share = ['--from', from + job * each, '--seeds', Math.min(each, seeds - job * each), '--jobs', 1];
      const [, script = '', ...args] = process.argv;
      const child = fork(script, [...args, ...share.map(String)], { env: { ...process.env, HISTORIES_JOB: '1' } });
      let summary: Summary | undefined;
      child.on('message', (message: Summary) => {
        summary = message;
      });
      const [code] = await once(child, 'close');
      if (!summary) throw new Error(`Job ${job + 1} ended with ${code} and no result`);
      return summary;
    }),
  );
}

async function* historiesOf({ replay, only, from, seeds }: Options): AsyncGenerator<[name: string, History]> {
  if (replay) for (const file of replay) yield [file, JSON.parse(await readFile(file, 'utf8'))];
  else if (only) for (const seed of only) yield [`Seed ${seed}`, generate(seed)];
  else for (let seed = from; seed < from + seeds; seed++) yield [`Seed ${seed}`, generate(seed)];
}

async function playHere(options: Options): Promise<Summary> {
  const backend = options.postgres ? await postgresBackend(options.postgres) : await sqliteBackend();
  const summary: Summary = { played: 0, failed: 0, exercisesBySeed: [], digest: '', cpuMs: 0 };
  const digest = createHash('sha256');
  const cpuBefore = process.cpuUsage();
  for await (const [name, history] of historiesOf(options)) {
    const stage = await play(history, backend);
    summary.played++;
    digest.update(stage.evidence.requests.map(({ atMs, process, target }) => `${atMs} ${process} ${target}`).join());
    if (options.coverage && !stage.violation)
      summary.exercisesBySeed.push([history.setup.seed, [...exercisedBy(stage)]]);
    if (options.trace) console.log(`${name}\n${describe(history, stage, true)}\n`);
    if (!stage.violation) continue;
    console.log(`${name} fails. ${stage.violation.promise}: ${withoutPadding(stage.violation.detail).split('\n')[0]}`);
    if (options.shrink) await reportShrunk(history, stage.violation.promise, backend, options);
    if (++summary.failed >= options.maxFailures) break;
  }
  const { user, system } = process.cpuUsage(cpuBefore);
  return { ...summary, digest: digest.digest('hex').slice(0, 12), cpuMs: (user + system) / 1000 };
}

async function reportShrunk(history: History, promise: string, backend: Backend, { save }: Options): Promise<void> {
  const shrunk = await shrink(history, async (other) => (await play(other, backend)).violation?.promise === promise);
  console.log(`Shrunk from ${history.steps.length} steps to ${shrunk.steps.length}:`);
  console.log(`${describe(shrunk, await play(shrunk, backend), false)}\n`);
  if (!save) return;
  await mkdir(save, { recursive: true });
  await writeFile(join(save, `seed-${history.setup.seed}.json`), `${JSON.stringify(shrunk)}\n`);
}
