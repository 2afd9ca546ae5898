// An audience's blocks in the form in which they are stored. Packing needs no database, so any thread can do it.
//
// A block either holds its rows, or is a view: it names some rows of a saved audience's block, and says what a campaign
// does with them. So a campaign to a saved audience copies only rows that are too scattered to send from where they are.
import { type Batch, recipientsOf } from '../../message/batch.js';
import { packRowDigests, type RowDigests, unpackRowDigests } from '../people/row-digests.js';
import { allSlots, linesAt, unpack, unpackByColumn } from '../rows/pack.js';
import type { Row } from '../rows/row.js';
import { type FieldSources, fieldValues, type PackedColumn, unpackColumns } from './values.js';

/** Blocks of rows to send have their cohorts' numbers, from 0. Those of skipped rows have one of these two. */
export const skippedCohort = -1;
/** Tokens die between two runs of one job, so rows that are skipped for that are kept apart, as members still. */
export const deadCohort = -2;

export const cohortOfSkipped = (reason: string) => (reason === 'known-dead' ? deadCohort : skippedCohort);

export interface PackedBlock {
  cohort: number;
  size: number;
  payload: string;
  /** The rows' targets, one on a line. They are most of a block, and few readers need them all. */
  targets?: string;
  digests?: RowDigests;
  columns?: PackedColumn[];
  /** For a view, the block that holds its rows. */
  source?: number;
}

/** What a view does with the rows that it names. */
export interface View {
  skip?: string;
  zone?: string;
  fields?: FieldSources;
}

/** `slots` is a bitmap in base64, and is absent when the view has every row. */
type StoredView = View & { slots?: string };

/** `slots` are in rising order. */
export function packView(source: { id: number; size: number }, slots: readonly number[], cohort: number, view: View) {
  const bitmap = Buffer.alloc(Math.ceil(source.size / 8));
  for (const slot of slots) bitmap[slot >> 3] = (bitmap[slot >> 3] as number) | (1 << (slot & 7));
  const stored: StoredView = { ...view, slots: slots.length === source.size ? undefined : bitmap.toString('base64') };
  return { cohort, size: slots.length, payload: JSON.stringify(stored), source: source.id } satisfies PackedBlock;
}

/** Its row in the table of blocks. */
export const blockValues = ({ cohort, size, payload, source, digests, targets }: PackedBlock) => ({
  cohort,
  size,
  payload,
  source: source ?? null,
  digests: digests ? packRowDigests(digests) : null,
  targets: targets ?? null,
});

/** The parts of a block that were asked for. Those of a view are its source's. */
export interface StoredBlock {
  id: number;
  audience: number | null;
  cohort: number;
  /** The size of the block that holds the rows. */
  heldSize: number;
  view: string | null;
  payload?: string;
  targets?: string | null;
  digests?: string | null;
  /** Its columns' payloads, one on a line. */
  columns?: string | null;
  /** By slot, as JSON. See `Row.otherUserIds`. */
  otherUserIds?: string | null;
}

function viewOf({ view, heldSize }: StoredBlock): (View & { slots: number[] }) | undefined {
  if (view === null) return undefined;
  const { slots, ...rest }: StoredView = JSON.parse(view);
  const bitmap = slots === undefined ? undefined : Buffer.from(slots, 'base64');
  const isNamed = (slot: number) => !bitmap || ((bitmap[slot >> 3] as number) & (1 << (slot & 7))) !== 0;
  return { ...rest, slots: allSlots(heldSize).filter(isNamed) };
}

/** The targets at these rising slots of a block that holds its rows. The others are never made into strings. */
export function targetsAt(
  { targets, payload }: Pick<StoredBlock, 'targets' | 'payload'>,
  slots: readonly number[],
): string[] {
  if (typeof targets === 'string') return linesAt(targets, slots);
  return unpack<Row>(payload as string, slots).map(({ target }) => target);
}

/** The rows at these slots of the block that holds them. A part that was not read is absent from them. */
export function heldBatch(
  block: StoredBlock,
  slots: readonly number[],
  fields?: FieldSources,
  targets = typeof block.targets === 'string' ? targetsAt(block, slots) : undefined,
): Batch<Row> {
  const columns: Batch<Row>['columns'] = unpackByColumn(block.payload as string, slots);
  if (targets) columns.target = targets;
  const values = block.columns ? fieldValues(block.columns, slots, columns, fields) : new Map();
  return { size: slots.length, columns, values };
}

export function heldRows(block: StoredBlock, slots: readonly number[], fields?: FieldSources): Row[] {
  // The blocks of single sends and retries are all payload, in which most columns have one value for all.
  const isAllPayload = typeof block.targets !== 'string' && !block.columns;
  return isAllPayload ? unpack<Row>(block.payload as string, slots) : recipientsOf(heldBatch(block, slots, fields));
}

export function rowsOf(block: StoredBlock): Row[] {
  const view = viewOf(block);
  const rows = heldRows(block, view?.slots ?? allSlots(block.heldSize), view && (view.fields ?? []));
  for (const row of view ? rows : []) {
    row.skip = view?.skip;
    row.zone = view?.zone;
  }
  const others: Record<number, string[]> = JSON.parse(block.otherUserIds ?? '{}');
  for (const [slot, userIds] of Object.entries(others)) (rows[Number(slot)] as Row).otherUserIds = userIds;
  return rows;
}

/** The values of each of these fields, by slot, with no row unpacked. */
export function valuesOf(block: StoredBlock, fields: readonly string[]): unknown[][] {
  const view = viewOf(block);
  const sources = new Map(view?.fields);
  const names = fields.map((field) => sources.get(field) ?? field);
  const columns = unpackColumns(block.columns, names);
  return names.map((name) => {
    const values = columns.get(name) ?? [];
    return view ? view.slots.map((slot) => values[slot]) : values;
  });
}

export function digestsOf(block: StoredBlock, slots = viewOf(block)?.slots): RowDigests {
  return unpackRowDigests(block.digests as string, block.heldSize, slots);
}
