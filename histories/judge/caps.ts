// Frequency caps, as docs/on-call.md gives them, counted person by person at FCM's ledger.
import { kindOf } from './answers.js';
import type { Change } from './doubts.js';
import { everyoneListed, mayBeErased } from './erasure.js';
import type { Request, Span } from './evidence.js';
import type { Check, Delivery, Facts, Row } from './facts.js';
import { installationOf } from './lists.js';
import type { Recipient } from './orders.js';
import { categoryOf } from './suppressions.js';

interface Cap {
  category: string | undefined;
  perMs: number;
  /** Of its `max`, which is absent while there is no such cap. */
  changes: Change<number | undefined>[];
}

/** A message that a person got, and the first request that delivered it. */
interface Arrival {
  category: string;
  request: Request;
  rows: Row[];
}

export function capsOf({ evidence }: Facts): Cap[] {
  const caps = new Map<string, Cap>();
  for (const { category, perMs, max, call } of evidence.capChanges) {
    const cap = caps.get(`${category} ${perMs}`) ?? { category, perMs, changes: [] };
    caps.set(`${category} ${perMs}`, cap);
    cap.changes.push({ value: max, call });
  }
  return [...caps.values()];
}

const covers = (cap: Cap, category: string | undefined) =>
  category !== undefined && (cap.category ?? category) === category;

const personOf = ({ userId, target }: Pick<Recipient, 'userId' | 'target'>) =>
  userId?.toLowerCase() ?? (target.startsWith('topic:') ? undefined : (installationOf(target) ?? target));

/** An erasure forgets what a person has had, and hides the rows of their devices from the judge. */
const mayBeForgotten = (person: string | undefined, facts: Facts) =>
  facts.evidence.erasures.length > 0 &&
  everyoneListed(facts).some((one) => personOf(one) === person && mayBeErased(one.target, facts));

/** Absent for a row that is neither capped nor counted. */
function cappedCategoryOf({ campaign, submission }: Row, facts: Facts): string | undefined {
  if (!campaign) return submission?.order.category;
  return campaign.corrects || campaign.launch.order.dryRun ? undefined : categoryOf(facts, campaign);
}

/** By person. Where FCM cannot tell whose row a request was, or of which category, the message is left out. */
function arrivalsOf(facts: Facts): Map<string, Arrival[]> {
  const groups = new Map<string, { person: string; deliveries: Delivery[] }>();
  for (const delivery of facts.deliveries) {
    for (const person of new Set(delivery.rows.flatMap(({ recipient }) => personOf(recipient) ?? []))) {
      const key = `${person} ${delivery.rows[0]?.campaign ? delivery.message : delivery.name}`;
      groups.set(key, { person, deliveries: [...(groups.get(key)?.deliveries ?? []), delivery] });
    }
  }
  const byPerson = new Map<string, Arrival[]>();
  for (const { person, deliveries } of groups.values()) {
    const delivered = deliveries
      .flatMap(({ allRequests }) => allRequests)
      .filter((one) => one.delivered && !one.dryRun);
    const [request] = delivered.sort((a, b) => a.atMs - b.atMs);
    if (!request || facts.doubts.mayBeForgotten(request)) continue;
    const rows = deliveries
      .flatMap((delivery) => delivery.rows)
      .filter(({ campaign }) => !campaign?.launch.order.dryRun && (request.version || !campaign?.corrects));
    const [category, another] = [...new Set(rows.map((row) => cappedCategoryOf(row, facts) ?? ''))];
    if (category && another === undefined && rows.every(({ recipient }) => personOf(recipient) === person))
      byPerson.set(person, [...(byPerson.get(person) ?? []), { category, request, rows }]);
  }
  return byPerson;
}

/** The most that the cap can have allowed in this time. Infinity if it may not have been there throughout. */
function maxDuring({ changes }: Cap, span: Span, { doubts }: Facts): number {
  return Math.max(...doubts.valuesDuring(undefined, changes, span).map((max) => max ?? Number.POSITIVE_INFINITY));
}

