// The guide's plan, moving traffic to a new route, on the real engine with far less traffic and far fewer renewals.
import type { RolloutEvent, RolloutStatus } from '../contract/rollout-status.js';
import { makePlan } from '../policy/rollout/plan.js';
import { dayMs, hourMs, minuteMs, weekMs } from '../report/format.js';
import { singleSends } from './pushpace.js';
import { World } from './world.js';

export interface RolloutScenario {
  title: string;
  description: string;
  /** The part of the tokens that is dead. */
  dead?: number;
  /** Whether the new route is slow and failing. */
  sick?(percent: number, elapsedMs: number): boolean;
}

export interface RolloutRun extends Pick<RolloutStatus, 'phase' | 'percent'> {
  elapsedMs: number;
  messages: number;
  /** Times are since the start. */
  events: RolloutEvent[];
  /** Requests on the new route in each hour, and its share at the end of it. */
  hours: { percent: number; requests: number; errors: number; dead: number }[];
}

/** Two hours into the rise from 25% to 50%. */
const blipFromMs = 4 * weekMs + 10 * hourMs;

export const rolloutScenarios: Record<string, RolloutScenario> = {
  rollout: { title: 'A healthy rollout', description: 'Traffic moves to a new route that is as good as the old one.' },
  'rollout-degraded': {
    title: 'A route that degrades',
    description: 'With over 30% of the traffic, the new route takes 900 ms and fails one request in ten.',
    sick: (percent) => percent > 30,
  },
  'rollout-blip': {
    title: 'A blip during a rollout',
    description: 'For 20 minutes of the rise to 50%, the new route takes 900 ms and fails one request in ten.',
    sick: (_, elapsedMs) => elapsedMs >= blipFromMs && elapsedMs < blipFromMs + 20 * minuteMs,
  },
  'rollout-dead-tokens': {
    title: 'A rollout with dead tokens',
    description: 'Both routes are healthy, and 15% of the tokens are dead.',
    dead: 0.15,
  },
};

const batchEveryMs = 10 * minuteMs;
const batchSize = 40;
export const rolloutScale =
  `Traffic is scaled down to ${batchSize} messages every 10 minutes. To match, the guards need one request an hour ` +
  'and not 200, and the engine consults them every 10 minutes and not twice a second. Steps, soaks and limits are the guide’s.';

/** Plays until a day after it has reached 100% or last gone back. `soakHours` shortens the guide's week. */
export async function playRollout(scenario: RolloutScenario, seed: number, soakHours?: number): Promise<RolloutRun> {
  const { dead = 0, sick } = scenario;
  const fcm = { ledger: 'counts', dead, devicePerMinute: null, devicePerHour: null } as const;
  const world = new World({ seed, fcm, newRoute: fcm, timing: { renewMs: batchEveryMs / 2, leaseMs: hourMs } });
  const { clock, newRoute } = world;
  const hours: RolloutRun['hours'] = [];
  let hour = { requests: 0, errors: 0, dead: 0 };
  newRoute.watchers.push((_, { status }) => {
    hour.requests++;
    if (status >= 500) hour.errors++;
    if (status === 404) hour.dead++;
  });
  try {
    const service = await world.open({ ramp: '0s' });
    const events: RolloutEvent[] = [];
    service.listen((told) => {
      if (told.type === 'rollout') events.push({ ...told.event, atMs: told.event.atMs - clock.startMs });
    });
    await service.start();
    const route = { endpoint: 'https://new-route.invalid/' };
    const plan = makePlan({ use: 'move', route, targetRps: 1, soakHours, guards: { minRequests: 1 } });
    let view = await service.startRollout(plan);
    let messages = 0;
    let wasSick = false;
    let changedAtMs = 0;
    const settled = () => view.phase === 'rolled-back' || view.percent === 100;

    while (clock.elapsedMs < 10 * weekMs && !(settled() && clock.elapsedMs - changedAtMs >= dayMs)) {
      const isSick = sick?.(view.percent, clock.elapsedMs) ?? false;
      if (isSick !== wasSick)
        newRoute.model.update({
          latencyMs: isSick ? 900 : 70,
          faults: isSick ? [{ answer: 'unavailable', probability: 0.1 }] : [],
        });
      wasSick = isSick;
      await Promise.all([service.submit(singleSends(messages, batchSize, 'normal')), clock.advance(batchEveryMs)]);
      messages += batchSize;
      const hourEnded = clock.elapsedMs % hourMs === 0;
      if (hourEnded || view.phase === 'rising') view = (await service.rollout()) ?? view;
      changedAtMs = events.at(-1)?.atMs ?? 0;
      if (!hourEnded) continue;
      hours.push({ percent: view.percent, ...hour });
      hour = { requests: 0, errors: 0, dead: 0 };
    }
    return { phase: view.phase, percent: view.percent, elapsedMs: clock.elapsedMs, messages, events, hours };
  } finally {
    await world.close();
  }
}
