// What becomes of each row as a campaign's audience is read: docs/campaigns.md and docs/audiences.md.
import { isInstallationId, isNameOf, passesFilter } from '../judge/lists.js';
import type { Recipient } from '../judge/orders.js';
import {
  type Campaign,
  isPending,
  type ListedRow,
  type Model,
  mayHaveArrived,
  named,
  type Order,
  Refusal,
  type Row,
  Unsure,
} from './state.js';

export type ReadRow = ListedRow & Pick<Row, 'userIds' | 'outcome' | 'reason' | 'mayBe' | 'wasLeftOut'>;

export interface Reading {
  rows: ReadRow[];
  category: string | undefined;
  replaceKey: string | undefined;
  /** The campaign whose rows are resent. */
  first?: Campaign;
  original?: Campaign;
}

export const numbered = (people: readonly Recipient[]): ListedRow[] =>
  people.map((recipient, index) => ({ recipient, number: index + 1 }));

export const hasHad = (campaign: Campaign, { message, version }: Order): boolean =>
  campaign.order.message === message && campaign.versions.includes(version);

export const isKnownDead = (model: Model, target: string): boolean =>
  model.dead.has(target) && !isInstallationId(target);

/** Whether any of these names is the row's device, or one of that device's users. */
export const isAmong = (names: readonly string[], { recipient, userIds }: Pick<Row, 'recipient' | 'userIds'>) =>
  names.some((name) => userIds.includes(name) || isNameOf(recipient, name));

function withUserIds(rows: readonly ListedRow[]): (ListedRow & Pick<Row, 'userIds'>)[] {
  return rows.map((row) => ({
    ...row,
    userIds: rows.flatMap(({ recipient }) =>
      recipient.target === row.recipient.target ? (recipient.userId ?? []) : [],
    ),
  }));
}

function resent(model: Model, order: Order, to: { campaign: string; outcomes: string[] }): Reading {
  const first = named(model, to.campaign);
  const isSameMessage = hasHad(first, order);
  if (isSameMessage && first.versions.at(-1) !== order.version && !order.again) throw new Refusal('conflict');
  const replaceKey = order.replaceKey ?? (isSameMessage ? first.replaceKey : undefined);
  const sharesTag = isSameMessage && replaceKey === (first.order.dryRun ? undefined : first.replaceKey);
  const replacesFirst = sharesTag && order.displayed && !order.atMostOnce && !first.order.atMostOnce;
  const isSafe = ({ outcome, maybeSent, erased }: Row) =>
    outcome === 'accepted' || !maybeSent || erased || order.includeMaybeSent || replacesFirst;
  const rows = first.rows
    .filter((row) => to.outcomes.includes(row.outcome) && isSafe(row))
    .map(({ recipient, number, erased, userIds, wasLeftOut, reason }): ReadRow => {
      const row = { recipient, number, erased, userIds, wasLeftOut };
      return wasLeftOut ? { ...row, outcome: 'skipped', reason } : { ...row, outcome: 'pending' };
    });
  const category = order.category?.toLowerCase() ?? first.category;
  return { rows, category, replaceKey, first, original: sharesTag ? (first.original ?? first) : undefined };
}

function listed(model: Model, order: Order): Reading {
  const { to, category, replaceKey } = order;
  if ('campaign' in to) return resent(model, order, to);
  const list = 'saved' in to ? model.saved.get(to.saved) : numbered(to.people);
  if (!list) throw new Refusal('not-found');
  const rows = withUserIds(list).map((row): ReadRow => ({ ...row, outcome: 'pending' }));
  return { rows, category: category?.toLowerCase(), replaceKey };
}

/** Everyone whom those campaigns have reached, may have reached or still will. */
function reachedBy(model: Model, names: readonly string[]): string[] {
  return names
    .map((name) => named(model, name))
    .flatMap(({ order, rows }) => (order.dryRun ? [] : rows))
    .filter((row) => !row.erased && (isPending(row) || mayHaveArrived(row)))
    .flatMap(({ recipient: { target, userId } }) => [target, userId ?? []].flat());
}

export function read(model: Model, order: Order): Reading {
  const reading = listed(model, order);
  const excluded = [...(order.exclude?.names ?? []), ...reachedBy(model, order.excludeCampaigns ?? [])];
  const hasUserIds = reading.rows.some((row) => isPending(row) && !row.erased && row.recipient.userId !== undefined);
  if (order.exclude?.by === 'user id' && !hasUserIds) throw new Unsure();
  const kept = new Set<string>();
  function reasonToSkip(row: ReadRow): string | undefined {
    const { recipient } = row;
    if (row.erased) return 'erased';
    if (!passesFilter(order, recipient)) return 'filtered';
    if (isAmong(excluded, row)) return 'excluded';
    if (order.personal && !recipient.nickname) return 'missing-value';
    if (kept.has(recipient.target)) return 'duplicate';
    kept.add(recipient.target);
    return isKnownDead(model, recipient.target) ? 'known-dead' : undefined;
  }
  for (const row of reading.rows.filter(isPending)) {
    const reason = reasonToSkip(row);
    if (!reason) continue;
    Object.assign(row, { outcome: 'skipped', reason, wasLeftOut: true });
    if (reason === 'excluded' && isKnownDead(model, row.recipient.target))
      row.mayBe = [{ outcome: 'skipped', reason: 'known-dead' }];
    // A saved audience may be sent to as it stands, and these rows are then skipped when their turn comes.
    if ('saved' in order.to && reason === 'known-dead') row.mayBe = [{ outcome: 'pending' }];
    if ('saved' in order.to && reason === 'erased') {
      const isFirst = reading.rows.find(({ recipient }) => recipient.target === row.recipient.target) === row;
      row.mayBe = [isFirst ? { outcome: 'pending' } : { outcome: 'skipped', reason: 'duplicate' }];
    }
  }
  return reading;
}
