// An erasure cannot reach rows that have yet to be written, so whoever loads an audience erases them when it is whole.
import { readPeopleSince } from '../../../store/erasure/erasures.js';
import { findRows } from '../../../store/erasure/find.js';
import { eraseOtherUserIds } from '../../../store/erasure/mentions.js';
import type { People } from '../../../store/erasure/people.js';
import { eraseRows } from '../../../store/erasure/rows.js';
import type { Scope } from '../../../store/scope.js';
import { withDevicesIn } from './devices.js';

/** Erases those whose erasure has been under way since this version. A plan counts them still, as if it had come first. */
export async function eraseFromLoaded(scope: Scope, audience: number, version: number): Promise<void> {
  const { db } = scope;
  const named = await readPeopleSince(scope, version);
  if (!named) return;
  const blocks = db.sql.selectFrom('blocks').select('id').where('audience', '=', audience).where('source', 'is', null);
  const among = (people: People, held: number[]) => findRows(scope, people, { held, waiting: [], singles: [] });
  const held = (await blocks.execute()).map(({ id }) => id);
  const theirs = (await among(named, held)).blocks.map(({ block }) => block);
  if (theirs.length === 0) return;
  const people = await withDevicesIn(scope, named, theirs);
  const found = await among(people, held);
  await eraseOtherUserIds(scope, found.blocks);
  await eraseRows(scope, people, found, () => false);
  await db.purge();
}
