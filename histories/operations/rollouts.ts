import type { RolloutCall } from '../judge/evidence.js';
import { hourMs } from '../judge/schedule.js';
import type { Process } from '../process.js';
import type { RolloutCommand } from '../product.js';
import type { Stage } from '../stage.js';
import { campaign } from './campaigns.js';
import { drawAnswer, fcmFault } from './fcm.js';
import { operation } from './operation.js';

const uses = ['grow', 'move', 'adopt'] as const;
const commands = ['pause', 'resume', 'advance', 'back', 'abort', 'clear'] as const;

/** Each is refused unless the other has come first. */
const sequels: Partial<Record<RolloutCommand, RolloutCommand>> = { pause: 'resume', advance: 'back', abort: 'clear' };

interface StartArgs extends Pick<RolloutCall, 'use' | 'fromRps' | 'region'> {
  by: number;
  /** That of its first step, which it reaches at once and soaks at for an hour. The second is 100. */
  percent?: number;
  /** In place of those. Its guards then need little traffic. */
  steps?: [percent: number, riseMs: number, soakMs: number][];
  targetRps: number;
}

type Only = Pick<RolloutCall, 'fromStep' | 'toStep'>;

const shortWindowHours = 2000 / hourMs;

export const startRollout = operation<StartArgs>({
  name: 'start rollout',
  kind: 'action',
  exercises: uses.map((use) => `rollout to ${use}`),
  draw(sketch) {
    const { dice } = sketch;
    const use = dice.pick([...uses, 'move', 'move']);
    const region = use === 'move' && dice.chance(0.3) ? 'west' : undefined;
    const isDown = use === 'move' && !region && dice.chance(0.5);
    if (use === 'move' && !region) {
      const answer = isDown ? ({ answer: 'unavailable' } as const) : drawAnswer(sketch);
      sketch.plan(0, fcmFault, { ...answer, on: 'the new route', forMs: 600_000 });
    }
    // A route is judged on dozens of answers over several seconds, which few other campaigns give. Only after many
    // cuts would it show that one route slows the other.
    if (isDown || (use !== 'adopt' && dice.chance(use === 'grow' ? 0.8 : 0.4))) {
      sketch.setup.calmAfterMs = Math.max(sketch.setup.calmAfterMs, isDown ? 120_000 : 30_000);
      // No cut goes under 1% of the quota, which must be well under the campaign's rate.
      if (isDown) sketch.setup.quotaPerMinute = 6000;
      const to = { first: 4000, count: isDown ? 500 : 200 };
      const message = sketch.newName('campaign');
      sketch.plan(dice.between(-500, 500), campaign, { by: 0, message, displayed: true, to, rate: 25 });
      // Most of the campaign is then left to show that the ceiling outlasts the abort, and goes with the clearing.
      if (use === 'grow' && dice.chance(0.6)) {
        sketch.plan(1000, steerRollout, { by: 0, command: 'abort' });
        sketch.plan(9000, steerRollout, { by: 0, command: 'clear' });
      }
    }
    for (let afterMs = 0; dice.chance(isDown ? 0.25 : 0.65); ) {
      afterMs += sketch.gapMs();
      const command = dice.pick([...commands, 'abort']);
      sketch.plan(afterMs, steerRollout, { by: sketch.process(), command });
      const sequel = sequels[command];
      if (sequel && dice.chance(0.6)) sketch.plan(afterMs + sketch.gapMs(), steerRollout, { by: 0, command: sequel });
    }
    return {
      by: sketch.process(),
      use,
      percent: isDown ? 50 : dice.pick([25, 50]),
      targetRps: dice.pick([80, 400]),
      region,
    };
  },
  async run(stage, { by, use, percent = 50, steps: timed, fromRps, targetRps, region }) {
    const process = stage.worker(by);
    if (!process) return;
    const steps =
      timed?.map(([to, riseMs, soakMs]) => ({ percent: to, rampHours: riseMs / hourMs, soakHours: soakMs / hourMs })) ??
      [percent, 100].map((to) => ({ percent: to, rampHours: 0, soakHours: 1 }));
    const start = { command: 'start', use, steps, fromRps, region };
    const { call, ended } = process.call((product) =>
      product.startRollout(start, targetRps, timed && shortWindowHours),
    );
    stage.evidence.rollouts.push({ ...start, call });
    if ((await ended).answer) stage.exercised.push(`rollout to ${use}`);
  },
});

export async function commandRollout(
  stage: Stage,
  process: Process | undefined,
  command: RolloutCommand,
  only: Only = {},
): Promise<void> {
  if (!process) return;
  const { call, ended } = process.call((product) => product.steerRollout(command, only));
  stage.evidence.rollouts.push({ command, ...only, call });
  if ((await ended).answer) stage.exercised.push(`rollout ${command}`);
}

export const steerRollout = operation<{ by: number; command: RolloutCommand } & Only>({
  name: 'steer rollout',
  kind: 'action',
  exercises: commands.map((command) => `rollout ${command}`),
  draw(sketch) {
    if (sketch.earlier(startRollout).length === 0) return undefined;
    const command = sketch.dice.pick(['pause', 'abort']);
    sketch.plan(sketch.gapMs(), steerRollout, {
      by: sketch.process(),
      command: command === 'pause' ? 'resume' : 'clear',
    });
    return { by: sketch.process(), command };
  },
  run: (stage, { by, command, ...only }) => commandRollout(stage, stage.worker(by), command, only),
});

const keys = Array.from({ length: 400 }, (_, number) => `key-${number}`);

export const readRollout = operation<{ by: number }>({
  name: 'read rollout',
  kind: 'action',
  exercises: [],
  draw: () => undefined,
  run(stage, { by }) {
    const asked = stage.worker(by)?.call((product) => product.rollout(keys));
    if (asked) stage.evidence.rolloutReadings.push(asked.call);
  },
});
