// The checker's orders, in the words of the product's contract.
import type { AudienceSource } from '../src/contract/audiences.js';
import type { CampaignPlan, CampaignRequest } from '../src/contract/drafts.js';
import { lanes } from '../src/contract/states.js';
import { type ListFile, type NamesFormat, recordsOf, writeList, writeNames } from './files/lists.js';
import { isInstallationId } from './judge/lists.js';
import type { Audience, Blackout, CampaignOrder, List, Names, SingleOrder } from './judge/orders.js';
import type { Plan } from './judge/readings.js';

/** How a list is written makes no difference to any promise, so the judge's types leave it out. */
export type WrittenList = List & { file?: ListFile };
export type WrittenNames = Names & { format?: NamesFormat };

export interface Order extends CampaignOrder {
  to: WrittenList | Exclude<Audience, List>;
  exclude?: WrittenNames;
  expectRows?: string;
}

export const duration = (ms: number | undefined) => (ms === undefined ? undefined : (`${ms}ms` as const));
const clockTime = (minute: number) => new Date(minute * 60_000).toISOString().slice(11, 16);

export function sourceOf({ people, file, userIds }: WrittenList): { source: AudienceSource; idColumn?: string } {
  if (!file) return { source: { rows: recordsOf(people) } };
  const { files, idColumn } = writeList(people, file);
  return { source: { files }, idColumn: userIds === 'none' ? 'none' : idColumn };
}

function localTimeOf({ atLocalMinute, atLocalDay }: CampaignOrder): string | undefined {
  if (atLocalMinute === undefined) return undefined;
  const date = atLocalDay === undefined ? '' : new Date(atLocalDay * 86_400_000).toISOString().slice(0, 11);
  return date + clockTime(atLocalMinute);
}

type Content = Pick<CampaignOrder, 'message' | 'tagged' | 'personal' | 'ttlMs'> & { displayed?: boolean };

export function messageOf({ message, displayed, tagged, personal, ttlMs }: Content, version?: string) {
  const android = { ...(tagged && { notification: { tag: 'news' } }), ...(ttlMs && { ttl: `${ttlMs / 1000}s` }) };
  return {
    data: { name: message, ...(version && { version }), ...(personal && { nickname: '{{ nickname }}' }) },
    ...(personal && { locales: { de: { data: { nickname: 'Hallo {{ nickname }}' } } } }),
    ...(displayed && { notification: { title: 'News' } }),
    ...((tagged || ttlMs) && { android }),
    ...(tagged && { apns: { headers: { 'apns-collapse-id': 'news' } } }),
  };
}

export function campaignRequest(order: Order): CampaignRequest {
  const { id, again, priority, rate, atMostOnce, dryRun, atMs, night, onlyPlan, to, exclude } = order;
  const { source, idColumn } = 'people' in to ? sourceOf(to) : { source: to, idColumn: undefined };
  return {
    message: messageOf(order),
    priorityColumn: order.priorityColumn,
    defaultZone: order.defaultZone,
    category: order.category,
    replaceKey: order.replaceKey,
    to: source,
    idColumn,
    expectRows: order.expectRows,
    excludeCampaigns: order.excludeCampaigns,
    exclude: exclude && [writeNames(exclude, exclude.format ?? 'lines', idColumn === 'none' ? undefined : idColumn)],
    ...{ id, again, priority, rate, atMostOnce, dryRun },
    spread: duration(order.spreadMs),
    expires: duration(order.expiresMs),
    keepResults: duration(order.keepResultsMs),
    at: atMs === undefined ? undefined : new Date(atMs),
    atLocal: localTimeOf(order),
    nightHours: night && `${clockTime(night.fromMinute)}-${clockTime(night.toMinute)}`,
    // Everyone passes the first filter, so that it shows if one is enough.
    where: onlyPlan && ['nickname!=nobody', `plan=${onlyPlan}`],
  };
}

export function singleRequest({ message, displayed, ttlMs, target, priority, via: _, ...options }: SingleOrder) {
  const [, topic] = target.split('topic:');
  return {
    kind: topic ? ('topic' as const) : isInstallationId(target) ? ('fid' as const) : ('token' as const),
    target: topic ?? target,
    message: JSON.stringify(messageOf({ message, displayed, ttlMs })),
    lane: lanes.indexOf(priority),
    ...options,
    category: options.category?.toLowerCase(),
  };
}

export const blackoutsOf = (blackouts: Blackout[] | undefined) =>
  blackouts?.map(({ fromMs, toMs, share }) => ({
    from: new Date(fromMs).toISOString(),
    to: new Date(toMs).toISOString(),
    share,
  }));

export const planOf = ({ total, toSend, skipped }: CampaignPlan): Plan => ({
  total,
  toSend,
  skipped: Object.fromEntries(Object.entries(skipped).map(([reason, { count }]) => [reason, count])),
});
