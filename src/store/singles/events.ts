// Webhook events for single sends that end other than accepted. A caller that was told "queued" hears in no other way.
import type { SingleResult } from '../../contract/singles.js';
import type { Target } from '../../contract/states.js';
import type { BlockResults } from '../campaigns/results.js';
import type { WebhookEvent } from '../fleet/webhook-outbox.js';
import type { Address, Row } from '../rows/row.js';
import type { Scope } from '../scope.js';

/** The service makes the message's id from `address` when the event is delivered. */
export interface SingleEndEvent extends WebhookEvent {
  address: Address;
  data: Target & Pick<SingleResult, 'outcome' | 'reason' | 'detail' | 'attempts' | 'maybeSent'>;
}

/** `rows` are in step with `results`. */
export function singleEndEvents(scope: Scope, groups: readonly (BlockResults & { rows: Row[] })[]): SingleEndEvent[] {
  const events: SingleEndEvent[] = [];
  for (const { campaign, block, results, rows } of groups) {
    if (campaign !== scope.singles) continue;
    for (const [index, { slot, outcome, reason, detail, attempts, maybeSent = false }] of results.entries()) {
      if (outcome === 'accepted' || outcome === 'pending') continue;
      const row = rows[index];
      if (!row) throw new Error(`The result of single send ${block}-${slot} has no row`);
      events.push({
        type: `message.${outcome}`,
        atMs: scope.db.now(),
        address: { block, slot },
        data: { kind: row.kind, target: row.target, outcome, reason, detail, attempts, maybeSent },
      });
    }
  }
  return events;
}
