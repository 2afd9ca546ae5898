// Questions that change nothing. Each is asked again when the history has ended.
import type { Names, Outcome } from '../judge/orders.js';
import { drawNaming, namesOf } from '../people.js';
import type { Process } from '../process.js';
import type { Stage } from '../stage.js';
import { campaign, campaignOf } from './campaigns.js';
import { operation } from './operation.js';

async function lookUp(stage: Stage, process: Process | undefined, who: string | undefined): Promise<void> {
  if (!process || who === undefined) return;
  const { call, ended } = process.call((product) => product.lookup(who));
  stage.evidence.lookups.push({ who, call });
  for (const { campaign } of (await ended).answer?.messages ?? [])
    stage.exercised.push(campaign === null ? 'lookup finds a single send' : 'lookup finds a row of a campaign');
}

export const lookup = operation<{ by: number; person: number; namedBy: Names['by'] }>({
  name: 'lookup',
  kind: 'action',
  exercises: ['lookup finds a single send', 'lookup finds a row of a campaign'],
  draw: (sketch) => ({
    by: sketch.process(),
    person: sketch.dice.pick([0, 0, 1, 3, 7, 20]),
    namedBy: drawNaming(sketch.dice, sketch.setup),
  }),
  run: (stage, { by, person, namedBy }) =>
    lookUp(stage, stage.worker(by), namesOf({ first: person, count: 1 }, namedBy, stage.setup).names[0]),
});

async function askResults(
  stage: Stage,
  process: Process | undefined,
  id: string | undefined,
  outcomes?: Outcome[],
): Promise<void> {
  if (!process || id === undefined) return;
  const { call, ended } = process.call((product) => product.export(id, outcomes));
  stage.evidence.exports.push({ campaign: id, outcomes, call });
  if ((await ended).answer?.length) stage.exercised.push('export');
}

export const exportResults = operation<{ by: number; message: string; outcomes?: Outcome[] }>({
  name: 'export',
  kind: 'action',
  exercises: ['export'],
  draw(sketch) {
    const message = sketch.someEarlier(campaign)?.message;
    const outcomes = sketch.dice.pick<Outcome[] | undefined>([
      undefined,
      ['accepted'],
      ['skipped', 'dead', 'cancelled'],
    ]);
    return message === undefined ? undefined : { by: sketch.process(), message, outcomes };
  },
  run: (stage, { by, message, outcomes }) => askResults(stage, stage.worker(by), campaignOf(stage, message), outcomes),
});

async function askUsage(stage: Stage, process: Process | undefined): Promise<void> {
  if (!process) return;
  const { call, ended } = process.call((product) => product.usage(stage.now() - stage.clock.startMs));
  stage.evidence.usages.push(call);
  if ((await ended).answer?.requests) stage.exercised.push('usage');
}

export const usage = operation<{ by: number }>({
  name: 'usage',
  kind: 'action',
  exercises: ['usage'],
  draw: (sketch) => ({ by: sketch.process() }),
  run: (stage, { by }) => askUsage(stage, stage.worker(by)),
});

/** Exports them all, and then those from the middle one's end on, as a warehouse does with its overlap. */
async function askSingles(stage: Stage, process: Process | undefined, sinceMs?: number): Promise<void> {
  if (!process?.alive || stage.evidence.submissions.length === 0) return;
  const { call, ended } = process.call((product) => product.exportSingles(sinceMs));
  stage.evidence.singleExports.push({ sinceMs, call });
  const records = (await ended).answer ?? [];
  const middle = records[records.length >> 1];
  if (middle && sinceMs === undefined) await askSingles(stage, process, Date.parse(middle.endedAt));
  else if (middle) stage.exercised.push('export of single sends');
}

export const exportSingles = operation<{ by: number }>({
  name: 'export single sends',
  kind: 'action',
  exercises: ['export of single sends'],
  draw: (sketch) => ({ by: sketch.process() }),
  run: (stage, { by }) => askSingles(stage, stage.worker(by)),
});

async function askLists({ evidence }: Stage, process: Process | undefined): Promise<void> {
  const changed = {
    optOuts: evidence.suppressions.length > 0,
    caps: evidence.capChanges.length > 0,
    audiences: evidence.savedAudiences.length > 0,
  };
  if (process) evidence.listings.push(await process.call((product) => product.lists(changed)).ended);
}

export async function askAgain(stage: Stage): Promise<void> {
  const { lookups, exports, usages, terms, suppressions, capChanges, erasures } = stage.evidence;
  await askLists(stage, stage.worker(0));
  await askSingles(stage, stage.worker(0));
  // Whoever has changed what some people get checks on one of them.
  if (lookups.length === 0 && suppressions.length + capChanges.length + erasures.length > 0)
    await lookup.run(stage, { by: 0, person: 3, namedBy: drawNaming(stage.dice, stage.setup) });
  for (const { campaign, outcomes } of [...exports]) await askResults(stage, stage.worker(0), campaign, outcomes);
  for (const who of new Set(lookups.map(({ who }) => who))) await lookUp(stage, stage.worker(0), who);
  if (usages.length === 0) return;
  await stage.wait(terms.usageWriteMs + 2 * terms.renewMs);
  await askUsage(stage, stage.worker(0));
}
