import { sql } from 'kysely';
import type { Sql } from '../../drivers/dialect.js';

/** An abort used to lift a growing rollout's limit, and now keeps it. One that was aborted must not get its limit back. */
export async function clearAbortedGrowth(trx: Sql): Promise<void> {
  const { rows } = await sql<{
    scope: number;
    body: string;
  }>`select scope, body from documents where name = 'rollout'`.execute(trx);
  for (const { scope, body } of rows) {
    const rollout = JSON.parse(body);
    if (rollout?.plan.use === 'grow' && rollout.state.position.phase === 'aborted')
      await sql`delete from documents where scope = ${scope} and name = 'rollout'`.execute(trx);
  }
}

/** Each minute had the quota that pushpace was set to, and now has FCM's, which is taken to be its default or more. */
export async function raiseUsageQuotas(trx: Sql): Promise<void> {
  await sql`update usage set quota = 600000 where quota < 600000`.execute(trx);
}
