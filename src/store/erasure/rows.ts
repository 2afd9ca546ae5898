// Erases rows where they are. Every row keeps its slot, so results, marks and views still refer to the right ones.
import { packBlock } from '../audiences/block-packer.js';
import { blockValues, heldRows, type StoredBlock } from '../audiences/blocks.js';
import { readStoredBlocks, wholeRows } from '../audiences/read-blocks.js';
import { withoutValues } from '../audiences/values.js';
import { breathe, slices } from '../database.js';
import { removeFromIndex } from '../people/lookup-index.js';
import { hashRows, indexDigestsOf, pickRowDigests, wordsPerRow } from '../people/row-digests.js';
import { allSlots, pack, unpack } from '../rows/pack.js';
import type { Scope } from '../scope.js';
import type { SingleRecipient } from '../singles/recipients.js';
import { digestsIn, type Found } from './find.js';
import { erasedRow, type People } from './people.js';

/** A megabyte or two, which other writers wait for. */
const blocksPerWrite = 12;

/** By block, what the lookup index has of the rows that were erased. */
type Indexed = Map<number, number[]>;

function withoutThem(block: StoredBlock, people: People) {
  const { cohort, audience, columns } = block;
  const digests = digestsIn(block);
  const slots = people.slotsIn(digests);
  const indexed = [...indexDigestsOf(pickRowDigests(digests, slots))];
  const rows = heldRows({ ...block, columns: null }, allSlots(block.heldSize));
  for (const slot of slots) {
    rows[slot] &&= erasedRow(rows[slot]);
    digests.fill(0, slot * wordsPerRow, (slot + 1) * wordsPerRow);
  }
  const values = blockValues(
    audience === null ? { cohort, size: rows.length, payload: pack(rows) } : packBlock({ cohort, rows, digests }),
  );
  const erased = new Set(rows.flatMap((row, slot) => (row.erased ? slot : [])));
  const changedColumns = (columns?.split('\n') ?? []).map((before) => ({
    before,
    after: withoutValues(before, erased),
  }));
  return { block, values, changedColumns, indexed, count: slots.length };
}

/** Blocks are packed with no lock held. Returns those that another erasure changed meanwhile, which are left as they are. */
async function eraseFromBlocks({ db }: Scope, people: People, ids: number[], indexed: Indexed): Promise<number[]> {
  const changes = [];
  for (const block of await readStoredBlocks(db.sql, ids, { ...wholeRows, digests: true })) {
    changes.push(withoutThem(block, people));
    await breathe();
  }
  const needed = changes.filter(({ count }) => count > 0);
  const missed: number[] = [];
  await db.tidy(async (trx) => {
    for (const change of needed) {
      const { id, audience, cohort, payload = '' } = change.block;
      const unchanged = trx.updateTable('blocks').where('id', '=', id).where('payload', '=', payload);
      if (!(await unchanged.set(change.values).returning('id').executeTakeFirst())) missed.push(id);
      else if (audience !== null) {
        const columns = trx.updateTable('block_columns').where('block', '=', id);
        for (const { before, after } of change.changedColumns)
          if (after !== before) await columns.where('payload', '=', before).set({ payload: after }).execute();
        const counted = trx.updateTable('audiences').set((old) => ({ erased: old('erased', '+', change.count) }));
        if (cohort >= 0) await counted.where('id', '=', audience).execute();
        indexed.set(id, change.indexed);
      }
    }
  });
  return missed;
}

function eraseRecipients(scope: Scope, people: People, blocks: number[], indexed: Indexed): Promise<void> {
  return scope.db.tidy(async (trx) => {
    const kept = trx.selectFrom('single_recipients').select(['block', 'payload']).where('scope', '=', scope.id);
    for (const { block, payload } of await kept.where('block', 'in', blocks).execute()) {
      const recipients = unpack<SingleRecipient>(payload);
      indexed.set(block, [...indexDigestsOf(hashRows(people.among(recipients, (one) => one)))]);
      await trx
        .updateTable('single_recipients')
        .set({ payload: pack(people.erasedFrom(recipients)) })
        .where('scope', '=', scope.id)
        .where('block', '=', block)
        .execute();
    }
  });
}

/** After this, nothing leads to their rows. */
export async function eraseRows(scope: Scope, people: People, found: Found, stopped: () => boolean): Promise<void> {
  const { blocks, singles } = found;
  const indexed: Indexed = new Map();
  const holders = blocks.flatMap(({ block, isView }) => (isView ? [] : block));
  for (let ids of slices(holders, blocksPerWrite))
    while (ids.length > 0 && !stopped()) ids = await eraseFromBlocks(scope, people, ids, indexed);
  const singleBlocks = singles.map(({ block }) => block);
  for (const some of slices(singleBlocks, blocksPerWrite)) await eraseRecipients(scope, people, some, indexed);
  await removeFromIndex(scope, indexed);
}
