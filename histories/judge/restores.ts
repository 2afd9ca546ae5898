// A failover may repeat what the store forgot. A backup that has been marked as restored may not do so unmarked.
import type { Check } from './facts.js';

export const restoresRepeatNothingUnmarked: Check = {
  promise: 'After a restore, what went out since the backup is marked, and is not sent again if it is at most once',
  *breaches(facts) {
    const { restores, forgotten } = facts.evidence;
    if (forgotten.length > restores.length) return;
    for (const { fromMs, toMs } of restores) {
      for (const [{ name, result, order, campaign, submission }, { allRequests: requests }] of facts.loneRows()) {
        const takenByMs = (campaign?.launch ?? submission)?.call.toMs ?? toMs;
        const wentOut = requests.some(
          (one) =>
            one.delivered && one.atMs >= fromMs && one.atMs <= toMs && !facts.doubts.mayBeOfForgottenCampaign(one),
        );
        if (!result || takenByMs >= fromMs || campaign?.corrects || !wentOut) continue;
        if (!result.maybeSent) yield { detail: `${name} went out after the backup, and is not marked`, requests };
        if (order.atMostOnce && requests.some(({ atMs }) => atMs > toMs))
          yield { detail: `${name} was sent again after the restore`, requests };
      }
    }
  },
};

export const returnedSinglesAreMarked: Check = {
  promise: 'A single send that a failover forgot is sent again only with a mark, and never if it is at most once',
  *breaches(facts) {
    const { restores, forgotten } = facts.evidence;
    const [span, another] = forgotten;
    if (!span || another || restores.length > 0) return;
    for (const { order, call } of facts.evidence.submissions) {
      if (!call.answer || order.origin || call.fromMs <= span.fromMs || call.toMs >= span.toMs) continue;
      const [delivery] = [...facts.deliveries].filter((one) => one.name === `${order.message} to ${order.target}`);
      const { name, rows = [], allRequests: requests = [] } = delivery ?? {};
      const result = facts.last.singles.get(call.answer.id);
      if (rows.length !== 1 || !result || requests.filter(({ delivered }) => delivered).length < 2) continue;
      if (order.atMostOnce || !result.maybeSent) yield { detail: `${name} arrived twice`, requests };
    }
  },
};
