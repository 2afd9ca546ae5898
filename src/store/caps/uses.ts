// What each person has had. A use is a fact that never changes, and recording one twice does no harm.
//
// Uses are read by person, so they are kept in that order, and people come in no order. SQLite writes a whole page for
// each row that lands apart from the others, which at full speed would be 150 MB a second. So a new use goes into a small
// first tier, and every write moves one slice of people from each tier to the next, where they land side by side. The
// slices go round, so there is no background work. PostgreSQL logs rows and not pages, and writes to the last tier.
import { sql } from 'kysely';
import type { Message, Use } from '../../policy/frequency-caps.js';
import { type Sql, slices } from '../database.js';
import { type Address, blockSize, type Result } from '../rows/row.js';
import type { Scope } from '../scope.js';
import { deviceNameOf, personNamed, personSpace } from './people.js';

export const tiers = [0, 1, 2];
const lastTier = 2;
const usesPerMove = 1024;
/** Into how many slices each tier but the last is cut. So they hold about 16,000 and 1,000,000 uses. */
const slicesByTier = [32, 2048];

/** A request has reached FCM within this time, or never will. */
const maxFlightMs = 30_000;

export interface PersonsUse extends Use {
  person: number;
}

export const singleOf = ({ block, slot }: Address): number => block * blockSize + slot;
export const addressOfSingle = (single: number): Address => ({
  block: Math.floor(single / blockSize),
  slot: single % blockSize,
});

export const mayHaveGone = ({ outcome, maybeSent }: Result) => outcome === 'accepted' || maybeSent === true;

/** For a result that `mayHaveGone`. */
export function useOf(person: number, message: Message, { outcome, sentAt }: Result, recordedAtMs: number): PersonsUse {
  const { campaign, single, category } = message;
  const atMs = sentAt === undefined ? recordedAtMs : Math.min(recordedAtMs, sentAt * 1000 + maxFlightMs);
  return { person, campaign, single, category, kind: outcome === 'accepted' ? 'accepted' : 'maybe', atMs };
}

/**
 * Takes the lock under which all of a scope's uses and holds are written, and counts those about to be added. Returns
 * how many there have been with them.
 */
export function lockUses(trx: Sql, scope: Scope, { uses = 0, holds = 0 } = {}) {
  return trx
    .insertInto('cap_counters')
    .values({ scope: scope.id, uses, holds })
    .onConflict((conflict) =>
      conflict.column('scope').doUpdateSet((update) => ({
        uses: update('cap_counters.uses', '+', uses),
        holds: update('cap_counters.holds', '+', holds),
      })),
    )
    .returning(['uses', 'holds', 'tidy_from'])
    .executeTakeFirstOrThrow();
}

/** Adds rows that have these columns beside their message's. Those that are there already are left out. */
export async function insertUses<Item extends PersonsUse>(
  trx: Sql,
  scope: Scope,
  table: 'cap_uses' | 'cap_holds',
  items: readonly Item[],
  own: Record<string, (item: Item) => number>,
): Promise<void> {
  const columns = ['person', 'campaign', 'single', 'at', ...Object.keys(own)];
  const readers = Object.values(own);
  const byCategory = new Map<string, number[][]>();
  for (const item of items) {
    const rows = byCategory.get(item.category) ?? [];
    byCategory.set(item.category, rows);
    rows.push([item.person, item.campaign, item.single, item.atMs, ...readers.map((read) => read(item))]);
  }
  const names = sql.join(columns.map((name) => sql.id(name)));
  for (const [category, rows] of byCategory) {
    // Without a `where`, SQLite would take the `on` for a join's.
    const given = sql`select ${scope.id}, ${category}, ${names} from ${scope.db.dialect.numberRows(columns, rows)} where true`;
    await trx
      .withTables<Record<typeof table, Record<string, unknown>>>()
      .insertInto(table)
      .columns(['scope', 'category', ...columns])
      .expression(given)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

/** `total` is what `lockUses` returned for them. */
export async function addUses(trx: Sql, scope: Scope, uses: readonly PersonsUse[], total: number): Promise<void> {
  const tier = scope.db.dialect.kind === 'postgres' ? lastTier : 0;
  await insertUses(trx, scope, 'cap_uses', uses, {
    tier: () => tier,
    accepted: ({ kind }) => Number(kind === 'accepted'),
  });
  if (tier === lastTier) return;
  const moves = Math.floor(total / usesPerMove);
  for (let move = Math.floor((total - uses.length) / usesPerMove); move < moves; move++)
    for (const [from, count] of slicesByTier.entries()) await moveSlice(trx, scope, from, move % count, count);
}

async function moveSlice(trx: Sql, scope: Scope, tier: number, slice: number, count: number): Promise<void> {
  const width = personSpace / count;
  await sql`update or replace cap_uses set tier = tier + 1 where scope = ${scope.id} and tier = ${tier}
    and person between ${slice * width} and ${(slice + 1) * width - 1}`.execute(trx);
}

/** Their uses and their holds. Everyone who is asked about has a list, which may be empty. */
export async function readUses(from: Sql, scope: Scope, people: readonly number[]): Promise<Map<number, Use[]>> {
  const byPerson = new Map(people.map((person): [number, Use[]] => [person, []]));
  if (people.length === 0) return byPerson;
  const isTheirs = scope.db.dialect.isAmong('person', people);
  // The drivers take longer to make an object of each row than the database does to find it.
  const numbers = sql<string>`string_agg(person || ',' || campaign || ',' || single || ',' || at, ',')`.as('numbers');
  const holds = from
    .selectFrom('cap_holds')
    .select(['category', sql<Use['kind']>`'held'`.as('kind'), numbers])
    .where('scope', '=', scope.id)
    .where(isTheirs)
    .groupBy('category');
  const uses = from
    .selectFrom('cap_uses')
    .select(['category', sql<Use['kind']>`case accepted when 1 then 'accepted' else 'maybe' end`.as('kind'), numbers])
    .where('scope', '=', scope.id)
    .where('tier', 'in', tiers)
    .where(isTheirs)
    .groupBy(['category', 'accepted']);
  for (const { category, kind, numbers } of await uses.unionAll(holds).execute()) {
    const values: number[] = JSON.parse(`[${numbers}]`);
    for (let at = 0; at < values.length; at += 4) {
      const [person, campaign, single, atMs] = values.slice(at, at + 4) as [number, number, number, number];
      byPerson.get(person)?.push({ campaign, single, category, kind, atMs });
    }
  }
  return byPerson;
}

/** Removes all that caps know of these people. It must come before any lock on chunks. */
export async function forgetCapUses(
  trx: Sql,
  scope: Scope,
  { targets, userIds }: { targets: readonly string[]; userIds: readonly string[] },
): Promise<void> {
  await lockUses(trx, scope);
  for (const some of slices([...targets.map(deviceNameOf), ...userIds].map(personNamed))) {
    const uses = trx.deleteFrom('cap_uses').where('scope', '=', scope.id).where('tier', 'in', tiers);
    await uses.where('person', 'in', some).execute();
    await trx.deleteFrom('cap_holds').where('scope', '=', scope.id).where('person', 'in', some).execute();
  }
}

/** By id, the campaigns that these are uses of. */
export async function readCampaignNames({ db }: Scope, uses: readonly Use[]): Promise<Map<number, string>> {
  const names = new Map<number, string>();
  for (const some of slices([...new Set(uses.map(({ campaign }) => campaign))])) {
    const query = db.sql.selectFrom('campaigns').select(['id', 'name']).where('id', 'in', some);
    for (const { id, name } of await query.execute()) names.set(id, name);
  }
  return names;
}
