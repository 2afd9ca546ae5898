// A rollout stands where its commands put it, and traffic keeps to its share or its limit: see docs/rollouts.md.
import type { Request, RolloutCall } from './evidence.js';
import type { Check, Facts } from './facts.js';
import { noLimit, rateOverruns } from './rates.js';
import type { RolloutState } from './readings.js';

const none: RolloutState = { phase: 'cleared', percent: 0, ceilingRps: null };

/** Where it may have stood, as the sender of this request knew it. An unanswered call may have left it anywhere. */
function statesAt(request: Request, { evidence, doubts }: Facts): (RolloutState | undefined)[] {
  const changes = evidence.rollouts.map(({ call }) => ({ value: call.answer, call }));
  return doubts.possibleValues<RolloutState | undefined>(none, changes, request);
}

/** Each step is reached at once, so only `advance` and `back` move it between the two. */
function percentAfter(command: string, before: number, firstStep: number): number {
  if (command === 'start') return firstStep;
  if (command === 'advance') return before === 0 ? firstStep : 100;
  if (command === 'back') return before === 100 ? firstStep : 0;
  return command === 'pause' ? before : command === 'resume' ? before || firstStep : 0;
}

const phasesAfter: Record<string, string> = { pause: 'paused', back: 'rolled-back', abort: 'aborted' };

export const rolloutsObey: Check = {
  promise: 'A rollout stands where its commands put it',
  *breaches({ evidence: { rollouts, forgotten }, doubts }) {
    const made = rollouts.filter(({ call }) => doubts.mayHaveTakenEffect(call));
    let firstStep = 0;
    let before: RolloutCall | undefined;
    for (const one of forgotten.length > 0 ? [] : made) {
      const { command, call } = one;
      if (
        !call.answer ||
        made.some((other) => other !== one && other.call.fromMs <= call.toMs && call.fromMs <= other.call.toMs)
      )
        return;
      const { phase, percent, ceilingRps, plan } = call.answer;
      firstStep = one.percent ?? firstStep;
      const { fromRps = 0, targetRps = 0 } = plan ?? {};
      const limit =
        plan?.use === 'grow' && phase !== 'done' ? Math.max(1, fromRps + ((targetRps - fromRps) * percent) / 100) : 0;
      const soaksAgain = command === 'resume' && before?.command === 'back' && before.call.answer?.percent !== 0;
      if (
        percent !== percentAfter(command, before?.call.answer?.percent ?? 0, firstStep) ||
        phase !== (soaksAgain ? 'soaking' : (phasesAfter[command] ?? phase)) ||
        Math.abs((ceilingRps ?? 0) - limit) > 0.01
      )
        yield {
          detail: `after ${command} at @${call.toMs} it is ${phase} at ${percent}%, with the limit ${ceilingRps}`,
        };
      before = one;
    }
  },
};

export const rolloutLimitHolds: Check = {
  promise: "A growing rollout's limit holds, and an aborted one keeps its starting limit until it is cleared",
  breaches(facts) {
    const { rollouts, requests, forgotten } = facts.evidence;
    if (rollouts.length === 0 || forgotten.length > 0) return [];
    const notUrgent = new Set(
      [...facts.deliveries].flatMap(({ rows, requests }) =>
        rows.every(({ priority }) => priority !== 'urgent') ? requests : [],
      ),
    );
    return rateOverruns(
      facts,
      requests.filter((request) => notUrgent.has(request)),
      (request) => Math.max(...statesAt(request, facts).map((state) => state?.ceilingRps ?? noLimit)),
    );
  },
};

const shareOf = (state: RolloutState | undefined) =>
  !state || state.plan?.route?.region ? undefined : state.plan?.use === 'move' ? state.percent / 100 : 0;

export const routesHaveTheirShares: Check = {
  promise: 'The new route has its share of the recipients, who are always the same',
  *breaches(facts) {
    const { rollouts, requests, forgotten } = facts.evidence;
    if (rollouts.length === 0 || forgotten.length > 0) return;
    // Untried recipients leave a new route that is failing.
    const isHealthy = requests.every(
      ({ route, status, atMs, answeredAtMs }) => route === 'old' || (status === 200 && answeredAtMs - atMs < 500),
    );
    const routesByShare = new Map<number, Map<string, Request['route']>>();
    for (const [
      { name, start },
      {
        target,
        requests: [first],
      },
    ] of facts.loneRows()) {
      if (!first) continue;
      // A row is given its route before it is sent, and may then be held.
      const shares = [first, { ...first, atMs: start.fromMs }].flatMap((at) => statesAt(at, facts)).map(shareOf);
      const [share] = shares;
      const hasChanged = rollouts.some(({ call }) => call.toMs >= start.fromMs && call.fromMs <= first.atMs);
      if (share === undefined || shares.some((other) => other !== share) || hasChanged || (share > 0 && !isHealthy))
        continue;
      const routes = routesByShare.get(share) ?? new Map();
      routesByShare.set(share, routes);
      const route = share === 0 ? 'old' : share === 1 ? 'new' : (routes.get(target) ?? first.route);
      routes.set(target, route);
      if (route !== first.route)
        yield { detail: `${name} took the ${first.route} route at ${100 * share}%`, requests: [first] };
    }
    for (const [share, routes] of routesByShare) {
      const moved = [...routes.values()].filter((route) => route === 'new').length;
      // Chance alone stays within four standard deviations.
      if (Math.abs(moved - share * routes.size) > 4 * Math.sqrt(routes.size * share * (1 - share)) + 1)
        yield { detail: `${moved} of ${routes.size} recipients took the new route at ${100 * share}%` };
    }
  },
};
