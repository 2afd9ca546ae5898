// Rollouts that rise, are steered, and meet a new route that fails.
import { fcmFault, unreachable } from '../operations/fcm.js';
import type { Sketch } from '../operations/operation.js';
import { mishap } from '../operations/processes.js';
import { readRollout, startRollout, steerRollout } from '../operations/rollouts.js';
import { sleep } from '../operations/time.js';
import type { RolloutCommand } from '../product.js';
import { type Scenario, send, sendSingles } from './scenario.js';

function steer(sketch: Sketch, afterMs: number, commands: RolloutCommand[], gapMs = 100): void {
  for (const [place, command] of commands.entries())
    sketch.plan(afterMs + gapMs * place, steerRollout, { by: place, command });
}

function readAt(sketch: Sketch, timesMs: number[]): void {
  for (const [by, afterMs] of timesMs.entries()) sketch.plan(afterMs, readRollout, { by });
}

/** Every command meets every phase. It costs little, since nothing is sent. */
export const aRolloutMeetsEveryCommand: Scenario = {
  setup: { slowdown: 1, processes: 2 },
  draw(sketch) {
    const steps = [10, 30, 60, 100].map((percent): [number, number, number] => [percent, 5000, 30_000]);
    const start = (afterMs: number, use: 'adopt' | 'grow') =>
      sketch.plan(afterMs, startRollout, { by: 0, use, steps, targetRps: 50 });
    start(0, 'adopt');
    start(300, 'adopt');
    steer(sketch, 1200, ['clear', 'resume', 'pause', 'pause']);
    readAt(sketch, [3500]);
    steer(sketch, 3600, ['advance', 'advance', 'back', 'pause', 'back', 'resume']);
    steer(sketch, 11_000, ['pause']);
    readAt(sketch, [12_500, 12_600]);
    sketch.plan(12_700, steerRollout, { by: 0, command: 'advance', fromStep: 2 });
    sketch.plan(12_800, steerRollout, { by: 0, command: 'advance', toStep: 3 });
    steer(sketch, 12_900, ['resume']);
    sketch.plan(13_000, steerRollout, { by: 0, command: 'advance', fromStep: 1, toStep: 2 });
    sketch.plan(19_500, sleep, { for: '11 minutes' });
    readAt(sketch, [15_500, 21_000, 22_500, 22_600]);
    steer(sketch, 22_700, ['back', 'resume', 'advance', 'advance', 'advance', 'advance', 'pause', 'advance', 'resume']);
    steer(sketch, 25_000, ['back', 'advance', 'abort', 'resume', 'back', 'advance', 'pause']);
    readAt(sketch, [27_000]);
    start(27_100, 'grow');
    steer(sketch, 27_200, ['abort']);
    start(27_300, 'adopt');
    steer(sketch, 27_400, ['clear']);
    readAt(sketch, [29_000]);
  },
};

export const aRolloutGrowsByItself: Scenario = {
  setup: { slowdown: 1, quotaPerMinute: 6000, calmAfterMs: 1000 },
  draw(sketch) {
    sketch.plan(0, startRollout, {
      by: 0,
      use: 'grow',
      fromRps: 4,
      targetRps: 20,
      steps: [
        [50, 3000, 3000],
        [100, 3000, 3000],
      ],
    });
    send(sketch, 200, 480);
    readAt(sketch, [2000, 4500, 6000, 8000, 10_500, 12_000, 14_500]);
  },
};

export const urgentTrafficMeetsALimit: Scenario = {
  setup: { slowdown: 1, quotaPerMinute: 6000, calmAfterMs: 2000 },
  draw(sketch) {
    sketch.plan(0, startRollout, { by: 0, use: 'grow', fromRps: 12, targetRps: 28, percent: 25 });
    send(sketch, 200, 150, { priority: sketch.dice.pick(['normal', 'bulk']) });
    send(sketch, 1200, 150, { priority: 'urgent', rate: 20 });
    steer(sketch, 9000, ['abort']);
    sketch.plan(12_000, steerRollout, { by: 0, command: 'clear' });
    sketch.plan(28_000, sleep, { for: '25 hours' });
    sketch.plan(29_500, startRollout, { by: 0, use: 'grow', targetRps: 400 });
  },
};

export const aMoveIsSteered: Scenario = {
  setup: { slowdown: 1, quotaPerMinute: 12_000 },
  draw(sketch) {
    const steps = [25, 60, 100].map((percent): [number, number, number] => [percent, 0, 60_000]);
    sketch.plan(0, startRollout, { by: 0, use: 'move', steps, targetRps: 60 });
    const turns: RolloutCommand[][] = [['pause'], ['advance'], ['back'], ['advance', 'advance', 'advance'], ['clear']];
    for (const [turn, commands] of turns.entries()) {
      steer(sketch, 2200 * turn + 100, commands);
      send(sketch, 2200 * turn + 1500, turn < 3 ? 70 : 15);
    }
  },
};

export const aMoveBetweenRegions: Scenario = {
  setup: { processes: 2, quotaPerMinute: 6000, calmAfterMs: 135_000 },
  draw(sketch) {
    sketch.plan(7000, startRollout, { by: 0, use: 'move', percent: 30, targetRps: 60, region: 'west' });
    send(sketch, 12_000, 60);
    sendSingles(sketch, 12_000, 10);
    const message = send(sketch, 18_000, 20);
    sketch.plan(17_900, fcmFault, { answer: 'unavailable', on: { message }, forMs: 8000 });
    sketch.plan(26_500, mishap, { process: sketch.dice.pick([0, 1]), mishap: 'exit', forMs: 600_000 });
    send(sketch, 31_000, 12);
  },
};

/** Only after many cuts would it show that one route slows the other. */
export const theNewRouteFails: Scenario = {
  setup: { quotaPerMinute: 6000, calmAfterMs: 120_000 },
  draw(sketch) {
    sketch.plan(0, fcmFault, { answer: 'unavailable', on: 'the new route', forMs: 600_000 });
    sketch.plan(0, startRollout, { by: 0, use: 'move', percent: 50, targetRps: 400 });
    send(sketch, 0, 500, { rate: 31 });
  },
};

/** It refuses in two ways, and then cannot be reached. */
export const theNewRouteIsWrong: Scenario = {
  setup: { quotaPerMinute: 6000, calmAfterMs: 70_000 },
  draw(sketch) {
    sketch.plan(0, startRollout, { by: 0, use: 'move', percent: 50, targetRps: 400 });
    sketch.plan(0, fcmFault, { answer: 'sender-id-mismatch', on: 'the new route', sparesEvery: 2, forMs: 8000 });
    sketch.plan(0, fcmFault, { answer: 'not-found', on: 'the new route', sparesEvery: 2, forMs: 8000 });
    send(sketch, 5000, 125, { rate: 25 });
    sketch.plan(7000, unreachable, { on: 'the new route', forMs: 600_000 });
  },
};
