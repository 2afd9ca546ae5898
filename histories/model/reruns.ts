// "Running a command twice", in docs/cli.md.
import { hourMs } from '../judge/schedule.js';
import { hasHad, type Reading } from './reading.js';
import {
  type Campaign,
  hasEnded,
  isMember,
  isPending,
  type ListedRow,
  type Model,
  mayHaveArrived,
  type Order,
  Refusal,
  Unsure,
} from './state.js';

export interface Repeat {
  earlier: Campaign;
  action: 'resume' | 'leave';
  difference: { added: number; removed: number };
}

interface Overlap {
  earlier: Campaign;
  size: number;
  earlierSize: number;
  devices: number;
  /** Those of the devices whose values for the message are the same too. */
  rows: number;
}

const sameJobForMs = 12 * hourMs;
const maxTestDevices = 10;

const isCutShort = ({ state, interrupted }: Campaign) => state === 'running' || interrupted === true;

function overlapOf(earlier: Campaign, { rows }: Reading, { personal }: Order): Overlap {
  if ([...rows, ...earlier.rows].some(({ erased, mayBe }) => erased || mayBe?.some((one) => !isPending(one))))
    throw new Unsure();
  const [own, theirs] = [rows.filter(isMember), earlier.rows.filter(isMember)];
  const shared = (of: (row: ListedRow) => string) => own.filter((row) => theirs.some((other) => of(other) === of(row)));
  const devices = earlier.deleted
    ? Math.min(own.length, theirs.length)
    : shared(({ recipient }) => recipient.target).length;
  const alike = shared(({ recipient }) => `${recipient.target} ${recipient.nickname}`).length;
  const sizes = { size: own.length, earlierSize: theirs.length };
  return { earlier, ...sizes, devices, rows: personal && !earlier.deleted ? alike : devices };
}

/** Whether it gives its message within 12 hours of now, or would have but for a person. */
function isRecent(campaign: Campaign, { nowMs }: Model): boolean {
  const { state, rows, startsAtMs, order } = campaign;
  if ((order.atLocalMinute ?? order.night) !== undefined && nowMs - campaign.createdAtMs > 3 * hourMs)
    throw new Unsure();
  if (state === 'running') return true;
  if (state === 'finished' && !rows.some(mayHaveArrived)) return false;
  const isWithin = (times: (number | undefined)[]) =>
    [startsAtMs, ...times].some((atMs) => atMs !== undefined && nowMs - atMs < sameJobForMs);
  if (isWithin(rows.map(({ lastSentAtMs }) => lastSentAtMs))) return true;
  if (campaign.interrupted || isWithin(rows.map(({ endedAtMs }) => endedAtMs))) throw new Unsure();
  return false;
}

function withItsId(earlier: Campaign, reading: Reading, order: Order): Overlap {
  if (earlier.deleted) throw new Refusal('conflict', 'id-deleted');
  if (!hasHad(earlier, order)) throw new Refusal('conflict', 'other-message');
  const overlap = overlapOf(earlier, reading, order);
  if (overlap.devices * 2 < overlap.size) throw new Refusal('conflict', 'other-audience');
  if (overlap.rows * 2 < overlap.size) throw new Refusal('conflict', 'other-values');
  if (order.again && hasEnded(earlier)) throw new Refusal('conflict', 'id-used');
  return overlap;
}

function withNoId(model: Model, reading: Reading, order: Order): Overlap | undefined {
  const runs = model.campaigns.filter(
    (one) =>
      hasHad(one, order) &&
      !one.corrects &&
      !one.order.dryRun &&
      one.number > (reading.first?.number ?? 0) &&
      !order.excludeCampaigns?.includes(one.name) &&
      isRecent(one, model),
  );
  const clashes = runs.toReversed().flatMap((earlier) => {
    const overlap = overlapOf(earlier, reading, order);
    const hasBegun = earlier.rows.some((row) => row.attempts > 0 || row.inDoubt || !(isPending(row) || row.wasLeftOut));
    if (overlap.rows < overlap.devices && earlier.state === 'running' && hasBegun) throw new Unsure();
    const valuesMatter = earlier.state === 'finished' || earlier.state === 'running';
    const shared = valuesMatter ? overlap.rows : overlap.devices;
    const isSameList = shared > 0 && shared >= 0.9 * Math.max(overlap.size, overlap.earlierSize);
    return isSameList || shared > maxTestDevices ? { ...overlap, isSameList } : [];
  });
  const clash = clashes.find(({ isSameList }) => isSameList) ?? clashes[0];
  if (!clash) return undefined;
  const { earlier } = clash;
  if (earlier.deleted) throw new Refusal('conflict', 'rows-removed');
  // A program that was killed, and has been started again, may ask for its campaign again.
  const wasKilled = model.terms.workers === 1 && earlier.takenUpAtMs < model.startedAtMs;
  if (!clash.isSameList || !isCutShort(earlier) || (earlier.state === 'running' && !wasKilled))
    throw new Refusal('conflict', 'same-message');
  if (clash.rows * 2 < clash.size) throw new Refusal('conflict', 'other-values');
  return clash;
}

function asksForOtherOptions(earlier: Campaign, reading: Reading, order: Order, nowMs: number): boolean {
  const askedMs = Math.max(nowMs, order.atMs ?? 0);
  const isLocal = (order.atLocalMinute ?? earlier.order.atLocalMinute) !== undefined;
  if (isLocal && (order.atLocalMinute !== earlier.order.atLocalMinute || order.atMs)) throw new Unsure();
  const pairs = [
    [order.priority, earlier.order.priority ?? 'bulk'],
    [order.expiresMs, earlier.order.expiresMs],
    [order.atMostOnce, earlier.order.atMostOnce],
    [reading.category, earlier.category],
    [reading.replaceKey, earlier.replaceKey],
  ];
  return (
    (!isLocal && askedMs !== Math.max(nowMs, earlier.startsAtMs)) ||
    pairs.some(([asked, own]) => asked !== undefined && asked !== own)
  );
}

function leavesOutSomeonePending(earlier: Campaign, { rows }: Reading, { onlyPlan }: Order): boolean {
  const reasons = onlyPlan === earlier.order.onlyPlan ? ['excluded'] : ['excluded', 'filtered'];
  return earlier.rows.filter(isPending).some(({ recipient: { target } }) => {
    const own = rows.filter(({ recipient }) => recipient.target === target);
    if (own.some(({ reason }) => reason === 'known-dead') && own.length > 1) throw new Unsure();
    return own.some(({ reason = '' }) => reasons.includes(reason)) && !own.some(isPending);
  });
}

/** The earlier campaign that the command is, if it is one. */
export function repeatOf(model: Model, reading: Reading, order: Order): Repeat | undefined {
  if (order.dryRun) return undefined;
  const withId = model.campaigns.find(
    (one) => order.id !== undefined && one.order.id === order.id && !one.order.dryRun && !one.corrects,
  );
  const isGuarded = order.id === undefined && !order.again;
  const overlap = withId ? withItsId(withId, reading, order) : isGuarded && withNoId(model, reading, order);
  if (!overlap) return undefined;
  const { earlier, size, earlierSize, rows } = overlap;
  if (!hasEnded(earlier)) {
    if (asksForOtherOptions(earlier, reading, order, model.nowMs)) throw new Refusal('conflict', 'other-options');
    if (leavesOutSomeonePending(earlier, reading, order)) throw new Refusal('conflict', 'left-out');
  }
  const difference = { added: size - rows, removed: earlierSize - rows };
  return { earlier, action: isCutShort(earlier) ? 'resume' : 'leave', difference };
}
