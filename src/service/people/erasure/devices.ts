// From the names that a caller gives to the people that they stand for.

import { comparable } from '../../../message/user-id.js';
import { heldRows } from '../../../store/audiences/blocks.js';
import { readStoredBlocks } from '../../../store/audiences/read-blocks.js';
import { breathe, slices } from '../../../store/database.js';
import { digestsIn, findCandidates, singlesOfTheirs } from '../../../store/erasure/find.js';
import { findDead, findSuppressions } from '../../../store/erasure/lists.js';
import { People } from '../../../store/erasure/people.js';
import { namesOf } from '../../../store/people/digests.js';
import { isFanout, type Row } from '../../../store/rows/row.js';
import type { Scope } from '../../../store/scope.js';
import { detach } from '../../../text/detach.js';

type Named = Pick<Row, 'kind' | 'target' | 'userId' | 'skip'>;

const blocksPerRead = 16;

/** What such a row has for a target, such as `NULL`, is in other people's rows too. */
const placeholders = ['empty', 'null-word', 'blacklisted', 'footer', 'not-a-token', 'not-a-fid', 'url'];
const isDevice = (row: Named) => !isFanout(row) && !placeholders.includes(row.skip ?? '');

const targetOf = (row: Named) => detach(row.target);

async function* heldRowsOfTheirs(scope: Scope, named: People, blocks: readonly number[]): AsyncGenerator<Named[]> {
  for (const some of slices(blocks, blocksPerRead)) {
    for (const block of await readStoredBlocks(scope.db.sql, some, { rows: true, targets: true, digests: true })) {
      const slots = named.slotsIn(digestsIn(block));
      if (slots.length > 0) yield heldRows(block, slots);
    }
    await breathe();
  }
}

/** With every device that these blocks, which hold their rows, give them. */
export async function withDevicesIn(scope: Scope, named: People, blocks: readonly number[]): Promise<People> {
  const targets: string[] = [];
  for await (const rows of heldRowsOfTheirs(scope, named, blocks)) targets.push(...rows.filter(isDevice).map(targetOf));
  return new People(named, { targets, userIds: [] });
}

async function* rowsOfTheirs(scope: Scope, named: People): AsyncGenerator<Named[]> {
  // A waiting row is a copy of one of these.
  const { held, singles } = await findCandidates(scope, named);
  yield* heldRowsOfTheirs(scope, named, held);
  for await (const { theirs } of singlesOfTheirs(scope, named, singles)) yield theirs;
  yield (await findDead(scope, named)).map((token) => ({ ...token, kind: 'token' }));
}

/** A user id stands for every device that a row gives it. A target stands for that device alone, which may be shared. */
export async function findPeople(scopes: readonly Scope[], who: readonly string[]) {
  const named = new People({ targets: who, userIds: who });
  const devices = new Set<string>();
  const unknown = new Set(who.map(comparable));
  const noteKnown = (row: Pick<Row, 'target' | 'userId'>) => {
    for (const name of namesOf(row)) unknown.delete(comparable(name));
  };
  for (const scope of scopes) {
    for await (const rows of rowsOfTheirs(scope, named)) {
      for (const row of rows) {
        noteKnown(row);
        if (isDevice(row) && !devices.has(row.target)) devices.add(targetOf(row));
      }
    }
    for (const { who } of await findSuppressions(scope, named)) noteKnown({ target: who });
  }
  const people = new People(named, { targets: [...devices], userIds: [] });
  return { people, devices: devices.size, unknown: unknown.size };
}
