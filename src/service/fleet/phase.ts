import type { Phase } from '../../contract/overview.js';
import type { Blackout } from '../../contract/values.js';
import type { WorkerReport } from '../../engine/lease/lease.js';
import { fastestRoute, isFullUse, type Pace } from '../../policy/governor.js';
import { blackoutAt, blackoutEndMs, quietUntilMs } from '../../policy/quiet.js';
import { useOf } from '../../policy/shares.js';
import { formatCount } from '../../text/numbers.js';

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
  /** Some of them have been tried, and will be tried again. */
  retryPending: boolean;
  /** The rows of campaigns that are paused or halted. */
  pausedRows: number;
}

/** A cut, or a fall to what is being sent, explains the rate for this long afterwards. */
const afterCutMs = 10_000;
const afterSlackMs = 3000;

const limitReasons = [
  ['isolated', "One campaign's requests all fail while others succeed, so it only sends probes."],
  ['rollout', "The rollout's current step sets the rate."],
  ['campaign', "A campaign's own rate or spread sets the pace."],
  ['fanout', 'Topic and condition sends are paced as fan-outs.'],
] as const;

type Running = Situation & { pace: Pace };

/** The first reason that applies: what stops everything, then what the clock holds back, then what sets the rate. */
export function phaseOf(situation: Situation): Phase {
  const { pace, workers } = situation;
  if (!pace || workers.length === 0) return { kind: 'stopped', why: 'No process is sending.' };
  const running = { ...situation, pace };
  return standstillPhase(running) ?? schedulePhase(running) ?? ratePhase(running);
}

function standstillPhase(running: Running): Phase | undefined {
  const { nowMs, pace, workers, paused, pending, nextDueMs, retryPending, pausedRows } = running;
  const halt = workers.every((worker) => worker.halt) ? workers[0]?.halt : undefined;
  if (halt) return { kind: 'halted', why: `Sending has halted: ${halt.detail}` };
  if (paused) return { kind: 'paused', why: 'Everything has been paused by hand.' };
  const noneCanSend = workers.every((worker) => worker.unreachable ?? worker.halt);
  const unreachable = workers.find((worker) => worker.unreachable)?.unreachable;
  if (noneCanSend && unreachable && pending)
    return { kind: 'unreachable', why: `FCM cannot be reached: ${unreachable}` };
  const untilMs = pace.quota.holdUntilMs;
  if (nowMs < untilMs)
    return { kind: 'quota-hold', why: "FCM says that the project's quota is used up, so everything waits.", untilMs };
  if (!pending) return idlePhase(pausedRows);
  // Only an answer ends an outage. With nothing to send or retry, none will come, and what was last seen grows old.
  const isProbing = nextDueMs === undefined || retryPending;
  if (isProbing && fastestRoute(pace).throttle.outage)
    return { kind: 'outage', why: 'Nearly every request is failing, so only a few probes go until FCM recovers.' };
  return undefined;
}

function idlePhase(pausedRows: number): Phase {
  if (pausedRows === 0) return { kind: 'idle', why: 'Nothing is waiting to be sent.' };
  return {
    kind: 'idle',
    why: `Nothing is being sent. Paused or halted campaigns hold a backlog of ${formatCount(pausedRows)}.`,
    pausedRows,
  };
}

function schedulePhase({
  nowMs,
  workers,
  blackouts,
  bulkPending,
  quietPending,
  nextDueMs,
}: Running): Phase | undefined {
  const blackout = bulkPending ? blackoutAt(blackouts, nowMs) : undefined;
  const quietMs = quietPending ? quietUntilMs(nowMs) : undefined;
  if (nextDueMs !== undefined && (quietMs === undefined || nextDueMs > quietMs))
    return {
      kind: 'waiting',
      why: 'What is left is scheduled for later, or waiting to be retried.',
      untilMs: nextDueMs,
    };
  if (blackout?.share === 0)
    return {
      kind: 'blackout',
      why: `The blackout "${blackout.name}" holds bulk.`,
      untilMs: blackoutEndMs(blackouts, blackout),
    };
  if (quietMs)
    return { kind: 'quiet', why: 'Bulk is held around the quarter hour, when FCM is busiest.', untilMs: quietMs };
  if (!blackout || !isLimitFull(workers, 'blackout')) return undefined;
  const why = `The blackout "${blackout.name}" slows bulk to ${Math.round(blackout.share * 100)}% of the ceiling.`;
  return { kind: 'blackout', why, untilMs: blackoutEndMs(blackouts, blackout) };
}

function ratePhase({ nowMs, pace, workers }: Running): Phase {
  const { lastCut, slack, slackAtMs } = fastestRoute(pace);
  if (lastCut && nowMs - lastCut.atMs < afterCutMs) {
    const fault =
      lastCut.cause === 'errors' ? 'is failing or refusing more requests than usual' : 'is answering slowly';
    return { kind: 'slowed', why: `FCM ${fault}, so the rate has been cut.` };
  }
  // Both are a little lenient, so that the phase does not flicker from one renewal to the next.
  const use = useOf(workers);
  const isGateFull = use.usedShare > 0.9 || isFullUse(use);
  const atCeiling = pace.rate >= pace.ceiling * 0.99;
  if (isGateFull && atCeiling) {
    return pace.contended
      ? {
          kind: 'sharing-quota',
          why: 'Another sender uses part of the quota, so the ceiling is lowered to what is left.',
        }
      : { kind: 'full-rate', why: 'Sending at the ceiling, which is 95% of the quota.' };
  }
  const hadSlack = slack !== undefined || (slackAtMs !== undefined && nowMs - slackAtMs < afterSlackMs);
  if (isGateFull && !hadSlack) return { kind: 'ramping', why: 'The rate is rising steadily towards the ceiling.' };
  const [, why] = limitReasons.find(([limit]) => isLimitFull(workers, limit)) ?? [];
  if (why) return { kind: 'capped', why };
  return { kind: 'keeping-up', why: 'Messages go as fast as they come in, or as this machine can send them.' };
}

/** A rate limit's name begins with its kind. */
function isLimitFull(workers: WorkerReport[], kind: string): boolean {
  return workers.some(({ rateLimits }) =>
    Object.entries(rateLimits).some(([name, { full }]) => full && name.startsWith(kind)),
  );
}
