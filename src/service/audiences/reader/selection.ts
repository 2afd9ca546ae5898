// Selects a campaign's rows from a saved audience. A filter reads only the columns that it tests, and the campaign refers
// to the saved blocks, so it costs time and space for the rows that it sends to, and little for the rest.
import { fieldAt } from '../../../audience/values/fields.js';
import { ambiguousField } from '../../../audience/values/grouped-numbers.js';
import type { Batch } from '../../../message/batch.js';
import { digestsOf, heldBatch, packView, type StoredBlock, skippedCohort } from '../../../store/audiences/blocks.js';
import type { Parts } from '../../../store/audiences/read-blocks.js';
import { sameAsTarget, unpackColumns } from '../../../store/audiences/values.js';
import { DigestSet } from '../../../store/people/digest-set.js';
import { deviceAt, joinRowDigests, type RowDigests, rowsIn } from '../../../store/people/row-digests.js';
import { allSlots } from '../../../store/rows/pack.js';
import type { Row } from '../../../store/rows/row.js';
import { slices } from '../../../store/slices.js';
import type { CheckedRequest } from '../../campaigns/request.js';
import type { Screened } from '../rows/devices.js';
import type { Intake } from '../rows/intake.js';
import { inBackground, type ReaderHost } from './host.js';
import type { SavedFields } from './saved-fields.js';

export interface SavedBlock {
  id: number;
  cohort: number;
  size: number;
}

/** Rows are sent from their saved block if they are this share of it. Reading it for fewer would slow the sending. */
const minShareInPlace = 0.25;
/**
 * A page of blocks is sized to take about this much memory. With less, a sparse selection spends its time on round
 * trips to the store.
 */
const bytesPerPage = 2_000_000;
const bytesPerChosenRow = 100;
const firstBlocksPerPage = 4;
const maxBlocksPerPage = 96;
const digestBlocksPerPage = 24;
const maxRememberedCells = 10_000;

/** A saved block, and those of its rows that the filters may keep. */
interface Choice {
  block: SavedBlock;
  slots: number[];
}

/** A choice that has been read. Its rows are unpacked only as they are worked on, so that they die young. */
interface Fetched extends Choice, Screened {
  unpack(): Batch<Row>;
}

/** A choice with its rows, in the order of its slots. */
interface Chosen extends Choice, Screened {
  rows: Batch<Row>;
}

/** The rows of a block that are too few to send from it. `places` say where they are among those chosen. */
interface Copy {
  chosen: Chosen;
  places: number[];
  cohorts: number[];
}

/** The devices that may have several rows: those of the rows that were skipped when the audience was saved. */
export async function repeatedDevices(
  readBlocks: ReaderHost['readBlocks'],
  blocks: readonly SavedBlock[],
): Promise<DigestSet> {
  const devices = new DigestSet();
  for (const page of slices(
    blocks.filter(({ cohort }) => cohort < 0),
    digestBlocksPerPage,
  )) {
    const ids = page.map(({ id }) => id);
    for (const digests of (await readBlocks(ids, { digests: true })).map((block) => digestsOf(block)))
      for (let slot = 0; slot < rowsIn(digests); slot++) devices.addAt(digests, deviceAt(slot));
  }
  return devices;
}

type CellTest = (cell: unknown) => boolean;

/** False only for a cell that is sure to fail. What is wrong with one that cannot be tested is said with its row. */
function mayPass(test: CellTest, path: string): CellTest {
  const known = new Map<unknown, boolean>();
  function tryTest(cell: unknown): boolean {
    try {
      return cell === sameAsTarget || test(path ? fieldAt(cell, path) : cell);
    } catch {
      return true;
    }
  }
  return (cell) => {
    let passes = known.get(cell);
    if (passes !== undefined) return passes;
    passes = tryTest(cell);
    if (typeof cell !== 'object' && known.size < maxRememberedCells) known.set(cell, passes);
    return passes;
  };
}

export class Selection {
  readonly #host: ReaderHost;
  readonly #intake: Intake;
  readonly #fields: SavedFields;
  readonly #filters: { column: string; mayPass: CellTest }[];
  /** The targets of the first rows show an exclusion list what the audience's are like. */
  #hasShownTargets = false;

