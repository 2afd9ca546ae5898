// What the product is to say of the model's state. A property that is absent here is not compared.
import { installationOf, isNameOf, isUserIdOf } from '../judge/lists.js';
import { personOf, usesUnder } from './caps.js';
import { isAmong } from './reading.js';
import { mayBeRemoved } from './singles.js';
import {
  type Campaign,
  hasEnded,
  isPending,
  type ListedRow,
  type Model,
  mayHaveArrived,
  type Row,
  type Single,
  Unsure,
} from './state.js';

const outcomes = ['accepted', 'dead', 'failed', 'expired', 'unknown', 'skipped', 'cancelled', 'pending'];

export function statusOf(campaign: Campaign): object {
  const { id, state, interrupted, order, category, replaceKey, rate, corrects, recipients, rows } = campaign;
  const countOf = (test: (row: Row) => boolean) => rows.filter(test).length;
  const reasons = rows.flatMap(({ outcome, reason }) => (outcome === 'skipped' && reason ? reason : []));
  return {
    ...{ id, state, interrupted, category, replaceKey, rate, recipients },
    ...Object.fromEntries(outcomes.map((outcome) => [outcome, countOf((row) => row.outcome === outcome)])),
    total: rows.length,
    maybeSent: countOf((row) => row.maybeSent && !isPending(row)),
    skippedBy: Object.fromEntries(reasons.map((reason) => [reason, reasons.filter((one) => one === reason).length])),
    priority: order.priority ?? 'bulk',
    dryRun: order.dryRun === true,
    corrects: corrects?.id,
  };
}

export function deliveryOf({ outcome, reason, attempts, maybeSent, inDoubt }: Row): object {
  return { outcome, attempts, ...(reason && { reason }), ...(!inDoubt && { maybeSent }) };
}

export function resultOf(row: Row): object {
  const { recipient, erased, inDoubt, number } = row;
  return {
    row: number,
    ...deliveryOf(row),
    target: erased ? '' : recipient.target,
    userId: erased ? undefined : recipient.userId,
    ...(!inDoubt && { version: mayHaveArrived(row) ? row.version : undefined }),
  };
}

/** A token does not find the rows that have only its installation ID. */
export const isFoundBy = (who: string, { recipient, erased }: ListedRow): boolean =>
  !erased && (who === recipient.target || who === installationOf(recipient.target) || isUserIdOf(recipient, who));

function foundOf(row: Row): object {
  const { owner, recipient, wasLeftOut, inDoubt } = row;
  const found = { ...deliveryOf(row), target: recipient.target, userId: recipient.userId ?? null };
  if (owner.kind === 'single') return { ...found, campaign: null, id: owner.id, category: owner.category };
  const version = mayHaveArrived(row) && !isPending(row) ? owner.versions[row.version ?? 0] : owner.versions.at(-1);
  return {
    ...{ ...found, campaign: owner.id, category: owner.category, corrects: owner.corrects?.id, row: row.number },
    ...(!wasLeftOut && !inDoubt && recipient.nickname && { message: { data: { name: owner.order.message, version } } }),
  };
}

