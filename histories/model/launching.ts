// Plans and launches.
import { dayMs, minuteMs, offsetsMinutes } from '../judge/schedule.js';
import { holdIfLarge } from './approvals.js';
import { capsOver, isCapped } from './caps.js';
import { hasOptedOut } from './opt-outs.js';
import { type Reading, type ReadRow, read } from './reading.js';
import { repeatOf } from './reruns.js';
import { type Campaign, isPending, type Model, type Order, Refusal, type Row, Unsure } from './state.js';

const maxLateStartMs = 15 * minuteMs;

/** A local start has a date here. */
function startIn(offsetMinutes: number, { atMs = 0, atLocalMinute, atLocalDay = 0 }: Order, nowMs: number): number {
  if (atLocalMinute === undefined) return Math.max(nowMs, atMs);
  const localMs = atLocalDay * dayMs + (atLocalMinute - offsetMinutes) * minuteMs;
  if (localMs < nowMs) throw new Unsure();
  return localMs;
}

function checkNotPast(order: Order, { nowMs }: Model): void {
  const { atMs } = order;
  startIn(Math.max(...offsetsMinutes), order, nowMs);
  if (atMs === undefined) return;
  if (Math.abs(nowMs - atMs - maxLateStartMs) < minuteMs) throw new Unsure();
  if (nowMs - atMs > maxLateStartMs) throw new Refusal('invalid-input');
}

export function newRow(owner: Row['owner'], read: ReadRow, startsAtMs: number, deadlineMs: number): Row {
  return { ...read, owner, attempts: 0, maybeSent: false, startsAtMs, deadlineMs, dueAtMs: startsAtMs };
}

function start(model: Model, name: string, given: Order, reading: Reading): Campaign {
  const { rows, category, replaceKey, original, first } = reading;
  const order = { ...given, night: given.night ?? first?.order.night };
  if (order.night && order.expiresMs) throw new Unsure();
  const { nowMs, terms } = model;
  const recipients = rows.filter(isPending).length;
  const mostRecipients = recipients + rows.filter(({ mayBe }) => mayBe?.some(isPending)).length;
  const { approveAbove = Number.POSITIVE_INFINITY } = terms;
  if (recipients > approveAbove !== mostRecipients > approveAbove) throw new Unsure();
  checkNotPast(order, model);
  const startOf = ({ recipient }: ReadRow) => startIn(recipient.offsetMinutes, order, nowMs);
  const starts = recipients > 0 ? rows.filter(isPending).map(startOf) : [Math.max(nowMs, order.atMs ?? 0)];
  const startsAtMs = Math.min(...starts);
  const lifetimeMs = order.expiresMs ?? Number.POSITIVE_INFINITY;
  const campaign: Campaign = {
    ...{ kind: 'campaign', name, order, category, replaceKey, original, recipients, startsAtMs },
    number: model.campaigns.length + 1,
    place: original?.place ?? model.nextPlace(),
    state: 'running',
    versions: [order.version],
    rate: order.rate,
    askedRate: order.rate,
    createdAtMs: nowMs,
    takenUpAtMs: nowMs,
    deadlineMs: Math.max(...starts) + lifetimeMs,
    rows: [],
  };
  campaign.rows = rows.map((row) => newRow(campaign, row, startOf(row), startOf(row) + lifetimeMs));
  model.campaigns.push(campaign);
  if (mostRecipients > 0) holdIfLarge(model, campaign);
  return campaign;
}

export function launch(model: Model, name: string, order: Order) {
  const reading = read(model, order);
  const lacksValues = reading.rows.some(({ reason, wasLeftOut }) => reason === 'missing-value' && wasLeftOut);
  if (lacksValues && !order.skipMissing && !reading.first) throw new Refusal('invalid-input');
  const repeat = repeatOf(model, reading, order);
  if (!repeat) return { campaign: start(model, name, order, reading), resumed: false };
  const { earlier, action, difference } = repeat;
  if (action === 'resume') {
    Object.assign(earlier, { state: 'running', interrupted: undefined, takenUpAtMs: model.nowMs });
    if (order.rate !== undefined && order.rate !== earlier.askedRate)
      Object.assign(earlier, { rate: order.rate, askedRate: order.rate });
  }
  return { campaign: earlier, resumed: true, difference };
}

/** The parts of a plan that are sure. */
export function plan(model: Model, order: Order): object {
  const reading = read(model, order);
  const { rows, category, first } = reading;
  if (rows.some(({ mayBe }) => mayBe?.some((one) => !isPending(one)))) throw new Unsure();
  const total = rows.length;
  try {
    const repeat = repeatOf(model, reading, order);
    const toSend = repeat?.action === 'resume' ? repeat.earlier.rows.filter(isPending).length : 0;
    if (repeat) return { total, toSend, repeat: { campaign: repeat.earlier.id, action: repeat.action } };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    checkNotPast(order, model);
    return { total, toSend: 0, repeat: { action: 'refuse', reason: error.reason } };
  }
  checkNotPast(order, model);
  const sendable = rows.filter(isPending);
  if (first && sendable.some((row) => row.userIds.length > 1 && hasOptedOut(model, row, category))) throw new Unsure();
  const toSend = sendable.filter((row) => !hasOptedOut(model, row, category));
  const skipped: Record<string, { count: number }> = {};
  const reasons = [
    ...rows.flatMap(({ reason }) => reason ?? []),
    ...sendable.slice(toSend.length).map(() => 'suppressed'),
  ];
  for (const reason of reasons) skipped[reason] = { count: (skipped[reason]?.count ?? 0) + 1 };
  const startMs = Math.max(model.nowMs, order.atMs ?? 0);
  const verdicts = toSend.map(({ recipient }) => isCapped(model, recipient, { category }, startMs));
  const isEstimated = !order.dryRun && capsOver(model, category).length > 0;
  const capped = isEstimated ? verdicts.filter(({ surely }) => surely).length : undefined;
  // A shared device is in the estimate before its second row is read.
  const isSharedLeftOut = rows.some(
    (row) => row.userIds.length > 1 && (row.reason === 'excluded' || hasOptedOut(model, row, category)),
  );
  const isSure =
    (order.atMs ?? order.atLocalMinute ?? order.night) === undefined &&
    !isSharedLeftOut &&
    verdicts.every(({ surely, maybe }) => surely === maybe);
  const needsApproval = (!order.dryRun && sendable.length > (model.terms.approveAbove ?? sendable.length)) || undefined;
  return {
    ...{ total, toSend: toSend.length, skipped, repeat: undefined },
    ...(isSure && { capped }),
    ...(!rows.some(({ mayBe }) => mayBe) && { needsApproval }),
  };
}
