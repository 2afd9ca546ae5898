// Names that lead to single sends: idempotency keys, replace keys, the markers of submissions, and thin clients' origins.

import type { Address } from '../audiences/rows.js';
import { addProgress } from '../campaigns/progress.js';
import { type Sql, slices } from '../database.js';
import type { Scope } from '../scope.js';

/** `digest` tells whether a second message with an idempotency key is the same one. For origins, it lists them. */
export type KeyEntry = Address & { digest: string };

/** The first letter of a name says which kind it is. */
export const keyPrefixes = { idempotency: 'k', replace: 'r', marker: 'm', origin: 'o' };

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

/** Those of these single sends that have an idempotency key. */
export async function findKeyed(scope: Scope, addresses: readonly Address[]): Promise<Set<Address>> {
  const keyed = new Set<string>();
  for (const blocks of slices([...new Set(addresses.map(({ block }) => block))])) {
    const keys = await scope.db.sql.selectFrom('keys').selectAll().where('block', 'in', blocks).execute();
    for (const { key, block, slot } of keys) if (key.startsWith(keyPrefixes.idempotency)) keyed.add(`${block} ${slot}`);
  }
  return new Set(addresses.filter(({ block, slot }) => keyed.has(`${block} ${slot}`)));
}
