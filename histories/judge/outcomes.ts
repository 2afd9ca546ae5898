// Each outcome has the cause that docs/delivery.md gives for it.

import {
  isRetryable,
  kindOf,
  maySpendNoAttempt,
  refusesForGood,
  retryWait,
  retryWindowMs,
  saysDead,
} from './answers.js';
import { mayHaveBeenCapped } from './caps.js';
import { mayBeListedDead } from './dead.js';
import { mayBeErased } from './erasure.js';
import type { Request, Steering } from './evidence.js';
import { exclusionsOf } from './exclusions.js';
import type { Check, Delivery, Facts, Row } from './facts.js';
import { haltedTheProject, was404OfTheProject } from './halts.js';
import { isInstallationId, passesFilter } from './lists.js';
import type { Outcome } from './orders.js';
import type { Result } from './readings.js';
import { mayBeSuperseded } from './replacing.js';
import { ownLifetimeMs } from './retries.js';
import { hasMissed, morningMs } from './schedule.js';
import { mayHaveBeenSuppressed } from './suppressions.js';
import { lifetimeMs } from './timing.js';

type HasCause = (row: Row, result: Result, delivery: Delivery, facts: Facts) => boolean;

/** The latest time that the row can have been waiting for when it was settled: a retry, or the morning. */
function waitedForMs(row: Row, { allRequests }: Delivery, { evidence }: Facts): number {
  // What a rollout's new route refuses is tried again on the old one.
  const failures = allRequests.filter((one) => isRetryable(one) || (one.route === 'new' && one.status !== 200));
  const retryMs = failures.map((request) => request.answeredAtMs + retryWait(request, allRequests.length).maxMs);
  // Due times are rounded up to a fraction of a second, and a night is kept from a second before it begins.
  const dueMs = Math.max(row.settledByMs, ...retryMs) + 1000 + evidence.terms.storeTripMs;
  const mornings = [row.settledByMs + 1000, dueMs, row.start.fromMs].map(
    (atMs) => morningMs(row.order.night, row.offsetMinutes, atMs) ?? 0,
  );
  return Math.max(dueMs, ...mornings);
}

const causes: Record<Outcome, HasCause> = {
  accepted: (_, { messageId }, { allRequests }) =>
    messageId !== undefined && allRequests.some(({ status, body }) => status === 200 && body.includes(`${messageId}"`)),
  dead: (_, { reason = '?' }, { allRequests }) => allRequests.some((one) => saysDead(one) && one.body.includes(reason)),
  failed(row, _, delivery, facts) {
    const first = delivery.allRequests.find(isRetryable);
    const outOfRetries =
      first !== undefined &&
      waitedForMs({ ...row, order: { ...row.order, night: undefined } }, delivery, facts) >= first.atMs + retryWindowMs;
    const { requests, acceptedProbesAtMs } = facts.evidence;
    // A 401 or 403 is one message's own only if FCM has taken something else since.
    const isSince = (fromMs: number, atMs: number) => atMs >= fromMs && atMs <= row.settledByMs;
    const isOwn = (one: Request) =>
      kindOf(one) !== 'denied' ||
      acceptedProbesAtMs.some((atMs) => isSince(one.atMs, atMs)) ||
      requests.some((other) => kindOf(other) !== 'denied' && isSince(one.atMs, other.atMs));
    return outOfRetries || delivery.allRequests.some((one) => refusesForGood(one) && isOwn(one));
  },
  expired(row, _, delivery, facts) {
    const { launch } = row.campaign ?? {};
    if (launch && hasMissed(launch.order, row.offsetMinutes, launch.call.toMs)) return true;
    const triedAtMs = delivery.allRequests[0]?.atMs ?? Number.POSITIVE_INFINITY;
    const deadlineMs = Math.min(row.start.fromMs + lifetimeMs(row), triedAtMs + ownLifetimeMs(row));
    return waitedForMs(row, delivery, facts) >= deadlineMs;
  },
  unknown: ({ order }, { maybeSent }) => order.atMostOnce === true && maybeSent,
  skipped(row, { reason }, { target, rows }, facts) {
    const { campaign } = row;
    const { evidence } = facts;
    if (reason === 'suppressed') return mayHaveBeenSuppressed(row, facts);
    if (reason === 'capped') return mayHaveBeenCapped(row, facts);
    if (reason === 'known-dead') {
      const fromMs = (campaign?.launch ?? row.submission)?.call.fromMs ?? 0;
      return !isInstallationId(target) && mayBeListedDead(target, fromMs - evidence.terms.leaseMs, facts);
    }
    if (reason === 'duplicate')
      return rows.some((other) => other.campaign === campaign && other.result?.reason !== reason);
    if (!campaign) return false;
    const { order } = campaign.launch;
    if (reason === 'excluded') return exclusionsOf(campaign.launch, facts)(row.listed).maybe;
    return reason === 'filtered' && row.listed.some((one) => !passesFilter(order, one));
  },
  cancelled(row, { reason }, delivery, facts) {
    if (reason === 'superseded') return mayBeSuperseded(row, delivery, facts);
    const { campaign, submission } = row;
    const { steerings, aborts } = facts.evidence;
    const covers = (one: Steering) =>
      one.campaign === campaign?.status.id || (one.campaign === campaign?.status.corrects && !one.keepCorrections);
    if (!submission) return steerings.some((one) => one.action === 'cancel' && covers(one));
    const { message, target, key } = submission.order;
    const aborted = aborts.some(({ submission: { order } }) => order.message === message && order.target === target);
    return aborted && key === undefined;
  },
};

