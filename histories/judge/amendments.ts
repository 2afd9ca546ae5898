// An amendment reaches everyone that docs/on-call.md says it does, and nobody twice.
import { mayBeErased } from './erasure.js';
import type { Amendment, Request } from './evidence.js';
import type { Campaign, Check, Delivery, Facts, Row } from './facts.js';

const familyOf = (campaign: Campaign) => (campaign.corrects ?? campaign).status.id;

/** A conflict can come after the message has changed, when only the correction is refused. */
const callOf = ({ call }: Amendment) => (call.error === 'barred' ? { ...call, error: undefined } : call);

export function hasOldVersion({ campaign }: Row, request: Request, { evidence, doubts }: Facts): boolean {
  const changes = evidence.amendments
    .filter((amendment) => campaign && amendment.campaign === familyOf(campaign))
    .map((amendment) => ({ value: amendment.version as string | undefined, call: callOf(amendment) }));
  return !doubts.possibleValues(undefined, changes, request).includes(request.version);
}

/** The deliveries whose rows are all of one amended campaign and its corrections, with that campaign's amendments. */
function* amendedDeliveries({ deliveries, evidence }: Facts): Generator<[Delivery, Amendment[]]> {
  // What was sent may have been forgotten, and so be sent again or left uncorrected.
  if (evidence.forgotten.length > 0) return;
  for (const delivery of deliveries) {
    const [family, another] = new Set(delivery.rows.map(({ campaign }) => campaign && familyOf(campaign)));
    const amendments = evidence.amendments.filter(({ campaign }) => campaign === family);
    if (another === undefined && amendments.length > 0) yield [delivery, amendments];
  }
}

export const nobodyGetsAVersionTwice: Check = {
  promise: 'A correction goes only to those who had another version',
  *breaches(facts) {
    for (const [{ name, rows, requests }] of amendedDeliveries(facts)) {
      if (rows.some(({ result }) => !result || result.maybeSent)) continue;
      const arrivals = requests.filter(({ delivered }) => delivered);
      if (arrivals.some(({ version }, index) => index > 0 && version === arrivals[index - 1]?.version))
        yield { detail: `${name} arrived twice with one version`, requests };
      if (arrivals.length === 0 && rows.some(({ campaign }) => campaign?.corrects))
        yield { detail: `${name} never arrived, and is in a correction`, requests };
    }
  },
};

/** Whether the row was to bring the amendment's version, and ended for a cause of its own. */
function wasOnItsWay(
  { campaign, result, settledByMs }: Row,
  { call }: Amendment,
  { evidence, doubts }: Facts,
): boolean {
  if (!campaign || !result) return true;
  if (campaign.corrects && campaign.status.createdAtMs >= call.fromMs - evidence.terms.storeTripMs) return true;
  if (result.outcome === 'accepted') return false;
  if (result.outcome !== 'unknown' && result.outcome !== 'cancelled') return true;
  // A worker that had the new version may have died with the row in doubt.
  const sinceFirst = {
    fromMs: Math.min(...evidence.amendments.map((one) => one.call.fromMs)),
    toMs: settledByMs,
  };
  if (result.maybeSent && settledByMs >= sinceFirst.fromMs && doubts.anyLoss(sinceFirst)) return true;
  const cancelledBefore = evidence.steerings.some(
    (one) =>
      one.campaign === campaign.status.id && one.call.answer?.state === 'cancelled' && one.call.toMs < call.fromMs,
  );
  return result.outcome === 'cancelled' && !cancelledBefore;
}

export const everyoneIsCorrected: Check = {
  promise: 'With replaceSent, whoever got an old version is sent the new one',
  *breaches(facts) {
    for (const [{ name, target, rows, requests }, amendments] of amendedDeliveries(facts)) {
      if (mayBeErased(target, facts)) continue;
      const last = amendments.at(-1) as Amendment;
      const stands = amendments.every(({ version, call }) => version === last.version || call.toMs < last.call.fromMs);
      if (!last.replaceSent || !last.call.answer || !stands) continue;
      if (!requests.some(({ delivered }) => delivered) || requests.some(({ version }) => version === last.version))
        continue;
      if (!rows.some((row) => wasOnItsWay(row, last, facts)))
        yield { detail: `${name} never got ${last.version}`, requests };
    }
  },
};
