import type { Forecast } from '../contract/drafts.js';
import type { Blackout } from '../contract/values.js';
import { bulkLane, urgentLane } from './lanes.js';
import { blackoutAt, quietUntilMs } from './quiet.js';
import { type Envelope, maxCredit } from './ramp.js';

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
  /** The campaign's own rate limit, in requests a second. */
  rate?: number;
  /** The most a second that a growing rollout allows. Urgent rows use it up, but are not held by it. */
  rolloutCeiling?: number;
  fanoutsPerSecond: number;
  quietWindows: boolean;
  blackouts: readonly Blackout[];
}

/** Fan-outs that may start at once. With ten a second, FCM's 1,000 in progress are not reached within 90 s. */
export const fanoutBurst = 100;
const maxCurvePoints = 2000;

/** A forecast plays at most this many steps, about eight days of sending. What is left goes at the average rate. */
const maxSteps = 40_000;
/** Less than this is rounding, and not a recipient. */
const negligibleRows = 1e-6;

interface Step {
  fromMs: number;
  toMs: number;
  sent: number;
}

interface WaitingCohort extends Cohort {
  left: number;
  endMs: number;
}

/** How many rows may go in one step: in all, and of each kind that has a limit of its own. */
interface Room {
  all: number;
  notUrgent: number;
  bulk: number;
  fanouts: number;
}

/** Gives one step's room to the cohorts in their order. `opensMs` is when the next cohort that is held may go. */
function playStep(waiting: readonly WaitingCohort[], room: Room, nowMs: number, bulkHeldUntilMs: number) {
  const step = { sent: 0, fanouts: 0, expired: 0, cohortsEnded: 0, opensMs: Number.POSITIVE_INFINITY };
  let bulkSent = 0;
  for (const cohort of waiting) {
    if (step.sent > 0 && step.sent >= room.all) break;
    const isBulk = cohort.lane === bulkLane;
    const opensMs = Math.max(cohort.startMs, isBulk ? bulkHeldUntilMs : 0, cohort.nightUntilMs?.(nowMs) ?? 0);
    if (Math.max(nowMs, opensMs) >= cohort.endMs) {
      step.expired += cohort.left;
      cohort.left = 0;
    } else if (opensMs > nowMs) {
      step.opensMs = Math.min(step.opensMs, opensMs);
    } else {
      let count = Math.min(cohort.left, room.all - step.sent);
      if (cohort.lane !== urgentLane) count = Math.min(count, Math.max(0, room.notUrgent - step.sent));
      if (isBulk) count = Math.min(count, room.bulk - bulkSent);
      if (cohort.fanout) count = Math.min(count, room.fanouts - step.fanouts);
      cohort.left -= count;
      step.sent += count;
      if (isBulk) bulkSent += count;
      if (cohort.fanout) step.fanouts += count;
    }
    if (cohort.left <= negligibleRows) step.cohortsEnded++;
  }
  return step;
}

/** Sends what is left at the average rate of the last steps, which span enough days to include nights and windows. */
function extrapolate(waiting: readonly WaitingCohort[], steps: Step[], fromMs: number): { expired: number } {
  const recent = steps.slice(-maxSteps / 4);
  const rowsPerMs = recent.reduce((sum, { sent }) => sum + sent, 0) / (fromMs - (recent[0]?.fromMs ?? 0));
  let nowMs = fromMs;
  let expired = 0;
  for (const { left, endMs } of waiting) {
    const sent = rowsPerMs > 0 ? Math.min(left, Math.max(0, endMs - nowMs) * rowsPerMs) : 0;
    expired += left - sent;
    if (sent === 0) continue;
    const toMs = nowMs + sent / rowsPerMs;
    steps.push({ fromMs: nowMs, toMs, sent });
    nowMs = toMs;
  }
  return { expired };
}

/** Plays a campaign against a healthy FCM with nothing else to send, a short step at a time. */
export function forecast(input: ForecastInput): Forecast {
  const { ceiling, floor, slope } = input.envelope;
  let waiting: WaitingCohort[] = input.cohorts
    .map((cohort) => ({ ...cohort, left: cohort.count, endMs: cohort.deadlineMs ?? Number.POSITIVE_INFINITY }))
    .sort((a, b) => a.lane - b.lane || a.startMs - b.startMs);
  const startMs = Math.min(...waiting.map((cohort) => cohort.startMs));
  const topRate = Math.min(ceiling, input.rate ?? ceiling);
  const steps: Step[] = [];
  let nowMs = startMs;
  let rate = floor;
  let expiring = 0;
  let credit = Math.floor(maxCredit(topRate, 0));
  let fanoutCredit = fanoutBurst;
  /** What the step before sent, if a limit of the rows' own held it below the room for all. */
  let heldTo: number | undefined;

  for (let played = 0; waiting.length > 0 && played < maxSteps; played++) {
    // Steps lengthen as the campaign does, which keeps the error a small part of the whole.
    const stepMs = Math.min(60_000, Math.max(250, (nowMs - startMs) / 5000));
    const inStep = (perSecond: number) => (perSecond * stepMs) / 1000;
    const blackout = blackoutAt(input.blackouts, nowMs);
    const quietEndsMs = input.quietWindows ? quietUntilMs(nowMs) : undefined;
    const bulkHeldUntilMs = quietEndsMs ?? (blackout?.share === 0 ? blackout.toMs : 0);
    const all = inStep(Math.min(rate, topRate)) + credit;
    const room = {
      all,
      notUrgent: inStep(input.rolloutCeiling ?? Number.POSITIVE_INFINITY),
      bulk: blackout ? inStep(blackout.share * ceiling) : all,
      fanouts: inStep(input.fanoutsPerSecond) + fanoutCredit,
    };
    const { sent, fanouts, expired, cohortsEnded, opensMs } = playStep(waiting, room, nowMs, bulkHeldUntilMs);
    expiring += expired;
    if (fanouts > 0) fanoutCredit = 0;
    if (cohortsEnded > 0) waiting = waiting.filter(({ left }) => left > negligibleRows);
    if (sent === 0) {
      nowMs = opensMs;
      rate = floor;
      continue;
    }
    const toMs = nowMs + (waiting.length === 0 ? stepMs * Math.min(1, sent / (heldTo ?? all)) : stepMs);
    heldTo = cohortsEnded === 0 && sent < all ? sent : undefined;
    steps.push({ fromMs: nowMs, toMs, sent });
    const rateUsed = Math.max(floor, Math.min(rate, (sent / stepMs) * 1000));
    rate = Math.min(ceiling, rateUsed + inStep(slope));
    nowMs = toMs;
    credit = 0;
  }
  if (waiting.length > 0) expiring += extrapolate(waiting, steps, nowMs).expired;
  return { startMs, expiring: Math.round(expiring), ...summarise(steps, startMs, topRate) };
}

function summarise(steps: readonly Step[], startMs: number, topRate: number) {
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
  return { halfMs: reached(0.5), mostMs: reached(0.9), endMs: reached(1), peakRate, curve };
}

/** The lowest value from `low` to `high` that is enough, within a thousandth, or `undefined` when none is. */
export function leastEnough(low: number, high: number, enough: (value: number) => boolean): number | undefined {
  if (!enough(high)) return undefined;
  let tooLow = low;
  let answer = high;
  while (answer / tooLow > 1.001) {
    const middle = Math.sqrt(tooLow * answer);
    if (enough(middle)) answer = middle;
    else tooLow = middle;
  }
  return answer;
}
