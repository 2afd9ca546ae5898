import type { Blackout } from '../contract/values.js';
import { bulkLane, urgentLane } from './lanes.js';
import { blackoutAt, quietUntilMs } from './quiet.js';
import { creditCap, type Envelope } from './ramp.js';

/** Recipients that start together. */
export interface Cohort {
  count: number;
  lane: number;
  fanout: boolean;
  startMs: number;
  deadlineMs?: number;
  /** When its night ends, if it is night. */
  nightUntilMs?: (nowMs: number) => number | undefined;
}

export interface ForecastInput {
  cohorts: readonly Cohort[];
  envelope: Envelope;
  /** The campaign's own cap, in requests a second. */
  rate?: number;
  /** The most a second that a growing rollout allows. Urgent rows use it up, but are not held by it. */
  rolloutCeiling?: number;
  fanoutsPerSecond: number;
  quietWindows: boolean;
  blackouts: readonly Blackout[];
}

export interface Forecast {
  startMs: number;
  /** When 50%, 90% and all of what can be sent in time will have gone. */
  halfMs: number;
  maxMs: number;
  endMs: number;
  peakRate: number;
  /** Recipients whose deadline would come first. */
  expiring: number;
  /** The rate from each time on, as [time, requests a second]. */
  curve: [number, number][];
}

/** Fan-outs that may start at once. With ten a second, FCM's 1,000 in progress are not reached within 90 s. */
export const fanoutBurst = 100;
const maxCurvePoints = 2000;

/** Plays a campaign against a healthy FCM with nothing else to send. */
export function forecast(input: ForecastInput): Forecast {
  const { ceiling, floor, slope } = input.envelope;
  const cohorts = input.cohorts
    .map((cohort) => ({ ...cohort, left: cohort.count, endMs: cohort.deadlineMs ?? Number.POSITIVE_INFINITY }))
    .sort((a, b) => a.lane - b.lane || a.startMs - b.startMs);
  const startMs = Math.min(...cohorts.map((cohort) => cohort.startMs));
  const cap = input.rate ?? ceiling;
  const steps: { fromMs: number; toMs: number; sent: number }[] = [];
  let [nowMs, rate, expiring] = [startMs, floor, 0];
  let [credit, fanoutCredit] = [Math.floor(creditCap(Math.min(ceiling, cap), 0)), fanoutBurst];

  for (let waiting = cohorts; waiting.length > 0; waiting = waiting.filter(({ left }) => left > 1e-6)) {
    // Steps lengthen as the campaign does, which bounds the work and keeps the error a small part of the whole.
    const stepMs = Math.min(60_000, Math.max(250, (nowMs - startMs) / 5000));
    const blackout = blackoutAt(input.blackouts, nowMs);
    const bulkHeldMs =
      (input.quietWindows ? quietUntilMs(nowMs) : undefined) ?? (blackout?.share === 0 ? blackout.toMs : 0);
    const allowed = (Math.min(rate, cap) * stepMs) / 1000 + credit;
    let bulkRoom = blackout ? (blackout.share * ceiling * stepMs) / 1000 : allowed;
    let fanoutRoom = (input.fanoutsPerSecond * stepMs) / 1000 + fanoutCredit;
    const rolloutRoom = ((input.rolloutCeiling ?? Number.POSITIVE_INFINITY) * stepMs) / 1000;
    let [sent, nextMs] = [0, Number.POSITIVE_INFINITY];
    for (const cohort of waiting) {
      const bulk = cohort.lane === bulkLane;
      const opensMs = Math.max(cohort.startMs, bulk ? bulkHeldMs : 0, cohort.nightUntilMs?.(nowMs) ?? 0);
      if (Math.max(nowMs, opensMs) >= cohort.endMs) {
        expiring += cohort.left;
        cohort.left = 0;
      } else if (opensMs > nowMs) nextMs = Math.min(nextMs, opensMs);
      else {
        const count = Math.min(
          cohort.left,
          allowed - sent,
          cohort.lane === urgentLane ? allowed : Math.max(0, rolloutRoom - sent),
          bulk ? bulkRoom : allowed,
          cohort.fanout ? fanoutRoom : allowed,
        );
        cohort.left -= count;
        sent += count;
        if (bulk) bulkRoom -= count;
        if (cohort.fanout) [fanoutRoom, fanoutCredit] = [fanoutRoom - count, 0];
      }
    }
    if (sent === 0) {
      [nowMs, rate] = [nextMs, floor];
      continue;
    }
    const last = waiting.every(({ left }) => left <= 1e-6);
    const toMs = nowMs + (last ? stepMs * (sent / allowed) : stepMs);
    steps.push({ fromMs: nowMs, toMs, sent });
    rate = Math.min(ceiling, Math.max(floor, Math.min(rate, (sent / stepMs) * 1000)) + (slope * stepMs) / 1000);
    [nowMs, credit] = [toMs, 0];
  }
  return { startMs, expiring: Math.round(expiring), ...summarise(steps, startMs, Math.min(ceiling, cap)) };
}

function summarise(steps: { fromMs: number; toMs: number; sent: number }[], startMs: number, topRate: number) {
  const total = steps.reduce((sum, { sent }) => sum + sent, 0);
  const reached = (share: number) => {
    let left = total * share;
    for (const { fromMs, toMs, sent } of steps) {
      if (left <= sent) return fromMs + ((toMs - fromMs) * left) / sent;
      left -= sent;
    }
    return steps.at(-1)?.toMs ?? startMs;
  };
  const every = Math.ceil(steps.length / maxCurvePoints);
  const curve: [number, number][] = [];
  let peakRate = 0;
  steps.forEach(({ fromMs, toMs, sent }, index) => {
    const next = steps[index + 1];
    // The first step holds the saved credit, which is no rate.
    const sample = index === 0 && next ? next : { fromMs, toMs, sent };
    const rate = Math.min(topRate, (sample.sent / Math.max(1e-6, sample.toMs - sample.fromMs)) * 1000);
    peakRate = Math.max(peakRate, rate);
    if (index % every === 0 || steps[index - 1]?.toMs !== fromMs) curve.push([fromMs, rate]);
    if (next?.fromMs !== toMs) curve.push([toMs, rate], [toMs, 0]);
  });
  return { halfMs: reached(0.5), maxMs: reached(0.9), endMs: reached(1), peakRate, curve };
}

/** The lowest value from `low` to `high` that is enough, within a thousandth, or `undefined` when none is. */
export function leastEnough(low: number, high: number, enough: (value: number) => boolean): number | undefined {
  if (!enough(high)) return undefined;
  let [tooLow, answer] = [low, high];
  while (answer / tooLow > 1.001) {
    const middle = Math.sqrt(tooLow * answer);
    if (enough(middle)) answer = middle;
    else tooLow = middle;
  }
  return answer;
}
