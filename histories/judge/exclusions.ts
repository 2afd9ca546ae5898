// Whom a campaign leaves out: those on its exclusion list, and those whom the campaigns that it names have reached.
import type { Bounds } from './doubts.js';
import { mayBeErased } from './erasure.js';
import type { Call } from './evidence.js';
import type { Delivery, Facts, Row } from './facts.js';
import { isNameOf, isSkippedAtReading } from './lists.js';
import type { CampaignOrder, Recipient } from './orders.js';

const namesOf = (rows: Recipient[]) => rows.flatMap(({ target, userId }) => [target, userId ?? []].flat());

/** Whether its message had gone out, or was still to, while this call was made. */
function reach({ result, settledByMs, campaign }: Row, { requests }: Delivery, call: Call, facts: Facts): Bounds {
  if (!result || facts.evidence.forgotten.length > 0) return { surely: false, maybe: true };
  const hasIt = result.outcome === 'accepted' || result.maybeSent;
  const wasStillToGo =
    campaign?.status.state !== 'cancelled' && result.attempts > 0 && requests.every(({ atMs }) => atMs > call.toMs);
  const wasRead = !isSkippedAtReading(result);
  return { surely: hasIt || wasStillToGo, maybe: hasIt || (wasRead && settledByMs >= call.fromMs) };
}

/** Returns a test of a device's rows. A device that any of its rows excludes is excluded. */
export function exclusionsOf({ order, call }: { order: CampaignOrder; call: Call }, facts: Facts) {
  const { exclude, excludeCampaigns = [] } = order;
  const surely = [...(exclude?.names ?? [])];
  const maybe = [...surely];
  for (const delivery of excludeCampaigns.length > 0 ? facts.deliveries : [])
    for (const row of delivery.rows) {
      const { status, launch } = row.campaign ?? {};
      if (!status || launch?.order.dryRun || !excludeCampaigns.includes(status.id)) continue;
      const reached = reach(row, delivery, call, facts);
      if (reached.surely && !mayBeErased(delivery.target, facts, call.toMs)) surely.push(...namesOf([row.recipient]));
      if (reached.maybe) maybe.push(...namesOf(row.listed));
    }
  // The store may have forgotten such a campaign since.
  const anyMayBe = excludeCampaigns.length > 0 && facts.evidence.forgotten.length > 0;
  const isAmong = (names: string[], rows: Recipient[]) => rows.some((row) => names.some((name) => isNameOf(row, name)));
  return (rows: Recipient[]): Bounds => ({ surely: isAmong(surely, rows), maybe: anyMayBe || isAmong(maybe, rows) });
}
