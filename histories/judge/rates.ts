// The ceiling, the ramp, a campaign's own rate, a blackout's share and the hold after a 429, as docs/pacing.md gives them.
import { kindOf } from './answers.js';
import { overlap } from './doubts.js';
import type { Request } from './evidence.js';
import type { Breach, Check, Facts } from './facts.js';
import type { CampaignOrder } from './orders.js';
import { ratesOfReruns } from './reruns.js';
import { blackoutShareAt, blackoutsIn, controlChanges } from './timing.js';

export const defaultQuotaPerMinute = 600_000;
/** The gate saves at most 50 ms of its rate. */
const savedSeconds = 0.05;
/** At a low rate each process may hold one whole request and a little. */
const savedRequests = 1.1;
/** Urgent single sends may go ahead of the gate by as much again, and by at least this many. */
const minOverdraft = 2;

export const ceilingOf = (quotaPerMinute: number): number => (0.95 * quotaPerMinute) / 60;

/** The highest ceiling that the sender of this request can have been under. */
function ceilingAt(facts: Facts, request: Request): number {
  const { terms, lives } = facts.evidence;
  const lately = { fromMs: request.atMs - terms.leaseMs, toMs: request.atMs };
  const firstRequestMs = facts.evidence.requests[0]?.atMs ?? request.atMs;
  const stated = lives.some(
    ({ quotaPerMinute, working }) =>
      quotaPerMinute &&
      working.fromMs + 4 * terms.storeTripMs <= Math.max(lately.fromMs, firstRequestMs) &&
      working.toMs > lately.toMs,
  );
  const unstated = lives.some((life) => !life.quotaPerMinute && overlap(life, lately));
  // Only while every process that states a quota may be away does the default hold.
  const quotaPerMinute =
    unstated && (!stated || facts.doubts.anyLoss(lately)) ? defaultQuotaPerMinute : terms.quotaPerMinute;
  const lowest = facts.doubts.knownWorkers(request).map((life) => life.quotaPerMinute ?? quotaPerMinute);
  const quotas = facts.doubts.possibleValues(null, controlChanges(facts, 'quotaPerMinute'), request);
  return ceilingOf(Math.max(...quotas.map((quota) => quota ?? Math.min(quotaPerMinute, ...lowest))));
}

interface Limit {
  perSecond: number;
  burst: number;
}

/** The first request that a token bucket with these limits would not have let through. */
function* overruns(requests: Request[], limitAt: (request: Request) => Limit): Generator<Breach> {
  let level = 0;
  let from = 0;
  let before: (Limit & { atMs: number }) | undefined;
  for (const [index, request] of requests.entries()) {
    const limit = limitAt(request);
    if (before) level -= (Math.max(limit.perSecond, before.perSecond) * (request.atMs - before.atMs)) / 1000;
    // What a higher limit allowed is no debt under the lower one that follows it.
    if (level <= 0 || (before && limit.burst < before.burst)) {
      level = 0;
      from = index;
    }
    level++;
    before = { ...limit, atMs: request.atMs };
    if (level <= limit.burst) continue;
    const since = requests.slice(from, index + 1);
    yield {
      detail: `${since.length} requests went from @${since[0]?.atMs} to @${request.atMs}, at a limit of ${limit.perSecond.toFixed(1)} a second`,
      requests: since,
    };
    return;
  }
}

const remembered = ({ evidence, doubts }: Facts) =>
  evidence.requests.filter((request) => !doubts.mayBeForgotten(request));
export const sendersOf = (requests: Request[]) => new Set(requests.map(({ process }) => process)).size;

/** The most requests that the fleet's gates can let go at once, for a ceiling. */
function burstOf({ evidence }: Facts): (ceiling: number) => number {
  const senders = sendersOf(evidence.requests);
  const anyUrgent = evidence.submissions.some(({ order }) => order.priority === 'urgent');
  return (ceiling) => {
    const overdraft = anyUrgent ? Math.max(minOverdraft, savedSeconds * ceiling) : 0;
    return senders * (savedSeconds * ceiling + savedRequests + overdraft);
  };
}

export const quotaHolds: Check = {
  promise: 'The fleet keeps under its ceiling',
  breaches(facts) {
    const requests = remembered(facts);
    const burstAt = burstOf(facts);
    return overruns(requests, (request) => {
      const perSecond = ceilingAt(facts, request);
      return { perSecond, burst: burstAt(perSecond) };
    });
  },
};

