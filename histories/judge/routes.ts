// Who takes a rollout's new route or path, and who does not after all: see docs/rollouts.md.
import { isRetryable, kindOf, minBackoffMs } from './answers.js';
import type { Request, RolloutCall, Span } from './evidence.js';
import type { Breach, Check, Facts } from './facts.js';
import { faultlessUntilMs, waitsOnlyForTheRate } from './faultless.js';
import { statesAt } from './rollouts.js';
import { minuteMs } from './schedule.js';

const startBefore = (atMs: number, { evidence }: Facts) =>
  evidence.rollouts.findLast(({ command, call }) => command === 'start' && call.answer && call.fromMs <= atMs);

/** The share throughout this time, if it is sure. Only a `move` has one for requests. */
function steadyShare(process: number, span: Span, facts: Facts, isForRequests = true): number | undefined {
  const shares = [span.fromMs, span.toMs]
    .flatMap((atMs) => statesAt({ process, atMs }, facts))
    .map((one) => {
      if (!one || (isForRequests && one.state.plan?.use !== 'move')) return one && 0;
      return one.state.percent === one.furthest.percent ? one.state.percent / 100 : undefined;
    });
  const hasChanged = facts.evidence.rollouts.some(({ call }) => call.toMs >= span.fromMs && call.fromMs <= span.toMs);
  return hasChanged || shares.some((other) => other !== shares[0]) ? undefined : shares[0];
}

const isInRegion = ({ process }: Request, region: string, { evidence }: Facts) =>
  evidence.lives[process]?.region === region;

/** Both sides have had a healthy worker since well before this time. */
function areBothStaffed(region: string, span: Span, facts: Facts): boolean {
  const { lives, terms, failedProbesAtMs } = facts.evidence;
  const settled = lives.filter(({ working }) => working.fromMs < span.fromMs - 3 * terms.renewMs);
  const sides = new Set(settled.map((life) => life.region === region));
  return sides.size === 2 && span.toMs < faultlessUntilMs(facts) && failedProbesAtMs.length === 0;
}

interface Choice {
  start: RolloutCall | undefined;
  share: number;
  key: string;
  isNew: boolean;
}

function* choicesOfRoute(facts: Facts): Generator<Choice> {
  const { requests, newRouteUnreachable } = facts.evidence;
  // Untried recipients leave a new route that is failing.
  const isHealthy =
    newRouteUnreachable.length === 0 &&
    requests.every(
      ({ route, status, atMs, answeredAtMs }) => route === 'old' || (status === 200 && answeredAtMs - atMs < 500),
    );
  for (const [row, delivery] of facts.loneRows()) {
    const [first] = delivery.requests;
    if (!first) continue;
    // A row is given its route before it is sent, and may then be held.
    const span = { fromMs: row.start.fromMs, toMs: first.atMs };
    const share = steadyShare(first.process, span, facts);
    const start = startBefore(first.atMs, facts);
    if (share === undefined || (share > 0 && !isHealthy)) continue;
    const region = share > 0 ? start?.region : undefined;
    if (region && !areBothStaffed(region, span, facts)) continue;
    yield { start, share, key: first.target, isNew: region ? isInRegion(first, region, facts) : first.route === 'new' };
  }
}

function* choicesOfPath(facts: Facts): Generator<Choice> {
  for (const call of facts.evidence.rolloutReadings) {
    const share = steadyShare(call.process, call, facts, false);
    const start = startBefore(call.fromMs, facts);
    if (share !== undefined)
      for (const [key, isNew] of call.answer?.onNewPath.entries() ?? [])
        yield { start, share, key: `key ${key}`, isNew };
  }
}

function* wrongChoices(choices: Choice[]): Generator<Breach> {
  for (const start of new Set(choices.map((choice) => choice.start))) {
    const own = choices.filter((choice) => choice.start === start);
    const leastOnNew = new Map<string, number>();
    for (const { key, share, isNew } of own) if (isNew) leastOnNew.set(key, Math.min(share, leastOnNew.get(key) ?? 1));
    for (const { key, share, isNew } of own)
      if (isNew ? share === 0 : share >= (leastOnNew.get(key) ?? 1))
        yield { detail: `${key} took the ${isNew ? 'new' : 'old'} way at ${100 * share}%` };
    for (const share of new Set(own.map((choice) => choice.share))) {
      const all = [...new Map(own.filter((one) => one.share === share).map(({ key, isNew }) => [key, isNew])).values()];
      const moved = all.filter(Boolean).length;
      // Chance alone stays within five standard deviations.
      if (Math.abs(moved - share * all.length) > 5 * Math.sqrt(all.length * share * (1 - share)))
        yield { detail: `${moved} of ${all.length} took the new way at ${100 * share}%` };
    }
  }
}

