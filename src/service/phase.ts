import type { Blackout } from '../contract/values.js';
import type { WorkerReport } from '../engine/lease.js';
import { isFullUse, type Pace } from '../policy/governor.js';
import { blackoutAt, quietUntilMs } from '../policy/quiet.js';
import { useOf } from '../policy/shares.js';

/** Why the rate is what it is. */
export interface Phase {
  kind:
    | 'stopped'
    | 'halted'
    | 'paused'
    | 'unreachable'
    | 'quota-hold'
    | 'outage'
    | 'idle'
    | 'quiet'
    | 'blackout'
    | 'waiting'
    | 'slowed'
    | 'capped'
    | 'ramping'
    | 'sharing-quota'
    | 'full-rate'
    | 'keeping-up';
  /** One plain sentence. It names no time: that is `untilMs`, to be shown in the reader's own zone. */
  why: string;
  untilMs?: number;
}

export interface Situation {
  nowMs: number;
  pace: Pace | undefined;
  workers: WorkerReport[];
  paused: boolean;
  blackouts: Blackout[];
  /** Unpaused rows are pending. */
  pending: boolean;
  /** Some that are due are bulk, and some are held by quiet windows. */
  bulkPending: boolean;
  quietPending: boolean;
  /** When the next of them is due, if none is now. */
  nextDueMs: number | undefined;
}

const afterCutMs = 10_000;

export function phaseOf({ nowMs, pace, workers, paused, blackouts, ...work }: Situation): Phase {
  if (!pace || workers.length === 0) return { kind: 'stopped', why: 'No process is sending.' };
  const halt = workers.every(({ halt }) => halt) ? workers[0]?.halt : undefined;
  if (halt) return { kind: 'halted', why: `Sending has halted: ${halt.detail}` };
  if (paused) return { kind: 'paused', why: 'Everything has been paused by hand.' };
  const unreachable = workers.every(({ unreachable, halt }) => unreachable ?? halt)
    ? workers.find((worker) => worker.unreachable)?.unreachable
    : undefined;
  if (unreachable && work.pending) return { kind: 'unreachable', why: `FCM cannot be reached: ${unreachable}` };
  const { holdUntilMs } = pace.quota;
  if (nowMs < holdUntilMs)
    return {
      kind: 'quota-hold',
      why: "FCM says that the project's quota is used up, so everything waits.",
      untilMs: holdUntilMs,
    };
  if (!work.pending) return { kind: 'idle', why: 'Nothing is waiting to be sent.' };
  if (pace.throttle.outage)
    return { kind: 'outage', why: 'Nearly every request is failing, so only a few probes go until FCM recovers.' };

  const blackout = work.bulkPending ? blackoutAt(blackouts, nowMs) : undefined;
  const quietMs = work.quietPending ? quietUntilMs(nowMs) : undefined;
  const using = (cap: string) =>
    workers.some(({ caps }) => Object.entries(caps).some(([name, { full }]) => full && name.startsWith(cap)));
  const use = useOf(workers);
  const gated = use.usedShare > 0.9 || isFullUse(use);
  if (work.nextDueMs !== undefined && work.nextDueMs > (quietMs ?? 0))
    return {
      kind: 'waiting',
      why: 'What is left is scheduled for later, or waiting to be retried.',
      untilMs: work.nextDueMs,
    };
  if (blackout?.share === 0)
    return { kind: 'blackout', why: `The blackout "${blackout.name}" holds bulk.`, untilMs: blackout.toMs };
  if (quietMs)
    return { kind: 'quiet', why: 'Bulk is held around the quarter hour, when FCM is busiest.', untilMs: quietMs };
  if (blackout && using('blackout'))
    return {
      kind: 'blackout',
      why: `The blackout "${blackout.name}" slows bulk to ${Math.round(blackout.share * 100)}% of the ceiling.`,
      untilMs: blackout.toMs,
    };
  if (pace.lastCut && nowMs - pace.lastCut.atMs < afterCutMs) {
    return {
      kind: 'slowed',
      why: `FCM ${pace.lastCut.cause === 'errors' ? 'is failing or refusing more requests than usual' : 'is answering slowly'}, so the rate has been cut.`,
    };
  }
  const atCeiling = pace.rate >= pace.ceiling * 0.99;
  if (!gated || !atCeiling) {
    const held = !gated || pace.slack !== undefined || nowMs - (pace.slackAtMs ?? 0) < 3000;
    if (held && using('isolated'))
      return { kind: 'capped', why: "One campaign's requests all fail while others succeed, so it only sends probes." };
    if (held && using('rollout')) return { kind: 'capped', why: "The rollout's current step sets the rate." };
    if (held && using('campaign')) return { kind: 'capped', why: "A campaign's own rate or spread sets the pace." };
    if (held && using('fanout')) return { kind: 'capped', why: 'Topic and condition sends are paced as fan-outs.' };
    if (held)
      return { kind: 'keeping-up', why: 'Messages go as fast as they come in, or as this machine can send them.' };
    return { kind: 'ramping', why: 'The rate is rising steadily towards the ceiling.' };
  }
  if (pace.contended)
    return {
      kind: 'sharing-quota',
      why: 'Another sender uses part of the quota, so the ceiling is lowered to what is left.',
    };
  return { kind: 'full-rate', why: 'Sending at the ceiling, which is 95% of the quota.' };
}