/** `sinceMs` must not be near any message's time. */
export function lookupOf(model: Model, who: string, sinceMs = 0) {
  const theirs = model.rows.filter(
    (row) => isFoundBy(who, row) || (row.owner.kind === 'single' && row.owner.order.key === who),
  );
  const isUnclear = ({ owner, erased, lastSentAtMs, outcome }: Row) =>
    erased ||
    (owner.kind === 'single' && (mayBeRemoved(model, owner) || (owner.order.dryRun && owner.order.key === who))) ||
    (owner.createdAtMs < sinceMs && lastSentAtMs === undefined && outcome !== 'pending');
  if (theirs.some(isUnclear)) throw new Unsure();
  const rows = theirs.filter((row) => isPending(row) || (row.lastSentAtMs ?? row.owner.createdAtMs) >= sinceMs);
  const savedRows = [...model.saved].flatMap(([audience, list]) =>
    list.filter((row) => isFoundBy(who, row)).map(({ recipient, number }) => ({ audience, recipient, row: number })),
  );
  const found = [...rows, ...savedRows].map(({ recipient }) => recipient);
  const dead = [...model.dead]
    .map(([target, { userId }]) => ({ target, userId, offsetMinutes: 0, plan: 'pro' as const }))
    .filter((one) => isNameOf(one, who) || found.some(({ target }) => target === one.target));
  const asked = { target: who, offsetMinutes: 0, plan: 'pro' as const };
  const optOuts = model.optOuts.filter((one) =>
    [asked, ...found, ...dead].some((recipient) => isAmong([one.who], { recipient, userIds: [] })),
  );
  const people = new Set([who, personOf({ target: who }), ...rows.map(({ recipient }) => personOf(recipient))]);
  const used = [...people].flatMap((person) =>
    model.caps.map((cap) => ({ cap, uses: usesUnder(model, cap, person, model.nowMs) })),
  );
  const isCountSure =
    !model.rows.some(({ inDoubt }) => inDoubt) &&
    used.every(({ uses }) => uses.every(({ mayBeForgotten, isVague }) => !mayBeForgotten && !isVague));
  const allowances = used
    .filter(({ uses }) => uses.length > 0)
    .map(({ cap: { category = null, perMs }, uses }) => ({
      cap: { category, perMs },
      usedBy: uses.map(({ owner }) => (owner.kind === 'single' ? { id: owner.id } : { campaign: owner.id })),
    }));
  return {
    messages: rows.map(foundOf),
    savedRows: savedRows.map(({ audience, recipient: { target }, row }) => ({ audience, target, row })),
    deadTokens: dead.map(({ target }) => ({ target })),
    ...(!model.optOuts.some(({ erased }) => erased) && {
      suppressions: optOuts.map(({ who: name, category = null }) => ({ who: name, category })),
    }),
    ...(isCountSure && { allowances }),
  };
}

/** The exit code of a `send` that has stayed until its campaign ended. */
export function exitCodeOf(campaign: Campaign): number {
  if (!hasEnded(campaign)) return 3;
  const isBad = ({ outcome }: Row) => ['failed', 'expired', 'unknown'].includes(outcome);
  return campaign.state === 'cancelled' || campaign.recipients === 0 || campaign.rows.some(isBad) ? 1 : 0;
}

/** A webhook's events, each as its type and its subject. */
export function eventsOf({ events }: Model): string[] {
  return [
    ...new Set(events.map(({ type, subject }) => `${type} ${typeof subject === 'string' ? subject : subject.id}`)),
  ];
}

/** Those that the only sender is sure to have had. A single send's is for the sender that took it. */
export function libraryEventsOf(model: Model): string[] {
  const isOwn = ({ owner }: Row) =>
    owner.kind === 'campaign' || (owner.createdAtMs >= model.startedAtMs && !owner.aborted);
  const answered = model.rows.filter((row) => ['accepted', 'dead', 'failed'].includes(row.outcome) && isOwn(row));
  const finished = model.campaigns.filter(
    ({ state, rows }) => state === 'finished' && rows.every(({ erased }) => !erased),
  );
  return [
    ...answered.map(({ outcome, owner, recipient }) => `${outcome} ${owner.id} ${recipient.target}`),
    ...eventsOf(model).filter((event) => event.startsWith('token.dead')),
    ...finished.map(({ id }) => `campaign.finished ${id}`),
  ];
}

/** The reply of the FCM-compatible endpoint. */
export function relayedOf({ rows }: Single): object {
  const [{ outcome, reason, attempts, maybeSent }] = rows as [Row];
  if (outcome === 'pending') return { outcome: 'queued', status: 200 };
  const statuses = { accepted: 200, dead: 404, failed: 400, unknown: 502, cancelled: 409, skipped: 409, expired: 504 };
  if (outcome === 'expired' && attempts > 0) return { outcome, status: maybeSent ? 502 : 429 };
  return { outcome, status: reason === 'known-dead' ? 404 : statuses[outcome] };
}
