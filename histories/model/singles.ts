// "Single messages", in docs/library.md.
import type { SingleOrder } from '../judge/orders.js';
import { dayMs, minuteMs } from '../judge/schedule.js';
import { end } from './endings.js';
import { newRow } from './launching.js';
import { isKnownDead } from './reading.js';
import { isPending, type Model, Refusal, type Single, Unsure } from './state.js';

/** Its result and its key are removed at some time after a day. */
export const mayBeRemoved = ({ nowMs }: Model, { createdAtMs }: Single): boolean => nowMs - createdAtMs >= dayMs;

/** The single send that this one repeats, if there is one. */
export function firstWithKey(model: Model, order: SingleOrder): Single | undefined {
  const { key, dryRun, message, target } = order;
  const first = model.singles.find((one) => key !== undefined && !dryRun && one.order.key === key && !one.order.dryRun);
  if (first && mayBeRemoved(model, first)) throw new Unsure();
  if (first && (first.order.message !== message || first.order.target !== target)) throw new Refusal('conflict');
  return first;
}

export function submit(model: Model, name: string, order: SingleOrder): Single {
  const { nowMs } = model;
  const { target, userId, replaceKey, expiresMs = order.priority === 'urgent' ? 5 * minuteMs : dayMs } = order;
  const single: Single = {
    ...{ kind: 'single', name, order, replaceKey, rows: [] },
    category: order.category?.toLowerCase(),
    place: model.nextPlace(),
    createdAtMs: nowMs,
  };
  const recipient = { target, userId, offsetMinutes: 0, plan: 'pro' } as const;
  single.rows = [newRow(single, { recipient, number: 0, userIds: [], outcome: 'pending' }, nowMs, nowMs + expiresMs)];
  model.singles.push(single);
  return single;
}

/** One that has a key stays. A dry run has no use for its key. */
export function abort(model: Model, single: Single): void {
  const { order, rows } = single;
  // The manual does not say which of the two ends it.
  if (rows.some((row) => isPending(row) && isKnownDead(model, row.recipient.target))) throw new Unsure();
  single.aborted = true;
  for (const row of order.key === undefined || order.dryRun ? rows.filter(isPending) : [])
    end(model, row, { outcome: 'cancelled' });
}
