// A device gets a message twice only in the two ways that docs/delivery.md allows, and is then marked.
import { countsAgainstCampaign, isRetryable, kindOf, maySpendNoAttempt, minBackoffMs, retryWait } from './answers.js';
import type { Request } from './evidence.js';
import type { Check, Row } from './facts.js';
import { dayMs } from './schedule.js';

const isUnclear = (request: Request) => kindOf(request) === 'unclear';
const mayHaveBeenTaken = ({ result }: Row) => result?.outcome !== 'skipped' || result.maybeSent || result.attempts > 0;

export const duplicatesAreMarked: Check = {
  promise: 'What may have gone out unrecorded is marked maybeSent',
  *breaches({ deliveries }) {
    for (const { name, rows, requests, allRequests } of deliveries) {
      if (rows.some(({ result }) => !result || result.maybeSent)) continue;
      const accepted = rows.filter(({ result }) => result?.outcome === 'accepted').length;
      const arrivals = requests.filter(({ delivered }) => delivered).length;
      if (arrivals > accepted)
        yield {
          detail: `${name} arrived ${arrivals} times, for ${accepted} accepted and none marked`,
          requests: allRequests,
        };
      else if (requests.some(isUnclear))
        yield { detail: `${name} had no clear answer, and is not marked`, requests: allRequests };
    }
  },
};

export const marksHaveCauses: Check = {
  promise: 'Only an unclear answer or a lost lease marks a row',
  *breaches({ deliveries, doubts }) {
    for (const { rows, allRequests } of deliveries)
      for (const { name, result, start, settledByMs, submission } of rows)
        if (
          result?.maybeSent &&
          !allRequests.some(isUnclear) &&
          // A single send is stored with its intent, which looks like a predecessor's if the store's answer was lost.
          ![submission?.call, ...(submission?.offers ?? [])].some((call) => call?.error === 'store-failed') &&
          !doubts.anyLoss({ fromMs: start.fromMs, toMs: settledByMs })
        )
          yield { detail: `${name} is marked maybeSent`, requests: allRequests };
  },
};

export const finalAnswersAreFinal: Check = {
  promise: 'Nothing is sent again after a final answer',
  *breaches({ deliveries, doubts }) {
    for (const { name, rows, requests, allRequests } of deliveries) {
      // A campaign that halts or stops puts back the rows whose refusals may be its own fault.
      const mayBePutBack = (request: Request) =>
        countsAgainstCampaign(request) && (rows.some(({ campaign }) => campaign) || request.status === 404);
      const isFinal = (request: Request) =>
        !isRetryable(request) && !request.unprocessed && kindOf(request) !== 'denied' && !mayBePutBack(request);
      let open = rows.filter(mayHaveBeenTaken).length;
      // A row whose requests spent no attempt may be skipped afterwards, and then shows none.
      const skippedLater = rows.some(({ result }) =>
        ['suppressed', 'capped', 'known-dead'].includes(result?.reason ?? ''),
      );
      for (const request of requests) {
        if (open === 0 && !(skippedLater && maySpendNoAttempt(request)))
          yield { detail: `${name} was sent at @${request.atMs}, with no row waiting for it`, requests: allRequests };
        if (isFinal(request) && !doubts.mayBeUnrecorded(request)) open--;
      }
    }
  },
};

export const atMostOnce: Check = {
  promise: 'At most once is at most once',
  *breaches({ deliveries }) {
    for (const { name, rows, requests } of deliveries) {
      const risky = requests.filter((request) => request.delivered || isUnclear(request)).length;
      if (risky > rows.length && rows.every(({ order }) => order.atMostOnce))
        yield { detail: `${name} may have gone out ${risky} times`, requests };
    }
  },
};

export const retriesWait: Check = {
  promise: 'A retry waits for its backoff and for Retry-After',
  *breaches(facts) {
    const { storeTripMs } = facts.evidence.terms;
    for (const [{ name }, { requests }] of facts.loneRows()) {
      let failures = 0;
      for (const [index, request] of requests.entries()) {
        const next = requests[index + 1];
        if (!next || !(isRetryable(request) || request.status === 200)) continue;
        const unrecorded = facts.doubts.mayBeUnrecorded(request);
        const dueMs = unrecorded
          ? request.atMs + minBackoffMs
          : request.answeredAtMs + retryWait(request, ++failures).minMs;
        if (next.atMs < Math.floor(dueMs) - storeTripMs)
          yield { detail: `${name} was sent again at @${next.atMs}, before @${dueMs}`, requests };
      }
    }
  },
};

export const keysHold: Check = {
  promise: 'For a day, a key stands for one message',
  *breaches({ evidence: { submissions }, doubts }) {
    const keyed = submissions.filter(({ order, call }) => order.key !== undefined && doubts.tookEffect(call));
    for (const [index, { order, call }] of keyed.entries()) {
      const earlier = keyed
        .slice(0, index)
        .findLast((other) => other.order.key === order.key && !other.call.answer?.repeat);
      if (earlier && call.toMs - earlier.call.fromMs < dayMs && earlier.call.answer?.id !== call.answer?.id)
        yield { detail: `the key "${order.key}" gave both ${earlier.call.answer?.id} and ${call.answer?.id}` };
    }
  },
};

export const offersHold: Check = {
  promise: "A thin client's number stands for one message",
  *breaches({ evidence, doubts }) {
    for (const { order, call, offers = [] } of evidence.submissions) {
      const receipts = offers.filter((offer) => doubts.tookEffect(offer) && offer.toMs - call.fromMs < dayMs);
      const ids = new Set(receipts.flatMap(({ answer }) => (answer?.repeat ? [] : answer?.id)));
      const name = `${order.message} to ${order.target}`;
      if (ids.size > 1) yield { detail: `${name} was given the ids ${[...ids].join(' and ')}` };
      if (order.key === undefined && receipts.some(({ answer }) => answer?.repeat))
        yield { detail: `${name} has no key, and was called a repeat` };
      if (ids.size > 0 && !doubts.mayHaveTakenEffect(call))
        yield { detail: `${name} was taken, and then refused with ${call.error}` };
    }
  },
};

export const retriesKeepTheirRoute: Check = {
  promise: 'A row that has been tried keeps its route',
  *breaches(facts) {
    const { rollouts, forgotten } = facts.evidence;
    if (rollouts.length === 0 || rollouts.some(({ region }) => region) || forgotten.length > 0) return;
    const goneFromMs = Math.min(
      ...rollouts.filter(({ command }) => command === 'abort').map(({ call }) => call.fromMs),
    );
    for (const [{ name }, { requests }] of facts.loneRows()) {
      const tried = requests.find((request) => isUnclear(request) || request.delivered);
      const strayed =
        tried && requests.find(({ atMs, route }) => atMs > tried.atMs && atMs < goneFromMs && route !== tried.route);
      if (strayed) yield { detail: `${name} was sent on both routes`, requests };
    }
  },
};