const wasErased: HasCause = ({ settledByMs }, { outcome }, { target }, facts) =>
  (outcome === 'cancelled' || outcome === 'skipped') && mayBeErased(target, facts, settledByMs);

export const outcomesHaveCauses: Check[] = Object.entries(causes).map(([outcome, hasCause]) => ({
  promise: `A row is ${outcome} only for the documented cause`,
  *breaches(facts) {
    for (const delivery of facts.deliveries)
      for (const row of delivery.rows)
        if (
          row.result?.outcome === outcome &&
          !(row.result.reason === 'erased' ? wasErased : hasCause)(row, row.result, delivery, facts)
        )
          yield {
            detail: `${row.name} was ${outcome} (${row.result.reason}) by @${row.settledByMs}`,
            requests: delivery.allRequests,
          };
  },
}));

export const answersAreRecorded: Check = {
  promise: 'A row that FCM accepted, called unregistered, or left in doubt at most once, ends so',
  *breaches(facts) {
    for (const [{ name, result, order }, { requests, allRequests }] of facts.loneRows()) {
      const outcomes = { accepted: 'accepted', unregistered: 'dead', unclear: order.atMostOnce && 'unknown' };
      const outcomeOf = (request: Request) => outcomes[kindOf(request) as keyof typeof outcomes];
      const answered = requests.find((request) => outcomeOf(request) && !facts.doubts.mayBeUnrecorded(request));
      if (answered && result && result.outcome !== outcomeOf(answered))
        yield { detail: `${name} is ${result.outcome}`, requests: allRequests };
    }
  },
};

export const attemptsAreCounted: Check = {
  promise: 'Attempts are the requests made',
  *breaches(facts) {
    for (const [{ name, result, campaign, settledByMs }, { requests, allRequests }] of facts.loneRows()) {
      const halts = facts.evidence.rests.filter(({ campaigns }) =>
        campaigns.some(({ id, state }) => id === campaign?.status.id && state === 'halted'),
      );
      // A halt records the refusals that led to it, though those still in flight follow later.
      const decidedByMs = ({ answeredAtMs }: Request) =>
        halts.find(({ atMs }) => atMs > answeredAtMs + 2 * facts.evidence.terms.renewMs)?.atMs ?? settledByMs;
      const max = allRequests.filter(
        (request, index) =>
          !request.unprocessed &&
          !haltedTheProject(request, facts) &&
          (campaign || !was404OfTheProject(request, allRequests[index + 1], facts)),
      ).length;
      const min = requests.filter(
        (request) => !maySpendNoAttempt(request) && !facts.doubts.mayBeUnrecorded(request, decidedByMs(request)),
      ).length;
      if (result && (result.attempts < min || result.attempts > max))
        yield { detail: `${name} shows ${result.attempts} attempts`, requests: allRequests };
    }
  },
};
