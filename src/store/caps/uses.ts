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

/**
 * As `slices`, with the last item repeated up to a power of two. Every commit has another number of rows, and SQLite's
 * driver keeps a prepared statement for each length that it meets, of up to a megabyte.
 */
export function* paddedSlices<T>(items: readonly T[]): Generator<T[]> {
  for (const some of slices(items, 512)) {
    const padding = 2 ** Math.ceil(Math.log2(some.length)) - some.length;
    yield some.concat(Array(padding).fill(some.at(-1)));
  }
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

export const messageValues = (scope: Scope, { person, campaign, single, category, atMs }: PersonsUse) => ({
  scope: scope.id,
  person,
  campaign,
  single,
  category,
  at: atMs,
});

/** `total` is what `lockUses` returned for them. */
export async function addUses(trx: Sql, scope: Scope, uses: readonly PersonsUse[], total: number): Promise<void> {
  const tier = scope.db.dialect.kind === 'postgres' ? lastTier : 0;
  for (const some of paddedSlices(uses)) {
    await trx
      .insertInto('cap_uses')
      .values(some.map((use) => ({ tier, accepted: Number(use.kind === 'accepted'), ...messageValues(scope, use) })))
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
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
  const columns = ['person', 'campaign', 'single', 'category', 'at as atMs'] as const;
  for (const some of paddedSlices([...byPerson.keys()])) {
    const holds = from
      .selectFrom('cap_holds')
      .select([...columns, sql<Use['kind']>`'held'`.as('kind')])
      .where('scope', '=', scope.id)
      .where('person', 'in', some);
    const uses = from
      .selectFrom('cap_uses')
      .select([...columns, sql<Use['kind']>`case accepted when 1 then 'accepted' else 'maybe' end`.as('kind')])
      .where('scope', '=', scope.id)
      .where('tier', 'in', tiers)
      .where('person', 'in', some);
    for (const use of await uses.unionAll(holds).execute()) byPerson.get(use.person)?.push(use);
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
