// Exact promises about the pace apply only for as long as nothing but FCM's answers can have disturbed it.
import type { Facts, Row } from './facts.js';

/** Until a process leaves or is silent, or FCM is out of reach. It is 0 if rows may wait for a reason of another kind. */
export function faultlessUntilMs({ evidence }: Facts): number {
  const { amendments, capChanges, erasures, suppressions, aborts, deletions, forgotten, terms, lives } = evidence;
  const others = [amendments, capChanges, erasures, suppressions, aborts, deletions, forgotten];
  if (others.some(({ length }) => length > 0) || terms.approveAbove !== undefined || terms.storeTripMs > 4) return 0;
  return Math.min(
    ...[...evidence.silences, ...evidence.unreachable].map(({ fromMs }) => fromMs),
    ...lives.map(({ takes, fromMs, working }) => (takes === 'everything' ? working.toMs : fromMs)),
  );
}

/** Nothing holds it but the limits on the rate. */
export function waitsOnlyForTheRate({ campaign, submission, order }: Row, { evidence }: Facts): boolean {
  if (!campaign) return !submission?.order.replaceKey && !submission?.offers && submission?.call.answer !== undefined;
  const { message, replaceKey, atLocalMinute } = campaign.launch.order;
  return (
    [order.night, order.tagged, replaceKey, atLocalMinute].every((one) => one === undefined) &&
    evidence.launches.filter((launch) => launch.order.message === message).length === 1 &&
    evidence.steerings.every((one) => one.campaign !== campaign.status.id || one.action === 'rate')
  );
}