export const routesHaveTheirShares: Check = {
  promise: 'The new route or path has its share of the recipients, and a higher step only adds to them',
  breaches(facts) {
    const { rollouts, forgotten } = facts.evidence;
    if (rollouts.length === 0 || forgotten.length > 0) return [];
    return wrongChoices([...choicesOfRoute(facts), ...choicesOfPath(facts)]);
  },
};

/** The rollout, if it is a move that nobody has steered. */
function loneMove({ evidence: { rollouts, forgotten } }: Facts): RolloutCall | undefined {
  const [move, another] = rollouts;
  return move?.use === 'move' && move.call.answer && !another && forgotten.length === 0 ? move : undefined;
}

export const retriesKeepTheirRegion: Check = {
  promise: 'A retry stays in its region, until that has had no worker for two minutes',
  *breaches(facts) {
    const { region, call } = loneMove(facts) ?? {};
    const { lives, terms } = facts.evidence;
    if (!region || !call) return;
    for (const [{ name }, { requests }] of facts.loneRows()) {
      const [first, second] = requests;
      if (!first || !second || !isRetryable(first)) continue;
      const side = isInRegion(first, region, facts);
      if (side === isInRegion(second, region, facts)) continue;
      if (!areBothStaffed(region, { fromMs: call.fromMs, toMs: first.answeredAtMs + terms.renewMs }, facts)) continue;
      const workedUntilMs = lives[first.process]?.working.toMs ?? 0;
      const isUndisturbed = [...facts.evidence.silences, ...facts.evidence.unreachable].every(
        ({ fromMs }) => fromMs > second.atMs,
      );
      if (isUndisturbed && first.atMs > call.toMs + 3 * terms.renewMs && second.atMs < workedUntilMs + 2 * minuteMs)
        yield { detail: `${name} was sent from both regions`, requests };
    }
  },
};

export const suspectRefusalsAreRetried: Check = {
  promise: "A 403 or 404 that may be the new route's fault is tried on the old one, after 10 s or more",
  *breaches(facts) {
    const move = loneMove(facts);
    if (!move || move.region) return;
    for (const [{ name, result }, { allRequests: requests }] of facts.loneRows()) {
      const [first, second] = requests;
      if (first?.route !== 'new' || kindOf(first) !== 'suspect' || first.status === 400) continue;
      if (first.answeredAtMs + minBackoffMs > faultlessUntilMs(facts) || result?.maybeSent) continue;
      if ((steadyShare(first.process, { fromMs: first.atMs, toMs: first.answeredAtMs }, facts) ?? 1) === 1) continue;
      // A long run of 404s halts the route instead.
      const isEarly = first.status === 403 && second && second.atMs < first.atMs + minBackoffMs;
      if (second ? isEarly || (first.status === 403 && second.route === 'new') : result?.outcome === 'failed')
        yield { detail: `${name} is ${result?.outcome}`, requests };
    }
  },
};

export const failingRoutesAreLeft: Check = {
  promise: 'Untried recipients do not wait for a new route that is unreachable, or fails every request',
  *breaches(facts) {
    const { requests, controls, terms, launches, submissions, newRouteUnreachable } = facts.evidence;
    if (!loneMove(facts) || controls.length + submissions.length > 0 || terms.rampMs > 0 || launches.length > 1) return;
    if (requests.some(({ route, status }) => route === 'old' && status !== 200)) return;
    const onNew = requests.filter(({ route }) => route === 'new');
    const isDown = (one: Request) => one.status === 503 && one.answeredAtMs - one.atMs < 500;
    const fromMs = newRouteUnreachable[0]?.fromMs ?? (onNew[0] && isDown(onNew[0]) ? onNew[0].atMs : undefined);
    if (fromMs === undefined) return;
    const upMs = Math.min(
      faultlessUntilMs(facts),
      newRouteUnreachable[0]?.toMs ?? onNew.find((one) => !isDown(one))?.atMs ?? 0,
    );
    const outage = facts.evidence.notices.find((one) => one.type === 'throttled' && one.cause === 'outage');
    const later = [...facts.deliveries]
      .flatMap(({ requests: own }) => own.slice(0, 1))
      .filter(({ atMs }) => outage && atMs > outage.atMs + 3 * terms.renewMs && atMs < upMs);
    const probes = later.filter(({ route }) => route === 'new');
    if (probes.length > 0.2 * later.length + 10)
      yield { detail: `${probes.length} of ${later.length} took it`, requests: probes };
    for (const [row, { allRequests }] of facts.loneRows()) {
      const { total = 0, rate = 25 } = row.campaign?.status ?? {};
      const dueMs = Math.max(fromMs, row.start.toMs) + minuteMs;
      const isQuick =
        total <= 500 && rate >= 25 && facts.evidence.steerings.length === 0 && !row.campaign?.launch.order.spreadMs;
      if (isQuick && waitsOnlyForTheRate(row, facts) && dueMs < upMs && (allRequests[0]?.atMs ?? 0) > dueMs)
        yield { detail: `${row.name} waited for over a minute`, requests: allRequests };
    }
  },
};
