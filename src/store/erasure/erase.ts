// Takes erasures through the store. Every step is short, so sending goes on, and can be repeated.
import { forgetCapUses } from '../caps/uses.js';
import { slices } from '../database.js';
import { forgetDead } from '../people/dead.js';
import { hashSuppressions } from '../people/suppressions.js';
import type { Scope } from '../scope.js';
import { endErasures, forgetOldHashes, isAnyWorkerBehind, purgeErased, readErasures, readPeople } from './erasures.js';
import { findCandidates, findRows } from './find.js';
import { findDead, findSuppressions } from './lists.js';
import { eraseBesideRows, eraseFromOutbox } from './mentions.js';
import { cancelWaiting, findWaiting } from './pending.js';
import { eraseRows } from './rows.js';

/** By then the process that began an erasure has most likely been stopped. If it has not, no harm is done. */
const abandonedMs = 10 * 60_000;

/** Call it once no worker is behind, and `purgeErased` afterwards. */
export async function completeErasures(scope: Scope, erasures: string[], stopped = () => false): Promise<void> {
  if (erasures.length === 0) return;
  const people = await readPeople(scope, erasures);
  const found = await findRows(scope, people, await findCandidates(scope, people));
  await cancelWaiting(scope, await findWaiting(scope, found.blocks));
  await eraseBesideRows(scope, people, found);
  await eraseRows(scope, people, found, stopped);
  if (stopped()) return;
  await forgetDead(scope, { targets: (await findDead(scope, people)).map(({ target }) => target) });
  await hashSuppressions(scope, await findSuppressions(scope, people));
  await eraseFromOutbox(scope, people);
  for (const targets of slices(people.targets))
    await scope.db.tidy((trx) => forgetCapUses(trx, scope, { targets, userIds: [] }));
  for (const userIds of slices(people.userIds))
    await scope.db.tidy((trx) => forgetCapUses(trx, scope, { targets: [], userIds }));
  await endErasures(scope, erasures, people);
}

/** For retention. */
export async function completeAbandonedErasures(scope: Scope, stopped: () => boolean): Promise<void> {
  const { underWay, version, unpurgedSinceMs = Number.POSITIVE_INFINITY } = await readErasures(scope);
  if (version > 0) await forgetOldHashes(scope);
  const beforeMs = scope.db.now() - abandonedMs;
  const erasures = underWay.filter(({ atMs }) => atMs < beforeMs).map(({ id }) => id);
  const canComplete = erasures.length > 0 && !(await isAnyWorkerBehind(scope, erasures));
  if (canComplete) await completeErasures(scope, erasures, stopped);
  if ((canComplete || unpurgedSinceMs < beforeMs) && !stopped()) await purgeErased([scope]);
}
