import type { SingleRequest } from '../contract/singles.js';
import { type Lane, lanes } from '../contract/states.js';
import type { Service } from '../service/index.js';
import type { Scenario } from './scenario.js';
import { message, type Outcomes, type Player, play, type Run, targetOf } from './stage.js';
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
  const singles: Outcomes = { accepted: 0, dead: 0, givenUp: 0, pending: 0 };
  const settle = (outcome: keyof Outcomes, count: number) => {
    singles[outcome] += count;
    singles.pending -= count;
  };
  service.listen((event) => {
    // A full backlog or a halt refuses them, and their caller has then lost them.
    if (event.type === 'singles-refused') settle('givenUp', event.numbers.length);
    if (event.type !== 'singles-settled') return;
    for (const { outcome } of event.results)
      settle(outcome === 'accepted' || outcome === 'dead' ? outcome : 'givenUp', 1);
  });
  const duration = (ms: number | undefined) => (ms === undefined ? undefined : (`${ms}ms` as const));
  return {
    async campaign(first, { recipients, priority, rate, spread, expires }) {
      const options = { priority, rate, spread: duration(spread), expires: duration(expires) };
      const { draft } = await service.prepare({ message, to: { rows: targets(first, recipients) }, ...options });
      await service.launch(draft);
    },
    singles(first, count, priority) {
      singles.pending += count;
      void service.sendSingles(
        singleSends(first, count, priority).map((send, index) => ({ ...send, number: first + index })),
      );
    },
    async outcomes() {
      const outcomes = { ...singles };
      const campaigns = await service.campaigns({ limit: 1000 }, { forecast: false });
      for (const { accepted, dead, failed, expired, skipped, pending } of campaigns) {
        outcomes.accepted += accepted;
        outcomes.dead += dead + skipped;
        outcomes.givenUp += failed + expired;
        outcomes.pending += pending;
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
