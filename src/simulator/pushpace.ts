import { type Lane, lanes } from '../policy/lanes.js';
import type { Service, SingleRequest } from '../sender/service/index.js';
import type { Scenario } from './scenario.js';
import { message, type Player, play, type Run, targetOf } from './stage.js';
import type { World } from './world.js';

const messageJson = JSON.stringify(message);

export function singleSends(first: number, count: number, priority: Lane): SingleRequest[] {
  const lane = lanes.indexOf(priority);
  return Array.from({ length: count }, (_, index) => ({
    kind: 'token',
    target: targetOf(first + index),
    message: messageJson,
    lane,
  }));
}

export function* targets(first: number, count: number): Generator<string> {
  for (let index = 0; index < count; index++) yield targetOf(first + index);
}

function playerOf(service: Service): Player {
  let refused = 0;
  const duration = (ms: number | undefined) => (ms === undefined ? undefined : (`${ms}ms` as const));
  return {
    async campaign(first, { recipients, priority, rate, spread, expires }) {
      const options = { priority, rate, spread: duration(spread), expires: duration(expires) };
      const { draft } = await service.prepare({ message, to: { rows: targets(first, recipients) }, ...options });
      await service.launch(draft);
    },
    singles(first, count, priority) {
      // A full backlog or a halt refuses them, and their caller has then lost them.
      service.submit(singleSends(first, count, priority)).catch(() => {
        refused += count;
      });
    },
    async outcomes() {
      const outcomes = { accepted: 0, dead: 0, givenUp: refused, pending: 0 };
      for (const counts of [(await service.overview()).singles, ...(await service.campaigns({ limit: 1000 }))]) {
        outcomes.accepted += counts.accepted;
        outcomes.dead += counts.dead;
        outcomes.givenUp += counts.failed + counts.expired;
        outcomes.pending += counts.pending;
      }
      return outcomes;
    },
  };
}

/** Plays a scenario with the real engine and store. */
export async function playPushpace(scenario: Scenario, world: World): Promise<Run> {
  try {
    const service = await world.open(scenario.settings);
    await service.start();
    return await play(scenario, world, 'pushpace', playerOf(service));
  } finally {
    await world.close();
  }
}
