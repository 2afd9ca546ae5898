import type { RolloutCall } from '../judge/evidence.js';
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

interface StartArgs extends Required<Pick<RolloutCall, 'use' | 'percent'>> {
  by: number;
  targetRps: number;
  region?: string;
}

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
  async run(stage, { by, use, percent, targetRps, region }) {
    const process = stage.worker(by);
    if (!process) return;
    const { call, ended } = process.call((product) => product.startRollout(use, percent, targetRps, region));
    stage.evidence.rollouts.push({ command: 'start', use, percent, region, call });
    if ((await ended).answer) stage.exercised.push(`rollout to ${use}`);
  },
});

export async function commandRollout(
  stage: Stage,
  process: Process | undefined,
  command: RolloutCommand,
): Promise<void> {
  if (!process) return;
  const { call, ended } = process.call((product) => product.steerRollout(command));
  stage.evidence.rollouts.push({ command, call });
  if ((await ended).answer) stage.exercised.push(`rollout ${command}`);
}

export const steerRollout = operation<{ by: number; command: RolloutCommand }>({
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
  run: (stage, { by, command }) => commandRollout(stage, stage.worker(by), command),
});