/** Every message counts, but for one from before the cap whose campaign was deleted. */
function surelyCounts({ request, rows }: Arrival, cap: Cap, atMs: number, facts: Facts): boolean {
  const { deletions, terms } = facts.evidence;
  if (Number.isFinite(maxDuring(cap, { fromMs: request.atMs - terms.storeTripMs, toMs: atMs }, facts))) return true;
  return !deletions.some(({ status }) => rows.some((row) => row.campaign?.status.id === status.id));
}

export const capsHold: Check = {
  promise: 'Nobody gets more messages than a cap allows',
  *breaches(facts) {
    const caps = capsOf(facts);
    for (const [person, all] of caps.length > 0 ? arrivalsOf(facts) : []) {
      for (const cap of mayBeForgotten(person, facts) ? [] : caps) {
        const arrivals = all.filter(({ category }) => covers(cap, category));
        for (const { request } of arrivals) {
          const { atMs } = request;
          const max = maxDuring(cap, { fromMs: atMs - facts.evidence.terms.storeTripMs, toMs: atMs }, facts);
          const counted = arrivals.filter(
            (one) =>
              one.request.atMs <= atMs &&
              one.request.atMs > atMs - cap.perMs + facts.evidence.terms.storeTripMs &&
              surelyCounts(one, cap, atMs, facts),
          );
          if (counted.length > max)
            yield {
              detail: `${person} had got ${counted.length} messages in ${cap.perMs} ms at @${atMs}, under a cap of ${max}`,
              requests: counted.map((one) => one.request),
            };
        }
      }
    }
  },
};

/** Whether enough other messages were or may have been sent to the row's person, under a cap that may have been set. */
export function mayHaveBeenCapped(row: Row, facts: Facts): boolean {
  const { leaseMs, timeoutMs, storeTripMs } = facts.evidence.terms;
  const person = personOf(row.recipient);
  const isUnknown = row.recipient.target === '' || mayBeForgotten(person, facts);
  /** By message, the categories of the others and the latest time from which each can count. */
  const others = new Map<unknown, { category: string | undefined; untilMs: number }>();
  /** One that has reached the person counts from the first of their devices. */
  const reachedByMs = new Map<unknown, number>();
  for (const { rows, allRequests } of facts.deliveries) {
    const wentOut = allRequests.some((request) => request.delivered || kindOf(request) === 'unclear');
    for (const other of rows) {
      const { campaign, result, start, settledByMs } = other;
      const message = campaign ?? other;
      if (message === (row.campaign ?? row) || personOf(other.recipient) !== person) continue;
      if (start.fromMs > row.settledByMs + storeTripMs) continue;
      // What a crashed worker was about to send counts from the last moment at which it could have gone.
      const isInDoubt = facts.doubts.anyLoss({ fromMs: start.fromMs, toMs: settledByMs });
      if (!wentOut && result && !result.maybeSent && !(isInDoubt && result.outcome === 'pending')) continue;
      const untilMs = settledByMs + storeTripMs + (isInDoubt ? 20_000 + leaseMs + 2 * timeoutMs : 0);
      const category = cappedCategoryOf(other, facts);
      others.set(message, { category, untilMs: Math.max(untilMs, others.get(message)?.untilMs ?? 0) });
      if (result?.outcome === 'accepted' && facts.evidence.forgotten.length === 0)
        reachedByMs.set(message, Math.min(untilMs, reachedByMs.get(message) ?? untilMs));
    }
  }
  const span = { fromMs: row.start.fromMs - leaseMs, toMs: row.settledByMs };
  return capsOf(facts).some((cap) => {
    const counted = [...others].filter(
      ([message, { category, untilMs }]) =>
        covers(cap, category) && (reachedByMs.get(message) ?? untilMs) >= row.start.fromMs - cap.perMs,
    );
    const maxes = facts.doubts.valuesDuring(undefined, cap.changes, span);
    const isSubject = person !== undefined && covers(cap, cappedCategoryOf(row, facts));
    return isSubject && maxes.some((max) => max !== undefined && (isUnknown || counted.length >= max));
  });
}
