// Work waits only for what the manual says holds it, and trouble stays where it began.
import { countsAgainstCampaign, dueRoundingMs, isRetryable, kindOf, retryWait } from './answers.js';
import { overlap } from './doubts.js';
import type { Call, Request, Silence, Span } from './evidence.js';
import type { Check, Facts, Row } from './facts.js';
import { isFlooded } from './lanes.js';
import { refusalsToHalt } from './progress.js';
import { ceilingOf } from './rates.js';
import { ratesOfReruns } from './reruns.js';
import { abandonedAfterMs, isQuiet, morningMs } from './schedule.js';
import { blackoutsIn, keepsQuiet } from './timing.js';

const never = Number.POSITIVE_INFINITY;
const probeEveryMs = 30_000;

interface Hold extends Span {
  isBlackout?: boolean;
}

const holdsOf = ({ priority }: Row, holds: Hold[]) => holds.filter((hold) => !hold.isBlackout || priority === 'bulk');

/** Whether the manual lets this answer slow or stop everything on the usual route. */
function troublesEveryone(request: Request, { evidence }: Facts): boolean {
  const kind = kindOf(request);
  if (kind === 'quota') return true;
  if (request.route === 'new' && !evidence.rollouts.some(({ region }) => region)) return false;
  // One token's 401, 403 or 404 is its own. Once several have had it, it may be the project's.
  if (kind === 'denied' || (kind === 'suspect' && request.status === 404))
    return evidence.requests.some(({ body, target }) => body === request.body && target !== request.target);
  const slow = request.answeredAtMs - request.atMs > 500;
  return slow || kind === 'unclear' || kind === 'overload' || kind === 'unprocessed';
}

/** The times in which the manual lets any row wait. Only the bulk lane waits for a blackout, which is marked so. */
function generalHolds(facts: Facts, silences: Silence[], trouble: Request | undefined): Hold[] {
  const { forgotten, unreachable, controls, rollouts, lives, launches, terms } = facts.evidence;
  const takeover = (fromMs: number, toMs: number) => ({ fromMs, toMs: toMs + terms.leaseMs + 11_000 });
  const nextCall = (calls: { call: Call }[], afterMs: number) =>
    calls.find(({ call }) => call.fromMs > afterMs && facts.doubts.tookEffect(call))?.call.toMs ?? never;
  const unpauses = controls.filter(({ change }) => change.paused === false);
  const clears = rollouts.filter(({ command }) => command === 'clear');
  return [
    ...[...silences, ...forgotten, ...unreachable].map(({ fromMs, toMs }) =>
      takeover(fromMs, toMs === never ? fromMs : toMs),
    ),
    // Until another worker has started, if one that left was the last.
    ...lives.map(({ working }) => ({ fromMs: working.fromMs - 1, toMs: working.fromMs })),
    ...lives.map(({ working, toMs }) => ({ fromMs: working.toMs, toMs })),
    ...(trouble ? [{ fromMs: trouble.atMs, toMs: never }] : []),
    // A probe that fails leaves one token's refusal to be taken for the project's, until the next probe.
    ...facts.evidence.failedProbesAtMs.map((fromMs) => takeover(fromMs, fromMs + probeEveryMs + terms.timeoutMs)),
    ...controls
      .filter(({ change }) => change.paused)
      .map(({ call }) => ({ fromMs: call.fromMs, toMs: nextCall(unpauses, call.toMs) })),
    ...blackoutsIn(facts).map(({ fromMs, toMs }) => ({ fromMs: fromMs - 1000, toMs, isBlackout: true })),
    ...rollouts
      .filter(({ use }) => use === 'grow')
      .map(({ call }) => ({ fromMs: call.fromMs, toMs: nextCall(clears, call.toMs) })),
    // A row that waited for a failing new route takes the old one when the rollout is steered back.
    ...rollouts.map(({ call }) => call),
    // A campaign that was abandoned is paused until its job is run again.
    ...launches
      .filter(
        ({ call }) => call.answer?.resumed && call.fromMs - (launches[0]?.call.fromMs ?? never) > abandonedAfterMs,
      )
      .map(({ call }) => call),
    // A campaign waits for its approval.
    ...facts.evidence.approvals.map(({ call }) => ({ fromMs: 0, toMs: call.toMs })),
    // A worker gives back an amended campaign's rows, and takes it on afresh.
    ...facts.evidence.amendments.map(({ call }) => call),
  ];
}

/** The most that the row's campaign is surely allowed in a second. Nothing, if it may be held for a reason of its own. */
function ownRate(facts: Facts, { campaign, priority }: Row): number | undefined {
  if (!campaign) return never;
  const { evidence } = facts;
  const { status, launch } = campaign;
  const { rate = never, spreadMs, night, message } = launch.order;
  const steerings = evidence.steerings.filter((one) => one.campaign === status.id);
  const refusals = evidence.requests.filter((request) => request.message === message && countsAgainstCampaign(request));
  const mayBeHeld =
    spreadMs ||
    night ||
    (keepsQuiet(campaign, facts) && priority === 'bulk') ||
    refusals.length >= refusalsToHalt ||
    steerings.some(({ action }) => action === 'pause' || action === 'resume');
  const rerunRates = ratesOfReruns(campaign, facts).map(({ value }) => value);
  return mayBeHeld ? undefined : Math.min(rate, ...rerunRates, ...steerings.map((one) => one.rate ?? never));
}

