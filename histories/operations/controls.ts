// The settings that change while the fleet runs.
import type { Controls } from '../judge/orders.js';
import type { Process } from '../process.js';
import type { Stage } from '../stage.js';
import { operation } from './operation.js';

export async function setControls(
  stage: Stage,
  process: Process | undefined,
  change: Controls,
  exercise: string,
): Promise<void> {
  if (!process) return;
  const { call, ended } = process.call((product) => product.setControls(change));
  stage.evidence.controls.push({ change, call });
  if ((await ended).answer) stage.exercised.push(exercise);
}

export const pauseAll = operation<{ by: number; paused: boolean }>({
  name: 'pause all',
  kind: 'action',
  exercises: ['pause all', 'resume all'],
  draw(sketch) {
    if (sketch.dice.chance(0.7)) sketch.plan(sketch.faultMs(), pauseAll, { by: sketch.process(), paused: false });
    return { by: sketch.process(), paused: true };
  },
  run: (stage, { by, paused }) => setControls(stage, stage.worker(by), { paused }, paused ? 'pause all' : 'resume all'),
});

export const setQuota = operation<{ by: number; quotaPerMinute: number | null }>({
  name: 'set quota',
  kind: 'action',
  exercises: ['set quota'],
  draw: (sketch) => ({ by: sketch.process(), quotaPerMinute: sketch.dice.pick([null, 2400, 12_000]) }),
  run: (stage, { by, quotaPerMinute }) => setControls(stage, stage.worker(by), { quotaPerMinute }, 'set quota'),
});

export const blackout = operation<{ by: number; inMs: number; forMs: number; share: number }>({
  name: 'blackout',
  kind: 'action',
  exercises: ['blackout'],
  draw: (sketch) => ({
    by: sketch.process(),
    inMs: sketch.gapMs(),
    forMs: sketch.dice.pick([3000, 8000, 1_800_000]),
    share: sketch.dice.pick([0, 0, 0.1, 0.5]),
  }),
  run(stage, { by, inMs, forMs, share }) {
    const fromMs = stage.now() + inMs;
    const toMs = fromMs + forMs;
    stage.appointments.push(() => toMs);
    // A laxer one overlaps it, and comes first or last in the list.
    const blackouts = [
      { fromMs, toMs, share },
      { fromMs: fromMs + 500, toMs, share: 0.9 },
    ];
    return setControls(
      stage,
      stage.worker(by),
      { blackouts: inMs % 2 === 0 ? blackouts : blackouts.toReversed() },
      'blackout',
    );
  },
});

export const readPace = operation<{ by: number }>({
  name: 'read pace',
  kind: 'action',
  exercises: [],
  draw: () => undefined,
  run(stage, { by }) {
    const asked = stage.worker(by)?.call((product) => product.pace());
    if (asked) stage.evidence.paces.push(asked.call);
  },
});
