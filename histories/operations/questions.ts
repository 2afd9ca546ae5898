// Questions that change nothing. Each is asked again when the history has ended.
import { person, userIdOf } from '../people.js';
import type { Process } from '../process.js';
import type { Stage } from '../stage.js';
import { operation } from './operation.js';

async function lookUp(stage: Stage, process: Process | undefined, token: string, who: string): Promise<void> {
  if (!process) return;
  const { call, ended } = process.call((product) => product.lookup(who));
  stage.evidence.lookups.push({ token, who, call });
  for (const { campaign } of (await ended).answer ?? [])
    stage.exercised.push(campaign === null ? 'lookup finds a single send' : 'lookup finds a row of a campaign');
}

export const lookup = operation<{ by: number; person: number; byUserId: boolean }>({
  name: 'lookup',
  kind: 'action',
  exercises: ['lookup finds a single send', 'lookup finds a row of a campaign'],
  draw: (sketch) => ({
    by: sketch.process(),
    person: sketch.dice.pick([0, 0, 1, 3, 7, 20]),
    byUserId: sketch.dice.chance(0.5),
  }),
  run(stage, { by, person: number, byUserId }) {
    const { token } = person(number, stage.setup.badTokens);
    return lookUp(stage, stage.worker(by), token, byUserId ? userIdOf(token) : token);
  },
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

export async function askAgain(stage: Stage): Promise<void> {
  const { lookups, usages, terms } = stage.evidence;
  for (const [who, token] of new Map(lookups.map(({ who, token }) => [who, token])))
    await lookUp(stage, stage.worker(0), token, who);
  if (usages.length === 0) return;
  await stage.wait(terms.usageWriteMs + 2 * terms.renewMs);
  await askUsage(stage, stage.worker(0));
}
