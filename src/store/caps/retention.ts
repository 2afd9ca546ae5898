// Uses are in the order of their people and not of time, so old ones are found by going through them all, bit by bit.
import { sql } from 'kysely';
import { unfinishedStates } from '../../contract/states.js';
import type { Sql } from '../database.js';
import { readDocuments, type Scope } from '../scope.js';
import { limitsIn } from './caps.js';
import { personSpace } from './people.js';
import { lockUses, tiers } from './uses.js';

const usesPerStep = 10_000;
const stepsPerRound = 50;
const betweenPassesMs = 60 * 60_000;

/** The last person of a step that begins at `from`. */
async function endOfStep(trx: Sql, scope: Scope, from: number): Promise<number> {
  let end = personSpace - 1;
  for (const tier of tiers) {
    const uses = trx.selectFrom('cap_uses').select('person').where('scope', '=', scope.id).where('tier', '=', tier);
    const query = uses.where('person', '>=', from).orderBy('person').limit(1).offset(usesPerStep);
    end = Math.min(end, (await query.executeTakeFirst())?.person ?? end);
  }
  return end;
}

/** Returns whether it ended the pass. */
async function forgetNext(trx: Sql, scope: Scope): Promise<boolean> {
  const { tidy_from: from } = await lockUses(trx, scope);
  const to = await endOfStep(trx, scope, from);
  // Read under the lock, or what is being counted for a cap that is being set could be removed.
  const nowMs = scope.db.now();
  const caps = limitsIn(await readDocuments(trx, scope), nowMs);
  const beforeMs = nowMs - Math.max(0, ...caps.map(({ perMs }) => perMs));
  // A campaign is forgotten whole. Its first use says that a person's other devices go free, and do not count again.
  const recent = trx
    .selectFrom('progress')
    .select('campaign')
    .where('scope', '=', scope.id)
    .where('campaign', '<>', scope.singles)
    .where(({ or, eb }) => or([eb('state', 'in', unfinishedStates), eb('active_at', '>=', beforeMs)]));
  const isOld = sql<boolean>`scope = ${scope.id} and person between ${from} and ${to} and at < ${beforeMs}`;
  const uses = trx.deleteFrom('cap_uses').where(isOld).where('tier', 'in', tiers);
  await (caps.length > 0 ? uses.where('campaign', 'not in', recent) : uses).execute();
  await trx.deleteFrom('cap_holds').where(isOld).execute();

  const isLast = to === personSpace - 1;
  const next = isLast ? { tidy_from: 0, tidy_at: nowMs + betweenPassesMs } : { tidy_from: to + 1 };
  await trx.updateTable('cap_counters').set(next).where('scope', '=', scope.id).execute();
  return isLast;
}

/** Removes the uses that no cap counts any more. Any process carries on where the last one stopped. */
export async function forgetOldUses(scope: Scope, stopped: () => boolean): Promise<void> {
  const { db } = scope;
  const counters = db.sql.selectFrom('cap_counters').select('scope').where('scope', '=', scope.id);
  if (!(await counters.where('tidy_at', '<=', db.now()).executeTakeFirst())) return;
  for (let step = 0; step < stepsPerRound && !stopped(); step++)
    if (await db.tidy((trx) => forgetNext(trx, scope))) return;
}