export const healthyWorkIsNotHeld: Check = {
  promise: 'Healthy work is not held up',
  *breaches(facts) {
    const { requests, controls, terms, silences, lives } = facts.evidence;
    const holds = generalHolds(
      facts,
      silences,
      requests.find((request) => troublesEveryone(request, facts)),
    );
    const stated = lives.map(({ quotaPerMinute = never }) => quotaPerMinute);
    const ceiling = ceilingOf(Math.min(...stated, ...controls.map(({ change }) => change.quotaPerMinute ?? never)));
    // For a worker to notice the work, to be given a share of the rate, and to hear the first 50 answers.
    const noticeMs = 8 * terms.renewMs + 2000 + terms.rampMs;
    const rates = new Map<unknown, number | undefined>();
    for (const [
      row,
      {
        allRequests: [first],
      },
    ] of facts.loneRows()) {
      if (first?.route !== 'old' || first.atMs - row.start.toMs <= noticeMs) continue;
      if (!rates.has(row.campaign)) rates.set(row.campaign, ownRate(facts, row));
      const rate = rates.get(row.campaign);
      const freeFromMs = Math.max(
        row.start.toMs,
        ...holdsOf(row, holds)
          .filter(({ fromMs }) => fromMs <= first.atMs)
          .map(({ toMs }) => toMs),
      );
      if (rate === undefined || first.atMs - freeFromMs <= noticeMs || isFlooded(first.target, facts)) continue;
      const ahead = requests.filter(({ atMs }) => atMs >= freeFromMs && atMs <= first.atMs);
      const own = ahead.filter(({ message }) => message === first.message);
      const fairMs = 1000 * (ahead.length / ceiling + own.length / rate);
      if (first.atMs - freeFromMs > noticeMs + 2 * fairMs)
        yield {
          detail: `${row.name} could go from @${freeFromMs}, and went at @${first.atMs} behind only ${ahead.length - 1} requests`,
          requests: ahead,
        };
    }
  },
};

/** An outage takes 90% of at least 20 answers. With fewer failures than this in all, there has been none. */
const failuresForOutage = 18;

/** Whether something of its own may hold the row in this time. */
function mayWait(
  { campaign, order, offsetMinutes, submission, priority }: Row,
  { fromMs, toMs }: Span,
  facts: Facts,
): boolean {
  const { evidence } = facts;
  // A message waits while another has the last of a person's allowance.
  if (evidence.capChanges.length > 0 && (campaign?.status ?? submission?.order)?.category) return true;
  if (!campaign) return false;
  const { status, launch } = campaign;
  const isHeldAt = (atMs: number) =>
    morningMs(order.night, offsetMinutes, atMs) !== undefined ||
    (keepsQuiet(campaign, facts) && priority === 'bulk' && isQuiet(atMs));
  const wasStopped =
    evidence.steerings.some((one) => one.action !== 'rate' && [status.id, status.corrects].includes(one.campaign)) ||
    evidence.launches.some(({ call }) => call.answer?.resumed && call.answer.id === status.id);
  // A rate of its own may be very low, or be with another worker for a few renewals.
  const isLimited =
    launch.order.spreadMs !== undefined || (launch.order.rate !== undefined && evidence.lives.length > 1);
  return wasStopped || isLimited || status.createdAtMs > fromMs || [fromMs - 1, toMs + 2000].some(isHeldAt);
}

/** A frozen process hears its answers when it wakes, and their waits begin then. */
function heardMs({ process, atMs, answeredAtMs }: Request, { evidence }: Facts): number {
  const inFlight = { fromMs: atMs, toMs: answeredAtMs + 10 };
  const own = evidence.silences.filter((one) => one.process === process && one.toMs < never && overlap(one, inFlight));
  return Math.max(answeredAtMs, ...own.map(({ toMs }) => toMs));
}

export const dueWorkIsSent: Check = {
  promise: 'Workers do not stand idle while a row is due',
  *breaches(facts) {
    const { idles, silences, requests, rollouts, restores, terms } = facts.evidence;
    // At the foot of a ramp, one worker's share may be a request in many seconds.
    if (rollouts.length + restores.length > 0 || terms.rampMs > 0) return;
    const failures = requests.filter((request) => ['unclear', 'overload'].includes(kindOf(request)));
    const stopsAll = (request: Request) =>
      request === failures[failuresForOutage - 1] ||
      (request.status === 404 && kindOf(request) === 'suspect') ||
      ['quota', 'denied'].includes(kindOf(request));
    // Time is skipped from the end of an idle spell, when there is nothing to lose by it.
    const faults = silences.filter(({ fromMs }) => !idles.some(({ toMs }) => toMs === fromMs));
    const holds = generalHolds(facts, faults, requests.find(stopsAll));
    for (const [row, { allRequests, target }] of facts.loneRows())
      for (const idle of idles) {
        const tried = allRequests.filter(({ atMs }) => atMs <= idle.toMs);
        const last = tried.at(-1);
        const endedLater = row.campaign && (row.reports[0]?.atMs ?? 0) > idle.toMs;
        if ((tried.length === allRequests.length && !endedLater) || (last && !isRetryable(last))) continue;
        // The last request may be for a campaign that a failover has lost, so an earlier one's wait can still hold.
        const waitEnds = tried.map((one, index) => heardMs(one, facts) + retryWait(one, index + 1).maxMs);
        const dueMs = last ? Math.max(...waitEnds) + dueRoundingMs : row.start.toMs;
        if (
          dueMs > idle.fromMs ||
          holdsOf(row, holds).some((hold) => overlap(hold, { ...idle, fromMs: idle.fromMs + 1 }))
        )
          continue;
        if (!mayWait(row, idle, facts) && !isFlooded(target, facts))
          yield {
            detail: `${row.name} was due by @${dueMs}, and waited from @${idle.fromMs} to @${idle.toMs}`,
            requests: allRequests,
          };
      }
  },
};
