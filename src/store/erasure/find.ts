// Finds the rows of any number of people, with one reading of the lookup index and of each block that it names.

import { digestsOf, heldRows, type StoredBlock } from '../audiences/blocks.js';
import { readStoredBlocks } from '../audiences/read-blocks.js';
import { breathe, slices } from '../database.js';
import { matchesOf, singlesAudience } from '../people/lookup-index.js';
import { hashRows, type RowDigests } from '../people/row-digests.js';
import { allSlots } from '../rows/pack.js';
import type { Scope } from '../scope.js';
import { findUnindexed, readRecipients, type SingleRecipient } from '../singles/recipients.js';
import type { People } from './people.js';

/** Some rows of one block. */
export interface Rows {
  block: number;
  slots: number[];
}

export interface BlockRows extends Rows {
  /** Null for a block of retries or of waiting single sends. */
  audience: number | null;
  isView: boolean;
}

export interface Found {
  blocks: BlockRows[];
  /** By the addresses that they were taken under. */
  singles: Rows[];
}

export interface Candidates {
  /** Blocks of audiences that hold their rows, and so have digests. */
  held: number[];
  /** Blocks that belong to a chunk. */
  waiting: number[];
  singles: number[];
}

const blocksPerRead = 32;
const rising = (ids: Iterable<number>) => [...ids].sort((a, b) => a - b);
const idsOf = (rows: readonly { id: number }[]) => rows.map(({ id }) => id);

/** The blocks that may have rows of theirs. What the index lacks is listed first, or some could be in neither. */
export async function findCandidates(scope: Scope, people: People): Promise<Candidates> {
  const { sql } = scope.db;
  // An audience that is being loaded, or whose loading was killed, is not wholly in the index.
  const unfinished = sql
    .selectFrom('audiences')
    .select('id')
    .where('scope', '=', scope.id)
    .where('summary', 'is', null)
    .where(({ not, exists, selectFrom }) =>
      not(exists(selectFrom('campaigns').select('campaigns.id').whereRef('campaigns.audience', '=', 'audiences.id'))),
    );
  const loading = sql.selectFrom('blocks').select('id').where('audience', 'in', unfinished).where('source', 'is', null);
  const held = new Set(idsOf(await loading.execute()));
  const singles = new Set(await findUnindexed(scope));
  for await (const matches of matchesOf(scope, people.indexedDigests))
    for (const { audience, block } of matches) (audience === singlesAudience ? singles : held).add(block);
  const waiting = await sql
    .selectFrom('chunks')
    .innerJoin('progress', 'progress.campaign', 'chunks.campaign')
    .innerJoin('blocks', 'blocks.id', 'chunks.block')
    .select('blocks.id')
    .where('progress.scope', '=', scope.id)
    .where('audience', 'is', null)
    .execute();
  return { held: rising(held), waiting: rising(idsOf(waiting)), singles: rising(singles) };
}

/** The digests of a block's rows. One that belongs to a chunk keeps none, so its rows must have been read. */
export const digestsIn = (block: StoredBlock): RowDigests =>
  block.digests ? digestsOf(block) : hashRows(heldRows(block, allSlots(block.heldSize)));

async function* blocksOfTheirs(scope: Scope, people: People, ids: readonly number[], readsRows: boolean) {
  for (const some of slices(ids, blocksPerRead)) {
    for (const block of await readStoredBlocks(scope.db.sql, some, { digests: true, rows: readsRows })) {
      const digests = digestsIn(block);
      const slots = people.slotsIn(digests);
      if (slots.length > 0) yield { block, digests, slots };
    }
    await breathe();
  }
}

/** Each block of single sends that were for them, with those recipients. */
export async function* singlesOfTheirs(scope: Scope, people: People, blocks: readonly number[]) {
  for (const some of slices(blocks, blocksPerRead)) {
    for (const { block, recipients } of await readRecipients(scope, some)) {
      const theirs = people.among<SingleRecipient>(recipients, (one) => one);
      if (theirs.length > 0) yield { block, theirs };
    }
    await breathe();
  }
}

/** `see` is shown each of their rows that an audience or a chunk has. */
export async function findRows(
  scope: Scope,
  people: People,
  { held, waiting, singles }: Candidates,
  see?: (digests: RowDigests, slot: number) => void,
): Promise<Found> {
  const found: Found = { blocks: [], singles: [] };
  async function add(ids: readonly number[], readsRows = false): Promise<void> {
    for await (const { block, digests, slots } of blocksOfTheirs(scope, people, ids, readsRows)) {
      found.blocks.push({ block: block.id, audience: block.audience, isView: block.view !== null, slots });
      if (see) for (const slot of slots) see(digests, slot);
    }
  }
  await add(held);
  for (const some of slices(found.blocks.map(({ block }) => block)))
    await add(idsOf(await scope.db.sql.selectFrom('blocks').select('id').where('source', 'in', some).execute()));
  await add(waiting, true);
  for await (const { block, theirs } of singlesOfTheirs(scope, people, singles))
    found.singles.push({ block, slots: theirs.map(({ slot }) => slot) });
  return found;
}
