import { sql } from 'kysely';
import type { Sql } from '../../drivers/dialect.js';

/** A key that was made through a server gets the owner of the key that made it. One made by `user@host` is its own. */
async function giveKeysOwners(trx: Sql): Promise<void> {
  const rows = await trx.selectFrom('api_keys').select(['name', 'info']).execute();
  const keys = rows.map(({ name, info }) => ({ name, info: JSON.parse(info) }));
  const owners = new Map<string, string>();
  for (const { name, info } of keys.sort((a, b) => a.info.createdAtMs - b.info.createdAtMs)) {
    const owner = info.createdBy.includes('@') ? name : (owners.get(info.createdBy) ?? info.createdBy);
    owners.set(name, owner);
    await trx
      .updateTable('api_keys')
      .set({ info: JSON.stringify({ ...info, owner }) })
      .where('name', '=', name)
      .execute();
  }
}

export async function upgradeAccess(trx: Sql): Promise<void> {
  await sql`create index audit_by_action on audit (scope, action, id)`.execute(trx);
  await giveKeysOwners(trx);
}
