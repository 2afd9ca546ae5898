// Names that lead to single sends: idempotency keys, replace keys, the markers of submissions and of repeats,
// and thin clients' origins.

import type { Address } from '../audiences/rows.js';
import { addProgress } from '../campaigns/progress.js';
import { type Sql, slices } from '../database.js';
import type { Scope } from '../scope.js';

/** `digest` tells whether a second message with an idempotency key is the same one. For origins, it lists them. */
export type KeyEntry = Address & { digest: string };

/** The first letter of a name says which kind it is. */
export const keyPrefixes = { idempotency: 'k', replace: 'r', marker: 'm', origin: 'o', shared: 's' };
/** Kept once a second caller has repeated this single send's key. */
export const sharedKeyOf = ({ block, slot }: Address) => `${keyPrefixes.shared}${block} ${slot}`;
const isCallersKey = (name: string) => name.startsWith(keyPrefixes.idempotency) || name.startsWith(keyPrefixes.replace);

/** Makes processes that write keys take turns, until the transaction ends. */
export async function lockKeys(trx: Sql, scope: Scope): Promise<void> {
  await addProgress(trx, scope, scope.singles, {});
}

export async function readKeys(sql: Sql, scope: Scope, names: readonly string[]): Promise<Map<string, KeyEntry>> {
  const known = new Map<string, KeyEntry>();
  for (const some of slices(names)) {
    const rows = await sql
      .selectFrom('keys')
      .select(['key', 'block', 'slot', 'digest'])
      .where('scope', '=', scope.id)
      .where('key', 'in', some)
      .execute();
    for (const { key, ...entry } of rows) known.set(key, entry);
  }
  return known;
}

export async function writeKeys(trx: Sql, scope: Scope, keys: Map<string, KeyEntry>): Promise<void> {
  for (const some of slices([...keys])) {
    await trx
      .insertInto('keys')
      .values(some.map(([key, entry]) => ({ scope: scope.id, key, ...entry })))
      .onConflict((conflict) =>
        conflict.columns(['scope', 'key']).doUpdateSet(({ ref }) => ({
          block: ref('excluded.block'),
          slot: ref('excluded.slot'),
          digest: ref('excluded.digest'),
        })),
      )
      .execute();
  }
}

/** Those that more than one caller was promised, so that no one of them may withdraw it. */
export async function findShared(scope: Scope, addresses: readonly Address[]): Promise<Set<Address>> {
  const known = await readKeys(scope.db.sql, scope, addresses.map(sharedKeyOf));
  return new Set(addresses.filter((address) => known.has(sharedKeyOf(address))));
}

/** For single sends that will certainly not go out, so that their callers can try again with the same keys. */
export async function freeKeys(scope: Scope, addresses: readonly Address[]): Promise<void> {
  const gone = new Set(addresses.map(({ block, slot }) => `${block} ${slot}`));
  for (const blocks of slices([...new Set(addresses.map(({ block }) => block))])) {
    const keys = await scope.db.sql.selectFrom('keys').selectAll().where('block', 'in', blocks).execute();
    const names = keys
      .filter(({ key, block, slot }) => gone.has(`${block} ${slot}`) && isCallersKey(key))
      .map(({ key }) => key);
    for (const some of slices(names)) {
      await scope.db.write(async (trx) => {
        await lockKeys(trx, scope);
        await trx
          .deleteFrom('keys')
          .where('scope', '=', scope.id)
          .where('key', 'in', some)
          .where('block', 'in', blocks)
          .execute();
      });
    }
  }
}
