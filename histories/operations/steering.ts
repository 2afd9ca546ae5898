// What an operator does to a campaign that has started.

import type { Steering } from '../judge/evidence.js';
import type { CampaignStatus } from '../judge/readings.js';
import type { Process } from '../process.js';
import type { Product } from '../product.js';
import { comeToRest } from '../rest.js';
import type { Stage } from '../stage.js';
import { campaign, campaignOf, rerun } from './campaigns.js';
import { operation, type Sketch } from './operation.js';
import { mishap } from './processes.js';

interface Args {
  by: number;
  message: string;
}

type Command = Pick<Steering, 'action' | 'rate' | 'keepCorrections'> & { force?: boolean };

function callOf(product: Product, id: string, { action, rate = null, force = false, keepCorrections }: Command) {
  if (action === 'rate') return product.setRate(id, rate);
  if (action === 'cancel') return product.cancel(id, keepCorrections);
  return action === 'resume' ? product.resume(id, force) : product.pause(id);
}

export async function steer(
  stage: Stage,
  process: Process | undefined,
  id: string | undefined,
  command: Command,
): Promise<void> {
  if (!process || id === undefined) return;
  const { call, ended } = process.call((product) => callOf(product, id, command));
  stage.evidence.steerings.push({ campaign: id, ...command, call });
  const { answer } = await ended;
  if (!answer) return;
  stage.note(`"${id}" is ${answer.state} after ${command.action}, with ${answer.pending} pending`);
  if (answer.state !== 'finished') stage.exercised.push(command.action);
}

const run = (stage: Stage, { by, message }: Args, command: Command) =>
  steer(stage, stage.worker(by), campaignOf(stage, message), command);

function draw(sketch: Sketch): Args | undefined {
  const earlier = sketch.someEarlier(campaign);
  if (!earlier) return undefined;
  // Without a rate of its own, it would nearly always have finished by now.
  if (!earlier.rate && !earlier.spreadMs && sketch.dice.chance(0.7))
    earlier.rate = Math.max(1, Math.round(('count' in earlier.to ? earlier.to.count : 20) / 6));
  return { by: sketch.process(), message: earlier.message };
}

/** A job runner sees its command end with an error, and runs it again. */
function drawWithRetry(sketch: Sketch): Args | undefined {
  const args = draw(sketch);
  if (args && sketch.dice.chance(0.5)) sketch.plan(sketch.faultMs(), rerun, { ...args, audience: 'same' });
  return args;
}

/** It does so once more before anyone has looked at the campaigns that have stopped. */
export async function rerunHeld(stage: Stage, held: CampaignStatus[]): Promise<void> {
  const launch = stage.evidence.launches.find(({ call }) => held.some(({ id }) => id === call.answer?.id));
  if (!launch || launch.order.dryRun) return;
  await rerun.run(stage, { by: 0, message: launch.order.message, audience: 'same' });
  await comeToRest(stage);
}

export const resume = operation<Args & { force?: boolean }>({
  name: 'resume',
  kind: 'action',
  exercises: ['resume'],
  draw(sketch) {
    const args = draw(sketch);
    return args && { ...args, force: sketch.sometimes('force', true) };
  },
  run: (stage, args) => run(stage, args, { action: 'resume', force: args.force }),
});

export const pause = operation<Args>({
  name: 'pause',
  kind: 'action',
  exercises: ['pause'],
  draw(sketch) {
    const args = drawWithRetry(sketch);
    if (args && sketch.dice.chance(0.5)) sketch.plan(sketch.gapMs(), resume, { ...args, by: sketch.process() });
    return args;
  },
  run: (stage, args) => run(stage, args, { action: 'pause' }),
});

export const cancel = operation<Args & { keepCorrections?: boolean }>({
  name: 'cancel',
  kind: 'action',
  exercises: ['cancel'],
  draw(sketch) {
    const { dice } = sketch;
    const args = drawWithRetry(sketch);
    if (!args) return undefined;
    // The cancel then finds rows that a dead process may have sent.
    const crash = { mishap: 'crash', process: sketch.process(), forMs: sketch.faultMs() } as const;
    if (dice.chance(0.4)) sketch.plan(-dice.between(0, 50), mishap, crash);
    if (dice.chance(0.3)) sketch.plan(sketch.gapMs(), resume, args);
    return { ...args, keepCorrections: dice.chance(0.3) || undefined };
  },
  run: (stage, args) => run(stage, args, { action: 'cancel', keepCorrections: args.keepCorrections }),
});

export const setRate = operation<Args & { rate: number | null }>({
  name: 'rate',
  kind: 'action',
  exercises: ['rate'],
  draw(sketch) {
    const args = draw(sketch);
    return args && { ...args, rate: sketch.dice.pick([null, 20, 100]) };
  },
  run: (stage, args) => run(stage, args, { action: 'rate', rate: args.rate }),
});
