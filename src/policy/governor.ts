// The one rate that every process on a store shares. Whichever of them holds the store's lock moves it on.
import {
  learnFromRefusal,
  learnRefusalWasStray,
  noQuotaMemory,
  noteSent,
  type QuotaMemory,
  type QuotaRefusal,
  quotaInForce,
  uncontendedShare,
} from './quota.js';
import { envelopeOf } from './ramp.js';
import { cutFactor, newThrottle, observe, type Sample, type Throttle } from './throttle.js';

export interface Pace {
  /** Requests a second that may go now. */
  rate: number;
  /** Where the ramp ends. */
  ceiling: number;
  /** The ceiling is lowered because other senders use part of the quota. */
  contended: boolean;
  quotaPerMinute: number;
  atMs: number;
  /** Since when the rate has not been used in full, and the most that was sent meanwhile. */
  slack?: { sinceMs: number; peak: number };
  /** When the rate was last lowered to what was being sent. */
  slackAtMs?: number;
  /** The rate that FCM could serve at the last cut, until that is passed or stale. */
  knee?: number;
  lastCut?: { atMs: number; cause: 'errors' | 'latency' };
  /** How many times a worker has joined, which shows even one that came and went between two renewals. */
  joins?: number;
  throttle: Throttle;
  quota: QuotaMemory;
}

export interface PaceInput {
  nowMs: number;
  quotaPerMinute: number;
  rampMs: number;
  /** The part of the rate that the fleet is using. */
  usedShare: number;
  /** Some worker has used the whole of its own share. */
  someoneWaits?: boolean;
  sample: Sample;
  refusal?: QuotaRefusal;
  /** Requests sent after the last refusal were accepted. */
  strayRefusal?: boolean;
  /** After a longer silence than this, nothing was running and the ramp starts again. */
  leaseMs: number;
  /** The caller has just started, and no other process is there. */
  alone: boolean;
}

/** A dip shorter than this, such as a reconnect or a worker leaving, does not restart the ramp. */
const slackMs = 2000;
const maxProbesPerSecond = 2;
const minProbesPerSecond = 1 / 20;
const kneeLifeMs = 60_000;

/** Workers that send all they have hold a quarter more than they use, which must not stall one that is waiting. */
export const isFullUse = ({ usedShare, someoneWaits }: Pick<PaceInput, 'usedShare' | 'someoneWaits'>): boolean =>
  usedShare >= (someoneWaits ? 0.75 : 0.97);

export function govern(previous: Pace | undefined, input: PaceInput): Pace {
  const { nowMs } = input;
  const pace: Pace =
    previous && !input.alone && Math.abs(nowMs - previous.atMs) <= input.leaseMs
      ? previous
      : {
          rate: 0,
          ceiling: 0,
          contended: false,
          quotaPerMinute: input.quotaPerMinute,
          atMs: nowMs,
          throttle: newThrottle(nowMs),
          quota: previous?.quota ?? noQuotaMemory(),
        };
  const sending = pace.rate * input.usedShare;
  noteSent(pace.quota, (sending * Math.max(0, nowMs - pace.atMs)) / 1000, nowMs);
  if (input.refusal) learnFromRefusal(pace.quota, input.refusal, input.quotaPerMinute, nowMs);
  if (input.strayRefusal) learnRefusalWasStray(pace.quota);
  pace.quotaPerMinute = quotaInForce(pace.quota, input.quotaPerMinute, nowMs);
  const { ceiling, floor, slope } = envelopeOf(pace.quotaPerMinute, input.rampMs);
  pace.ceiling = ceiling * uncontendedShare(pace.quota, nowMs);
  pace.contended = pace.ceiling < ceiling;

  if (isFullUse(input)) {
    const steepest = input.rampMs > 0 ? slope : Number.POSITIVE_INFINITY;
    const rise = pace.knee === undefined ? slope : Math.min(steepest, riseNear(pace.knee, pace.rate));
    pace.rate += (rise * Math.max(0, nowMs - pace.atMs)) / 1000;
    pace.slack = undefined;
  } else {
    pace.slack = { sinceMs: pace.slack?.sinceMs ?? nowMs, peak: Math.max(pace.slack?.peak ?? 0, sending) };
    if (nowMs - pace.slack.sinceMs >= slackMs) {
      pace.rate = Math.min(pace.rate, pace.slack.peak);
      pace.slackAtMs = nowMs;
      pace.slack = undefined;
    }
  }
  pace.atMs = nowMs;

  const action = observe(pace.throttle, input.sample, nowMs);
  if (action?.kind === 'cut') {
    const load = Math.min(pace.rate, Math.max(sending, action.answersPerSecond));
    pace.rate = load * cutFactor;
    pace.knee = load * Math.max(cutFactor, action.servedShare);
    pace.lastCut = { atMs: nowMs, cause: action.cause };
  } else if (action || pace.rate > (pace.knee ?? 0) * 1.5 || nowMs - (pace.lastCut?.atMs ?? 0) > kneeLifeMs)
    pace.knee = undefined;

  // With no ramp the floor is the ceiling, and a cut would be undone before it was felt.
  const least = input.rampMs === 0 && pace.knee !== undefined ? maxProbesPerSecond : floor;
  const probes = Math.max(minProbesPerSecond, Math.min(maxProbesPerSecond, ceiling / 200));
  pace.rate = Math.min(pace.ceiling, pace.throttle.outage ? probes : Math.max(pace.rate, least));
  if (nowMs < pace.quota.holdUntilMs) pace.rate = 0;
  return pace;
}

/** Quick far from the knee and slow across it, so that most time is spent just under what FCM can serve. */
function riseNear(knee: number, rate: number): number {
  return Math.max(knee / 100, Math.abs(rate - knee) / 4);
}
