// "The newest message wins", in docs/campaigns.md.
import type { Bounds } from '../judge/doubts.js';
import { morningMs } from '../judge/schedule.js';
import { isUpToDate } from './amending.js';
import { type Campaign, isMember, type Model, mayHaveArrived, type Row } from './state.js';

const rowsAt = ({ rows }: Row['owner'], { recipient }: Row) =>
  rows.filter((other) => other.recipient.target === recipient.target && isMember(other));

/** The rows with which a message has started for the row's device. A correction starts when and where its campaign does. */
function startedAt(newer: Row['owner'], row: Row, nowMs: number): Row[] {
  if (newer.kind === 'single') return rowsAt(newer, row);
  if (newer.deleted || newer.neverApproved) return [];
  return rowsAt(newer.corrects ?? newer, row).filter(
    // A dead token's row is in no zone.
    (one) => (one.wasLeftOut ? (newer.corrects ?? newer) : one).startsAtMs <= (newer.cancelledAtMs ?? nowMs),
  );
}

/** A scheduled start that falls in a zone's night is put off until its morning. */
function mayAwaitMorning({ owner, recipient, startsAtMs, wasLeftOut }: Row, nowMs: number): boolean {
  if (owner.kind === 'single' || (owner.order.atMs ?? owner.order.atLocalMinute) === undefined) return false;
  const { night } = owner.order;
  if (wasLeftOut) return night !== undefined;
  return (morningMs(night, recipient.offsetMinutes, startsAtMs) ?? 0) > (owner.cancelledAtMs ?? nowMs);
}

function byKey(model: Model, row: Row): Bounds {
  const { replaceKey, place } = row.owner;
  const withKey = [...model.campaigns, ...model.singles].filter(
    (one) => replaceKey !== undefined && one.replaceKey === replaceKey && !one.order.dryRun,
  );
  const rows = withKey.flatMap((one) => (one.place > place ? startedAt(one, row, model.nowMs) : []));
  // What a campaign knew of later single sends goes with it.
  const mayBeForgotten = ({ owner }: Row) =>
    owner.kind === 'single' &&
    withKey.some((one) => one.kind === 'campaign' && one.deleted && one.createdAtMs <= owner.createdAtMs);
  const isSure = (one: Row) => !one.erased && !mayBeForgotten(one) && !mayAwaitMorning(one, model.nowMs);
  return { surely: rows.some(isSure), maybe: rows.length > 0 };
}

function isLater(one: Campaign, other: Campaign): boolean {
  const [first, second] = [other.original ?? other, one.original ?? one];
  return (second.startsAtMs - first.startsAtMs || second.place - first.place) > 0;
}

/** The manual does not say where it stands if its original was a dry run, or has been deleted. */
const hasNoPlace = ({ original }: Campaign) => original?.deleted || original?.order.dryRun;

function byTags(model: Model, row: Row): Bounds {
  const { owner } = row;
  if (owner.kind !== 'campaign') return { surely: false, maybe: false };
  const newer = model.campaigns.filter(
    (one) => owner.order.tagged && one.order.tagged && !one.order.dryRun && (isLater(one, owner) || hasNoPlace(one)),
  );
  if ([owner, ...newer].some(hasNoPlace)) return { surely: false, maybe: true };
  const rows = newer.flatMap((one) => (one.deleted ? [] : rowsAt(one, row))).filter(mayHaveArrived);
  return { surely: rows.some((one) => !one.erased && !one.inDoubt), maybe: rows.length > 0 };
}

export function isSuperseded(model: Model, row: Row): Bounds {
  if (row.owner.order.dryRun) return { surely: false, maybe: false };
  const upToDate = isUpToDate(model, row);
  const all = [byKey(model, row), byTags(model, row), { surely: upToDate, maybe: upToDate }];
  return { surely: all.some(({ surely }) => surely), maybe: all.some(({ maybe }) => maybe) };
}

/** Stands for the tag of a message. A data message has none. */
export function tagNameOf(owner: Row['owner']): string | undefined {
  const { order, replaceKey } = owner;
  if (!order.displayed) return undefined;
  if ('tagged' in order && order.tagged) return 'its own';
  if (replaceKey !== undefined && !order.dryRun) return `key ${replaceKey}`;
  return (owner.kind === 'campaign' ? (owner.original ?? owner) : owner).name;
}
