// A rollout stands where time and its commands put it, and traffic keeps to its limit: see docs/rollouts.md.

import { type Change, overlap } from './doubts.js';
import type { Call, Request, RolloutCall, Span } from './evidence.js';
import type { Check, Facts } from './facts.js';
import { faultlessUntilMs } from './faultless.js';
import { during } from './lanes.js';
import { noLimit, rateOverruns } from './rates.js';
import { noRollout, type RolloutState, type RolloutStep } from './readings.js';
import { afterCommand, afterTime, isOver, type Position, riseFrom } from './rollout-model.js';
import { dayMs, hourMs, minuteMs } from './schedule.js';

/** An unanswered call may have left it anywhere. */
export const rolloutChanges = ({ evidence }: Facts): Change<RolloutState | undefined>[] =>
  [...evidence.rollouts.map(({ call }) => call), ...evidence.rolloutReadings].map((call) => ({
    value: call.answer,
    call,
  }));

/** The most of this time that can count. It leaves out long spells in which every process was frozen. */
function mostRunningMs(span: Span, { evidence: { silences, lives, terms } }: Facts): number {
  const sleeps = silences.filter(
    (sleep) =>
      sleep.toMs - sleep.fromMs > minuteMs &&
      sleep.fromMs >= span.fromMs &&
      sleep.toMs <= span.toMs &&
      lives.every(
        (life) =>
          !overlap(life, sleep) ||
          silences.some((one) => one.process === life.process && one.fromMs <= sleep.fromMs && one.toMs >= sleep.toMs),
      ),
  );
  const asleepMs = [...new Map(sleeps.map(({ fromMs, toMs }) => [toMs, toMs - fromMs])).values()].reduce(
    (a, b) => a + b,
    0,
  );
  const wasSilent = silences.some((silence) => overlap(silence, { ...span, fromMs: span.fromMs - terms.leaseMs }));
  // It is moved on at renewals, so it may have been that far behind.
  return span.toMs - span.fromMs - asleepMs + (wasSilent ? terms.leaseMs : 0) + 2 * terms.renewMs + 200;
}

/** Time surely counts only while steady traffic keeps the guards content. Each phase loses up to a renewal. */
function leastRunningMs(span: Span, facts: Facts): number {
  const { requests, terms } = facts.evidence;
  if (terms.renewMs > 500 || span.toMs > faultlessUntilMs(facts)) return 0;
  if (requests.some(({ status, atMs, answeredAtMs }) => status !== 200 || answeredAtMs - atMs > 100)) return 0;
  const timesMs = [span.fromMs, ...during(requests, span).map(({ atMs }) => atMs), span.toMs];
  const isSteady = timesMs.every((atMs, index) => atMs - (timesMs[index - 1] ?? atMs) < 600);
  const isWatched = facts.evidence.rollouts.every(({ use }) => use !== 'move');
  return isSteady && isWatched ? Math.max(0, 0.75 * (span.toMs - span.fromMs) - 1200) : 0;
}

function limitAt({ plan }: RolloutState, { phase, percent }: Position): number | undefined {
  if (plan?.use !== 'grow' || phase === 'done') return undefined;
  const { fromRps = 0, targetRps } = plan;
  return Math.max(1, fromRps + ((targetRps - fromRps) * percent) / 100);
}

/** Each state that the sender of this request may have last heard of, and the furthest that it can have come since. */
export function statesAt(request: Pick<Request, 'process' | 'atMs'>, facts: Facts) {
  const changes = rolloutChanges(facts).map(({ call }) => ({ value: call as Call<RolloutState> | undefined, call }));
  return facts.doubts.possibleValues(undefined, changes, request).map((call) => {
    if (!call) return { state: noRollout, furthest: noRollout };
    const state = call.answer;
    const ms = mostRunningMs({ fromMs: call.fromMs, toMs: request.atMs }, facts);
    return state && { state, furthest: afterTime(state, ms, state.plan?.steps ?? []) };
  });
}

type Asked = Omit<RolloutCall, 'command'> & { command?: string };

/** Where the call leaves a rollout that stood at `from`. Nothing, if it is refused. */
function landing(from: Position, asked: Asked, steps: RolloutStep[], hasLimit: boolean): Position | undefined {
  const { command, fromStep = from.step, toStep, use } = asked;
  if (command === undefined) return from;
  if (command === 'start') {
    const liftsLimit = hasLimit && from.phase === 'aborted' && use !== 'grow';
    return isOver(from) && !liftsLimit ? riseFrom(noRollout, asked.steps ?? []) : undefined;
  }
  const to = afterCommand(from, command, steps);
  return fromStep === from.step && to?.step === (toStep ?? to?.step) ? to : undefined;
}

