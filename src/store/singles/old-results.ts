// A single send that waits for a retry has left its block, so only its pending result says that it is there.
import { readResults } from '../campaigns/results.js';
import type { Sql } from '../database.js';
import { pack, unpack } from '../rows/pack.js';
import type { Result } from '../rows/row.js';
import type { Scope } from '../scope.js';

/** Well under the day for which the result that ends the wait is kept, so the pending one never outlasts that. */
const lookAgainMs = 60 * 60_000;

/**
 * Removes these records of results, and returns them. One that is about as old as `beforeMs`, as it is when
 * another process has just been here, keeps those that are still pending. Younger ones only go to make room in memory.
 */
export async function takeResults(trx: Sql, scope: Scope, ids: number[], beforeMs: number) {
  const records = await trx.selectFrom('results').selectAll().where('id', 'in', ids).execute();
  const open = records
    .filter(({ at }) => at < beforeMs + 2 * lookAgainMs)
    .map((record) => ({ ...record, pending: unpack<Result>(record.payload).filter(isPending) }))
    .filter(({ pending }) => pending.length > 0);
  const latest = await readResults(trx, scope.singles, [...new Set(open.map(({ block }) => block))]);
  const taken: { block: number; payload: string }[] = [];
  const removable = new Set(ids);
  for (const { id, block, payload, pending } of open) {
    const waiting = pending.filter(({ slot }) => isPending(latest.get(block)?.[slot]));
    if (waiting.length === 0) continue;
    removable.delete(id);
    const kept = { size: waiting.length, at: beforeMs + lookAgainMs, payload: pack(waiting) };
    const update = trx.updateTable('results').set(kept).where('id', '=', id).where('at', '<', beforeMs);
    // Another process may have done the same meanwhile.
    if (await update.returning('id').executeTakeFirst()) taken.push({ block, payload });
  }
  if (removable.size === 0) return taken;
  const removal = trx.deleteFrom('results').where('id', 'in', [...removable]);
  return [...taken, ...(await removal.returning(['block', 'payload']).execute())];
}

const isPending = (result: Result | undefined) => result?.outcome === 'pending';
