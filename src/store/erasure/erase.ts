// Takes erasures through the store. Every step is short, so sending goes on, and can be repeated.
import { forgetCapUses } from '../caps/uses.js';
import { slices } from '../database.js';
import { forgetDead } from '../people/dead.js';
import { hashSuppressions } from '../people/suppressions.js';
import { forgetUploadsAndDrafts } from '../people/unlaunched.js';
import type { Scope } from '../scope.js';
import { endErasures, isAnyWorkerBehind, noteRowsErased, readErasures, readPeople } from './erasures.js';
import { findRows } from './find.js';
import { findDead, findSuppressions } from './lists.js';
import { eraseBesideRows, eraseFromOutbox } from './mentions.js';
import { cancelWaiting, findWaiting } from './pending.js';
import type { People } from './people.js';
import { eraseRows } from './rows.js';

/** By then the process that began an erasure has most likely been stopped. If it has not, no harm is done. */
const abandonedMs = 10 * 60_000;

/** Returns whether any audience had rows of theirs. */
async function eraseFoundRows(scope: Scope, people: People, stopped: () => boolean): Promise<boolean> {
  const found = await findRows(scope, people);
  await cancelWaiting(scope, await findWaiting(scope, found.blocks));
  await eraseBesideRows(scope, people, found);
  await eraseRows(scope, people, found, stopped);
  return found.blocks.some(({ audience }) => audience !== null);
}

/** Call it once no worker is behind, and purge the store afterwards. */
export async function completeErasures(scope: Scope, erasures: string[], stopped = () => false): Promise<void> {
  if (erasures.length === 0) return;
  const people = await readPeople(scope, erasures);
  if ((await eraseFoundRows(scope, people, stopped)) && !stopped()) {
    // A campaign that was being loaded may have copied them. It reads its rows again, unless it has finished loading.
    await noteRowsErased(scope);
    await eraseFoundRows(scope, people, stopped);
  }
  if (stopped()) return;
  await forgetUploadsAndDrafts(scope);
  await forgetDead(scope, { targets: (await findDead(scope, people)).map(({ target }) => target) });
  await hashSuppressions(scope, await findSuppressions(scope, people));
  await eraseFromOutbox(scope, people);
  for (const targets of slices(people.targets))
    await scope.db.tidy((trx) => forgetCapUses(trx, scope, { targets, userIds: [] }));
  for (const userIds of slices(people.userIds))
    await scope.db.tidy((trx) => forgetCapUses(trx, scope, { targets: [], userIds }));
  await endErasures(scope, erasures);
}

/** For retention. */
export async function completeAbandonedErasures(scope: Scope, stopped: () => boolean): Promise<void> {
  const { underWay } = await readErasures(scope);
  const erasures = underWay.filter(({ atMs }) => atMs < scope.db.now() - abandonedMs).map(({ id }) => id);
  if (erasures.length === 0 || (await isAnyWorkerBehind(scope, erasures))) return;
  await completeErasures(scope, erasures, stopped);
  await scope.db.purge();
}