  constructor(host: ReaderHost, intake: Intake, { where }: CheckedRequest, fields: SavedFields) {
    this.#host = host;
    this.#intake = intake;
    this.#fields = fields;
    this.#filters = fields.filtered.map(({ column, path }, place) => ({
      column,
      mayPass: mayPass(where?.filters[place]?.test as CellTest, path),
    }));
  }

  async run(blocks: readonly SavedBlock[]): Promise<void> {
    const pages = this.#pagesOf(blocks);
    // The next page is read while this one is worked on.
    for (let reading = pages.next(); ; ) {
      const { value: page, done } = await reading;
      if (done) return;
      reading = inBackground(pages.next());
      const copies: Copy[] = [];
      for (const { unpack, ...fetched } of page) {
        const chosen = { ...fetched, rows: unpack() };
        const cohorts = await this.#intake.sift(chosen.rows, chosen);
        const places = this.#refer(chosen, cohorts);
        if (places.length > 0) copies.push({ chosen, places, cohorts });
      }
      if (copies.length > 0) await this.#copy(copies);
      await this.#intake.writeIfDue();
    }
  }

  /** Duplicates come last, since a filter may drop the rows that they repeat. */
  async *#pagesOf(blocks: readonly SavedBlock[]): AsyncGenerator<Fetched[], void> {
    let size = firstBlocksPerPage;
    for (const left of [blocks.filter(({ cohort }) => cohort >= 0), blocks.filter(({ cohort }) => cohort < 0)]) {
      while (left.length > 0) {
        const tested = await this.#choose(left.splice(0, size));
        const { page, bytes } = await this.#read(tested.choices);
        size = Math.min(Math.ceil((page.length * bytesPerPage) / (tested.bytes + bytes)), maxBlocksPerPage);
        yield page;
      }
    }
  }

  #readBlocks(choices: readonly Choice[], parts: Parts): Promise<StoredBlock[]> {
    const ids = choices.map(({ block }) => block.id);
    return this.#host.readBlocks(ids, parts);
  }

  /** Rules out rows by the filters' columns alone. Those that are left are tested again, as any row is. */
  async #choose(blocks: SavedBlock[]): Promise<{ choices: Choice[]; bytes: number }> {
    const choices = blocks.map((block) => ({ block, slots: allSlots(block.size) }));
    // The plan says where the first few filtered rows are, which only whole rows can show.
    const testsColumns = this.#filters.length > 0 && this.#intake.tally.hasPlacesOf('filtered');
    if (!testsColumns || blocks.some(({ cohort }) => cohort < 0)) return { choices, bytes: 0 };
    const { devices } = this.#intake;
    const names = [...this.#filters.map(({ column }) => column), ambiguousField];
    const stored = await this.#readBlocks(choices, { columns: names, digests: devices.hasRepeats });
    const narrowed = choices.map(({ block, slots }, place) => {
      const read = stored[place] as StoredBlock;
      const columns = unpackColumns(read.columns, names);
      const ambiguousCells = columns.get(ambiguousField);
      const digests = devices.hasRepeats ? digestsOf(read) : undefined;
      // A row may bear on another row of its device even if it is dropped.
      const mustBeSeen = (slot: number) =>
        ambiguousCells?.[slot] !== undefined || (digests && devices.mayRepeat(digests, slot));
      const chosen = this.#filters.reduce((left, { column, mayPass }) => {
        const cells = columns.get(column) ?? [];
        return left.filter((slot) => mayPass(cells[slot]) || mustBeSeen(slot));
      }, slots);
      return { block, slots: chosen };
    });
    return { choices: narrowed, bytes: bytesOf(stored) };
  }

  /** `bytes` is about how much memory the page takes. */
  async #read(choices: Choice[]): Promise<{ page: Fetched[]; bytes: number }> {
    const chosen = choices.filter(({ slots }) => slots.length > 0);
    const { sources } = this.#fields;
    const columns = sources.map(([, column]) => column);
    const stored = await this.#readBlocks(chosen, { rows: true, digests: true, columns });
    const hasTargetAsValue = stored.some((block) => block.columns?.includes(JSON.stringify(sameAsTarget)));
    const targets = hasTargetAsValue || !this.#hasShownTargets ? await this.#readTargets(chosen) : undefined;
    this.#hasShownTargets = true;

    const digests = chosen.map(({ slots }, place) => digestsOf(stored[place] as StoredBlock, slots));
    const flags = await this.#host.screen(joinRowDigests(digests));
    let place = -1;
    let end = 0;
    const page = choices.map((choice): Fetched => {
      const { slots } = choice;
      if (slots.length === 0) return { ...choice, ...noRows() };
      const [held, ownTargets] = [stored[++place] as StoredBlock, targets?.[place]];
      end += slots.length;
      return {
        ...choice,
        unpack: () => withDuplicatesUnmarked(heldBatch(held, slots, sources, ownTargets)),
        digests: digests[place] as RowDigests,
        flags: flags?.subarray(end - slots.length, end),
      };
    });
    return { page, bytes: bytesOf(stored) + end * bytesPerChosenRow };
  }

  #readTargets(choices: readonly Choice[]): Promise<string[][]> {
    return this.#host.readTargets(choices.map(({ block, slots }) => ({ id: block.id, slots })));
  }

  /** Refers to a block's rows where they are. Returns the places of those to send that are too few for that. */
  #refer(chosen: Chosen, cohorts: readonly number[]): number[] {
    const { blocks, tally } = this.#intake;
    const { block } = chosen;
    tally.addUnseen('filtered', block.size - chosen.slots.length);
    const scattered: number[] = [];
    for (const { cohort, skip, zone, slots, places } of blocks ? groupsOf(chosen, cohorts) : []) {
      const view = skip ? { skip } : { zone, fields: this.#fields.sources };
      if (skip || slots.length >= block.size * minShareInPlace) blocks?.addPacked(packView(block, slots, cohort, view));
      else scattered.push(...places);
    }
    return scattered.sort((a, b) => a - b);
  }

  async #copy(copies: readonly Copy[]): Promise<void> {
    const targets = await this.#readTargets(
      copies.map(({ chosen: { block, slots }, places }) => ({ block, slots: places.map((at) => slots[at] as number) })),
    );
    copies.forEach(({ chosen: { rows, digests }, places, cohorts }, at) => {
      const target: string[] = [];
      places.forEach((place, index) => {
        target[place] = targets[at]?.[index] as string;
      });
      this.#intake.blocks?.add({ ...rows, columns: { ...rows.columns, target } }, places, cohorts, digests);
    });
  }
}

