// One run of a scenario: FCM's changing conditions, the arriving work, and the record of what FCM saw.

import type { Lane } from '../contract/states.js';
import type { ModelSettings } from '../emulator/settings.js';
import { tokenAt } from '../emulator/tokens.js';
import type { Timing } from '../engine/options.js';
import { messagesIn, type Scenario, singlesBy } from './scenario.js';
import { type Wait, WaitRecorder } from './waits.js';
import { World } from './world.js';

export interface Outcomes {
  accepted: number;
  dead: number;
  /** Failed or expired. */
  givenUp: number;
  pending: number;
}

/** Something that sends a scenario's messages to the world's FCM. Recipients are numbers. */
export interface Player {
  campaign(first: number, options: Omit<Scenario['campaigns'][number], 'at'>): Promise<void>;
  singles(first: number, count: number, priority: Lane): void;
  outcomes(): Promise<Outcomes>;
}

export interface Run extends Outcomes {
  sender: string;
  requests: number;
  /** 429s, and requests that failed through FCM's own trouble. */
  throttled: number;
  errors: number;
  peakPerSecond: number;
  peakPerMinute: number;
  /** When the last request was sent. Null if messages were still pending at the end. */
  finishedMs: number | null;
  /** For each lane's campaigns and single sends, the time from a message's arrival to its acceptance by FCM. */
  waits: Wait[];
  /** As FCM saw it, for each second from the start. */
  perSecond: { requests: number[]; accepted: number[]; throttled: number[]; errors: number[] };
  /** Messages with no outcome yet, as [time, count]. */
  backlog: [number, number][];
}

export const message = { notification: { title: 'Hello' } };
/** An installation ID, which is a seventh of a token's size. */
export const targetOf = (recipient: number): string => tokenAt(recipient).slice(0, 22);

const stepMs = 100;
const maxBacklogPoints = 1000;

function conditionsAt({ periods, fcm, duration }: Scenario, atMs: number): Partial<ModelSettings> {
  const settings = { latencyMs: fcm.latency, capacityPerSecond: null, otherSenderShare: 0 } as Partial<ModelSettings>;
  const faults: ModelSettings['faults'] = [];
  for (const { from, to = duration, errors, capacity, answer, retryAfter, latency, otherSenderShare } of periods) {
    if (atMs < from || atMs >= to) continue;
    if (errors) faults.push({ answer, probability: errors, retryAfter: retryAfter && Math.ceil(retryAfter / 1000) });
    if (capacity !== undefined) {
      const [first, last] = typeof capacity === 'number' ? [capacity, capacity] : capacity;
      settings.capacityPerSecond = Math.round(first + ((last - first) * (atMs - from)) / (to - from));
      settings.capacityAnswer = answer;
    }
    settings.latencyMs = latency ?? settings.latencyMs;
    settings.otherSenderShare = otherSenderShare ?? settings.otherSenderShare;
  }
  return { ...settings, faults };
}

/** Nothing crashes in a scenario, so the engine commits less often. Rates and waits are the same. */
export const unhurried = { tickMs: 20, flushMs: 2000, intentMs: 3000, maxUnrecordedMs: 5000 };

/** The seed decides chance, and when in the minute FCM refills the quota. */
export function worldFor({ start, settings, fcm }: Scenario, seed: number, timing: Partial<Timing> = unhurried): World {
  const world = new World({
    seed,
    timing,
    start: new Date(start).toISOString(),
    fcm: {
      ledger: 'counts',
      quotaPerMinute: fcm.quotaPerMinute ?? settings.quotaPerMinute,
      quotaRetryAfter: fcm.quotaRetryAfter ? 'seconds' : null,
      dead: fcm.dead,
    },
  });
  world.fcm.model.update({ quotaPhaseMs: Math.floor(world.random() * 60_000) });
  return world;
}

/** Plays until every message has an outcome, or the scenario's time is up. */
export async function play(scenario: Scenario, world: World, sender: string, player: Player): Promise<Run> {
  const { clock, fcm } = world;
  const zeros = () => new Array<number>(Math.ceil(scenario.duration / 1000) + 1).fill(0);
  const seen = { requests: zeros(), accepted: zeros(), throttled: zeros(), errors: zeros() };
  const waits = new WaitRecorder(
    { campaigns: messagesIn({ ...scenario, singles: [] }), 'single sends': messagesIn({ ...scenario, campaigns: [] }) },
    targetOf,
  );
  fcm.watchers.push((body, { kind, status }, atMs) => {
    if (status === 200) waits.accepted(body, atMs);
    const second = Math.floor((atMs - scenario.start) / 1000);
    // Requests in flight at the end may arrive after the last second.
    const countIn = (counts: number[]) => {
      counts[second] = (counts[second] ?? 0) + 1;
    };
    countIn(seen.requests);
    if (kind !== 'answer' || status >= 500) countIn(seen.errors);
    else if (status === 429) countIn(seen.throttled);
    else if (status === 200) countIn(seen.accepted);
  });

  const campaigns = scenario.campaigns.toSorted((a, b) => a.at - b.at);
  const lastArrivalMs = Math.max(...campaigns.map(({ at }) => at), ...scenario.singles.map(({ to }) => to));
  const sampleMs = 1000 * Math.ceil(scenario.duration / 1000 / maxBacklogPoints);
  const backlog: Run['backlog'] = [];
  let recipients = 0;
  let conditions = '';
  for (let atMs = 0; atMs < scenario.duration; atMs += stepMs) {
    if (atMs % 1000 === 0) {
      const current = conditionsAt(scenario, atMs);
      if (JSON.stringify(current) !== conditions) fcm.model.update(current);
      conditions = JSON.stringify(current);
    }
    for (let next = campaigns[0]; next && next.at < atMs + stepMs; next = campaigns[0]) {
      campaigns.shift();
      waits.arrived(recipients, next.recipients, { lane: next.priority, kind: 'campaigns' }, clock.now());
      await player.campaign(recipients, next);
      recipients += next.recipients;
    }
    for (const stream of scenario.singles) {
      const count = singlesBy(stream, Math.min(scenario.duration, atMs + stepMs)) - singlesBy(stream, atMs);
      if (count === 0) continue;
      waits.arrived(recipients, count, { lane: stream.priority, kind: 'single sends' }, clock.now());
      player.singles(recipients, count, stream.priority);
      recipients += count;
    }
    if (atMs % sampleMs === 0) {
      const { pending } = await player.outcomes();
      backlog.push([atMs, pending]);
      if (pending === 0 && atMs > lastArrivalMs) break;
    }
    await clock.advance(stepMs);
  }

  const outcomes = await player.outcomes();
  const { requests, peakPerMinute, lastAt } = fcm.model.ledger;
  const sum = (counts: number[]) => counts.reduce((total, count) => total + count, 0);
  for (const counts of Object.values(seen)) counts.length = Math.ceil(clock.elapsedMs / 1000);
  return {
    sender,
    ...outcomes,
    requests,
    throttled: sum(seen.throttled),
    errors: sum(seen.errors),
    peakPerSecond: seen.requests.reduce((most, count) => Math.max(most, count), 0),
    peakPerMinute,
    finishedMs: outcomes.pending === 0 ? (lastAt ?? scenario.start) - scenario.start : null,
    waits: waits.summary(),
    perSecond: seen,
    backlog,
  };
}
