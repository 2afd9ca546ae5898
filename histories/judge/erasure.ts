// Erasure, as docs/on-call.md gives it: their rows go, nothing more is sent for them, and nobody else's are touched.
import type { Erasure, Launch } from './evidence.js';
import type { Check, Facts, Row } from './facts.js';
import { isNameOf } from './lists.js';
import type { Recipient } from './orders.js';

/** Every row that any call has given the product. */
export function everyoneListed({ evidence }: Facts): Pick<Recipient, 'target' | 'userId'>[] {
  return [
    ...evidence.launches.flatMap(({ order: { to } }) => ('people' in to ? to.people : [])),
    ...evidence.savedAudiences.flatMap(({ people }) => people),
    ...evidence.submissions.map(({ order }) => order),
  ];
}

const reachOf = new WeakMap<Erasure, Set<string>>();

/** Whether an erasure that began by then can have covered this device, through any row that gave it to a person. */
export function mayBeErased(target: string, facts: Facts, byMs = Number.POSITIVE_INFINITY): boolean {
  return facts.evidence.erasures.some((erasure) => {
    if (erasure.call.fromMs > byMs || !facts.doubts.mayHaveTakenEffect(erasure.call)) return false;
    const theirs = () => everyoneListed(facts).filter((one) => erasure.names.some((name) => isNameOf(one, name)));
    const targets = reachOf.get(erasure) ?? new Set(theirs().map((one) => one.target));
    reachOf.set(erasure, targets);
    return target === '' || targets.has(target);
  });
}

/** By when the rows that this launch takes were given to the product. Rows that come later are new. */
function givenByMs({ order: { to }, call }: Launch, facts: Facts): number {
  const { launches, savedAudiences } = facts.evidence;
  if ('people' in to) return call.toMs;
  if ('campaign' in to) {
    const sources = launches.filter((one) => (one.call.answer?.id ?? to.campaign) === to.campaign);
    const earlier = sources.filter((one) => one.call.fromMs < call.fromMs);
    return Math.max(...(earlier.length > 0 ? earlier.map((one) => givenByMs(one, facts)) : [call.toMs]));
  }
  const versions = savedAudiences.filter((one) => one.name === to.saved && one.call.fromMs <= call.toMs);
  return Math.max(...versions.map((one) => one.call.toMs));
}

/** The first erasure that was completed, and named this row after it had been given. */
export function erasureOf(row: Row, facts: Facts): Erasure | undefined {
  const { campaign, submission, recipient } = row;
  // A single send that a failover loses is put back, as one that may not have been seen.
  if (!campaign && facts.evidence.forgotten.length > 0) return undefined;
  return facts.evidence.erasures.find(({ names, call }) => {
    const givenAtMs = campaign
      ? givenByMs(campaign.launch, facts)
      : Math.max(row.start.toMs, submission?.call.toMs ?? 0);
    return facts.doubts.tookEffect(call) && givenAtMs < call.fromMs && names.some((name) => isNameOf(recipient, name));
  });
}

export const theErasedGetNothing: Check = {
  promise: 'Nothing that was given before an erasure is sent after it',
  *breaches(facts) {
    if (facts.evidence.erasures.length === 0) return;
    for (const { name, rows, requests } of facts.deliveries) {
      const endMs = Math.max(...rows.map((row) => erasureOf(row, facts)?.call.toMs ?? Number.POSITIVE_INFINITY));
      const late = requests.find(({ atMs }) => atMs > endMs);
      if (rows.length > 0 && late) yield { detail: `${name} was sent at @${late.atMs}, after @${endMs}`, requests };
    }
  },
};

export const erasureIsExact: Check = {
  promise: "An erasure takes a person's rows, and nobody else's",
  *breaches(facts) {
    for (const { target, rows } of facts.deliveries) {
      for (const row of rows) {
        const { name, result, campaign, listed } = row;
        if (!result || !campaign || facts.evidence.deletions.some(({ status }) => status.id === campaign.status.id))
          continue;
        if (result.erased && !mayBeErased(target, facts)) yield { detail: `${name} was erased, and nobody asked` };
        const isInLastReading = facts.last.campaigns.some((one) => one.results === campaign.results);
        // A resend has only one of a shared device's rows, which may be the other owner's.
        const isSure = listed.length === 1 || 'people' in campaign.launch.order.to;
        if (!result.erased && isInLastReading && isSure && erasureOf(row, facts))
          yield { detail: `${name} is still there` };
      }
    }
  },
};

export const theErasedAreNotFound: Check = {
  promise: 'A lookup has no message that was erased',
  *breaches(facts) {
    for (const { who, call } of facts.evidence.erasures.length > 0 ? facts.evidence.lookups : []) {
      for (const { campaign, id, target } of call.answer?.messages ?? []) {
        const rows = [...facts.deliveries].flatMap((delivery) => (delivery.target === target ? delivery.rows : []));
        const row = rows.find((one) => (campaign ? one.campaign?.status.id === campaign : one.id === id));
        if (row?.listed.length === 1 && (erasureOf(row, facts)?.call.toMs ?? call.fromMs) < call.fromMs)
          yield { detail: `the lookup of ${who} at @${call.fromMs} has ${row.name}` };
      }
    }
  },
};
