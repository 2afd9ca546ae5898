// A server's named keys. They belong to the whole store, and not to one of its scopes.
import type { KeyInfo } from '../../contract/keys.js';
import type { Sql } from '../database.js';

export interface StoredKey extends KeyInfo {
  /** Of the bearer, which is kept nowhere. */
  digest: string;
}

export async function listApiKeys(sql: Sql): Promise<StoredKey[]> {
  const rows = await sql.selectFrom('api_keys').selectAll().orderBy('name').execute();
  return rows.map(({ name, digest, info }) => ({ name, ...JSON.parse(info), digest }));
}

/** False if the name is taken. */
export async function insertApiKey(trx: Sql, { name, digest, ...info }: StoredKey): Promise<boolean> {
  const inserted = await trx
    .insertInto('api_keys')
    .values({ name, digest, info: JSON.stringify(info) })
    .onConflict((conflict) => conflict.column('name').doNothing())
    .returning('name')
    .executeTakeFirst();
  return inserted !== undefined;
}

/** Nothing else in a key ever changes, so two writers cannot undo each other. */
export async function setLastUse(trx: Sql, digest: string, lastUsedAtMs: number): Promise<void> {
  const key = await trx.selectFrom('api_keys').select('info').where('digest', '=', digest).executeTakeFirst();
  if (!key) return;
  const info = JSON.stringify({ ...JSON.parse(key.info), lastUsedAtMs });
  await trx.updateTable('api_keys').set({ info }).where('digest', '=', digest).execute();
}

/** False if there is none of that name. */
export async function deleteApiKey(trx: Sql, name: string): Promise<boolean> {
  const deleted = await trx.deleteFrom('api_keys').where('name', '=', name).returning('name').executeTakeFirst();
  return deleted !== undefined;
}