export const rampHolds: Check = {
  promise: 'After idling, the rate rises no faster than the ramp',
  breaches(facts) {
    const { rampMs, renewMs } = facts.evidence.terms;
    if (rampMs === 0 || facts.evidence.forgotten.length > 0) return [];
    const { requests } = facts.evidence;
    const burstAt = burstOf(facts);
    // A dip of a second or two does not restart it, and it takes renewals to notice a longer one.
    const idleMs = 2 * (2000 + 2 * renewMs);
    let risingSinceMs = 0;
    let lastAtMs = 0;
    let ceiling = 0;
    return overruns(requests, (request) => {
      if (request.atMs - lastAtMs > idleMs) risingSinceMs = request.atMs;
      lastAtMs = request.atMs;
      ceiling = Math.max(ceiling, ceilingAt(facts, request));
      const risen = 0.01 + (request.atMs - risingSinceMs + 2 * renewMs) / rampMs;
      return { perSecond: ceiling * risen, burst: burstAt(ceiling) };
    });
  },
};

export const noLimit = 1e9;

/** For a rate that only some requests are under. Workers learn at their renewals that they share it. */
export function rateOverruns(
  { evidence }: Facts,
  requests: Request[],
  limitAt: (request: Request) => number,
  firstBurst = 0,
): Iterable<Breach> {
  const senders = sendersOf(requests);
  const seconds = savedSeconds + ((senders - 1) * 2 * evidence.terms.renewMs) / 1000;
  return overruns(requests, (request) => {
    const perSecond = limitAt(request);
    return { perSecond, burst: firstBurst + perSecond * seconds + senders * savedRequests };
  });
}

/** A spread is an even rate. It is higher if the plan had a ramp or a lower ceiling to allow for. */
function mostForSpread({ spreadMs }: CampaignOrder, rows: number, { evidence }: Facts): number | undefined {
  const { terms, controls, silences, lives, requests } = evidence;
  const mayBeHigher =
    terms.rampMs > 0 ||
    controls.length + silences.length > 0 ||
    lives.some(({ takes, working }) => takes === 'everything' && Number.isFinite(working.toMs)) ||
    requests.some((request) => kindOf(request) === 'quota');
  return spreadMs === undefined || mayBeHigher ? undefined : 1 + (1100 * rows) / spreadMs;
}

export const campaignRateHolds: Check = {
  promise: 'A campaign keeps under its own rate',
  *breaches(facts) {
    const { steerings } = facts.evidence;
    for (const one of facts.campaigns) {
      const { status, launch } = one;
      const { message } = launch.order;
      const rate = launch.order.rate ?? mostForSpread(launch.order, status.total, facts);
      if (facts.campaigns.filter((other) => other.launch.order.message === message).length > 1) continue;
      const changes = [
        ...steerings
          .filter(({ campaign, action }) => campaign === status.id && action === 'rate')
          .map(({ rate: value, call }) => ({ value, call })),
        ...ratesOfReruns(one, facts),
      ];
      if (rate === undefined && changes.length === 0) continue;
      const requests = remembered(facts).filter((request) => request.message === message);
      yield* rateOverruns(facts, requests, (request) =>
        Math.max(...facts.doubts.possibleValues(rate, changes, request).map((value) => value ?? noLimit)),
      );
    }
  },
};

export const blackoutShareHolds: Check = {
  promise: 'In a blackout, the bulk lane keeps to its share of the ceiling',
  breaches(facts) {
    if (blackoutsIn(facts).length === 0) return [];
    const bulk = new Set(
      [...facts.deliveries].flatMap(({ rows, requests }) =>
        rows.every(({ priority }) => priority === 'bulk') ? requests : [],
      ),
    );
    const requests = facts.evidence.requests.filter((request) => bulk.has(request));
    return rateOverruns(facts, requests, (request) =>
      Math.min(noLimit, blackoutShareAt(request, facts) * ceilingAt(facts, request)),
    );
  },
};

export const quotaRefusalHolds: Check = {
  promise: "A 429 for the project's quota holds everyone",
  *breaches({ evidence, doubts }) {
    const refusals = evidence.requests.filter((request) => kindOf(request) === 'quota');
    const [first] = refusals.toSorted((a, b) => a.answeredAtMs - b.answeredAtMs);
    if (!first || evidence.forgotten.length > 0) return;
    const { renewMs } = evidence.terms;
    const untilTold = { fromMs: first.atMs, toMs: first.answeredAtMs + renewMs };
    if (
      evidence.silences.some(
        (silence) => (silence.process ?? first.process) === first.process && overlap(silence, untilTold),
      )
    )
      return;
    const untilMs = first.atMs + Math.min(...refusals.map(({ retryAfterMs }) => retryAfterMs ?? 60_000));
    const early = evidence.requests.find(
      (request) => request.atMs > untilTold.toMs + doubts.lagMs(request) && request.atMs < untilMs,
    );
    if (early)
      yield { detail: `a request went at @${early.atMs}, in a hold until @${untilMs}`, requests: [first, early] };
  },
};