export const rolloutsObey: Check = {
  promise: 'A rollout stands where time and its commands put it, and its previews say where they would',
  *breaches(facts) {
    const { rollouts, rolloutReadings, forgotten } = facts.evidence;
    const made = rollouts.filter(({ call }) => facts.doubts.mayHaveTakenEffect(call));
    const refused = rollouts.filter(({ call }) => call.error === 'conflict');
    const all: Asked[] = [...made, ...refused, ...rolloutReadings.map((call) => ({ call }))];
    let last = { position: noRollout as Position, state: noRollout, call: { fromMs: 0, toMs: 0 } };
    for (const asked of forgotten.length > 0 ? [] : all.sort((a, b) => a.call.fromMs - b.call.fromMs)) {
      const { call, command = 'status' } = asked;
      const changes = made.some((one) => one === asked);
      const isUnsure = made.some((other) => other !== asked && overlap(other.call, call));
      if (changes && (isUnsure || !call.answer)) return;
      if (isUnsure || !(call.answer || call.error === 'conflict')) continue;

      const steps = last.state.plan?.steps ?? [];
      const leastMs = leastRunningMs({ fromMs: last.call.toMs, toMs: call.fromMs }, facts);
      const mostMs = steps.length > 0 ? mostRunningMs({ fromMs: last.call.fromMs, toMs: call.toMs }, facts) : leastMs;
      const grainMs = Math.max(10, (mostMs - leastMs) / 2000);
      const candidates = Array.from({ length: Math.ceil((mostMs - leastMs) / grainMs) + 1 }, (_, index) =>
        landing(
          afterTime(last.position, leastMs + index * grainMs, steps),
          asked,
          steps,
          last.state.plan?.use === 'grow',
        ),
      );
      const { answer } = call;
      if (!answer) {
        if (!candidates.includes(undefined)) yield { detail: `${command} was refused at @${call.toMs}` };
        continue;
      }
      const steepest = Math.max(0, ...steps.map(({ rampHours }) => (rampHours > 0 ? 100 / (rampHours * hourMs) : 0)));
      const fit = candidates.find(
        (one) =>
          one?.phase === answer.phase &&
          one.step === answer.step &&
          Math.abs(one.percent - answer.percent) <= steepest * grainMs + 1e-6 &&
          Math.abs((one.remainingMs ?? -1e9) - (answer.remainingMs ?? -1e9)) <= grainMs + 1,
      );
      const told = `${answer.phase} at ${answer.percent}% in step ${answer.step}, with ${answer.remainingMs} ms to go`;
      if (!fit || Math.abs((answer.ceilingRps ?? 0) - (limitAt(answer, answer) ?? 0)) > 0.01)
        return yield { detail: `after ${command} at @${call.toMs} it is ${told} and the limit ${answer.ceilingRps}` };

      const position = { ...fit, percent: answer.percent, remainingMs: answer.remainingMs };
      for (const [other, { phase, step }] of Object.entries(answer.previews ?? {})) {
        const landed = afterCommand(position, other, answer.plan?.steps ?? []);
        if (landed?.phase !== phase || landed.step !== step)
          yield { detail: `it is ${told}, and says that ${other} would leave it ${phase} in step ${step}` };
      }
      if (changes) last = { position, state: answer, call };
    }
  },
};

export const growthStartsFromRecentTraffic: Check = {
  promise: 'A growing rollout starts from the rate that it is given, or from the busiest minute of the last 7 days',
  *breaches({ evidence: { rollouts, requests, forgotten, terms }, doubts }) {
    for (const { use, fromRps, call } of forgotten.length > 0 ? [] : rollouts) {
      const start = call.answer?.plan?.fromRps;
      if (use !== 'grow' || start === undefined) continue;
      const byMinute = new Map<number, number>();
      // Counts reach the store some seconds late, and not at all if their process dies first.
      const counted = requests.filter(
        ({ atMs, answeredAtMs, unprocessed }) =>
          !unprocessed &&
          atMs > call.toMs - 6 * dayMs &&
          answeredAtMs + 3 * terms.usageWriteMs < call.fromMs &&
          !doubts.anyLoss({ fromMs: atMs, toMs: answeredAtMs + 3 * terms.usageWriteMs }),
      );
      for (const { atMs } of counted)
        byMinute.set(Math.floor(atMs / minuteMs), (byMinute.get(Math.floor(atMs / minuteMs)) ?? 0) + 1);
      // They may be counted in the next minute.
      const least = Math.max(0, ...byMinute.values()) / 120;
      if (fromRps === undefined ? start < least : start !== fromRps)
        yield { detail: `the rollout at @${call.toMs} starts from ${start} a second` };
    }
  },
};

/** Urgent traffic counts towards the limit for no more than this. */
const mostForUrgent = 0.65;

export const rolloutLimitHolds: Check = {
  promise: "A growing rollout's limit holds, and an aborted one keeps its starting limit until it is cleared",
  *breaches(facts) {
    const { rollouts, requests, forgotten, lives } = facts.evidence;
    if (rollouts.length === 0 || forgotten.length > 0) return;
    const inLanes = (isUrgent: boolean) => {
      const own = [...facts.deliveries].filter(({ rows }) =>
        rows.every(({ priority }) => (priority === 'urgent') === isUrgent),
      );
      const chosen = new Set(own.flatMap((delivery) => delivery.requests));
      return requests.filter((request) => chosen.has(request));
    };
    const [urgent, others] = [inLanes(true), inLanes(false)];
    const limitFor = (request: Request) =>
      Math.max(...statesAt(request, facts).map((one) => (one && limitAt(one.state, one.furthest)) ?? noLimit));
    yield* rateOverruns(facts, others, limitFor);

    for (const request of lives.length === 1 && urgent.length > 0 ? others : []) {
      const span = { fromMs: request.atMs - 3000, toMs: request.atMs };
      const own = during(others, span);
      const limit = Math.max(...own.map(limitFor));
      const isBeside = [0, 1000, 2000].every(
        (ms) => during(urgent, { fromMs: span.fromMs + ms, toMs: span.fromMs + ms + 1000 }).length >= limit,
      );
      const wasLimited = during(others, { fromMs: span.fromMs - 1000, toMs: span.fromMs }).some(
        (one) => limitFor(one) < noLimit,
      );
      if (
        isBeside &&
        wasLimited &&
        own.length > (3.5 - 2 * mostForUrgent) * limit + 3 &&
        request.atMs < faultlessUntilMs(facts)
      )
        yield { detail: `${own.length} requests went beside urgent ones by @${request.atMs}, at a limit of ${limit}` };
    }
  },
};