function bytesOf(blocks: readonly StoredBlock[]): number {
  const parts = blocks.flatMap(({ payload, digests, columns }) => [payload, digests, columns]);
  return parts.reduce((sum, part) => sum + (part?.length ?? 0), 0);
}

function withDuplicatesUnmarked(rows: Batch<Row>): Batch<Row> {
  rows.columns.skip &&= rows.columns.skip.map((reason) => (reason === 'duplicate' ? undefined : reason));
  return rows;
}

const noRows = (): Omit<Fetched, keyof Choice> => ({
  unpack: () => ({ size: 0, columns: {}, values: new Map() }),
  digests: new Int32Array(),
  flags: undefined,
});

interface Group extends Pick<Row, 'skip' | 'zone'> {
  cohort: number;
  slots: number[];
  /** Where its rows are among those chosen. */
  places: number[];
}

/** A block's rows by what becomes of them. Those that were not chosen are filtered. */
function groupsOf({ block, slots: chosen, rows }: Chosen, cohorts: readonly number[]): Group[] {
  const filtered: Group = { cohort: skippedCohort, skip: 'filtered', slots: [], places: [] };
  const groups = new Map<string | number, Group>([['filtered', filtered]]);
  for (let slot = 0, place = 0; slot < block.size; slot++) {
    if (chosen[place] !== slot) {
      filtered.slots.push(slot);
      continue;
    }
    const skip = rows.columns.skip?.[place];
    const cohort = cohorts[place] as number;
    let group = groups.get(skip ?? cohort);
    if (!group) {
      group = { cohort, skip, zone: rows.columns.zone?.[place], slots: [], places: [] };
      groups.set(skip ?? cohort, group);
    }
    group.slots.push(slot);
    group.places.push(place++);
  }
  return [...groups.values()].filter(({ slots }) => slots.length > 0);
}
