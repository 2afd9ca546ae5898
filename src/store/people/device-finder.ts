// Where some devices are in one audience, for a caller who will ask again and again.
import { digestsOf, skippedCohort } from '../audiences/blocks.js';
import { listBlocks, readAudienceDigests, readStoredBlocks } from '../audiences/read-blocks.js';
import { slices } from '../database.js';
import type { Address } from '../rows/row.js';
import type { Scope } from '../scope.js';
import { wordsPerDigest } from './hash.js';
import { findDigests } from './lookup-index.js';
import { deviceAt, nameAt, type RowDigests, rowsIn } from './row-digests.js';

/** Reading an audience's digests whole costs about as much as looking up one device for each of its blocks, or this many. */
const maxLookups = 1000;
const maxLoad = 0.8;

/** The first few devices are looked up in the index. After that it holds the audience's digests, at 13 bytes a member. */
export class DeviceFinder {
  #asked = 0;
  #blocks: Promise<{ id: number; size: number }[]> | undefined;
  #whole: Promise<DeviceTable> | undefined;
  readonly #scope: Scope;
  readonly #audience: number;

  constructor(scope: Scope, audience: number) {
    this.#scope = scope;
    this.#audience = audience;
  }

  /** In step with the rows of `devices`. It is exact. After a failure, use a new finder. */
  async find(devices: RowDigests): Promise<(Address | undefined)[]> {
    this.#asked += rowsIn(devices);
    this.#blocks ??= listBlocks(this.#scope.db.sql, [this.#audience], 'members');
    const blocks = await this.#blocks;
    if (this.#asked >= Math.min(blocks.length, maxLookups)) this.#whole ??= this.#readWhole(blocks);
    const table = await (this.#whole ?? this.#readBlocksWith(devices));
    return Array.from({ length: rowsIn(devices) }, (_, slot) => table.find(devices, deviceAt(slot)));
  }

  async #readWhole(blocks: readonly { size: number }[]): Promise<DeviceTable> {
    const table = new DeviceTable(blocks);
    for await (const page of readAudienceDigests(this.#scope, this.#audience, 'members'))
      for (const { id, digests } of page) table.add(id, digests);
    return table;
  }

  /** A view is indexed under its source. */
  async #readBlocksWith(devices: RowDigests): Promise<DeviceTable> {
    const { sql } = this.#scope.db;
    const names = Array.from({ length: rowsIn(devices) }, (_, slot) => (devices[nameAt(slot)] as number) >>> 0);
    const own = await sql.selectFrom('audiences').select('source').where('id', '=', this.#audience).executeTakeFirst();
    const members = sql
      .selectFrom('blocks')
      .select(['id', 'size'])
      .where('audience', '=', this.#audience)
      .where('cohort', '<>', skippedCohort);
    const blocks: { id: number; size: number }[] = [];
    for (const [audience, column] of [
      [this.#audience, 'id'],
      [own?.source, 'source'],
    ] as const) {
      const matches = audience ? await findDigests(this.#scope, names, audience) : [];
      for (const some of slices([...new Set(matches.map(({ block }) => block))]))
        blocks.push(...(await members.where(column, 'in', some).execute()));
    }
    const table = new DeviceTable(blocks);
    for (const block of await readStoredBlocks(
      sql,
      blocks.map(({ id }) => id),
      { digests: true },
    ))
      table.add(block.id, digestsOf(block));
    return table;
  }
}

/** Rows are numbered as they are added. An open-addressed table leads from a device's digest to its row's number. */
class DeviceTable {
  readonly #digests: Int32Array;
  /** A row's number plus one, or 0 in a free place. */
  readonly #places: Int32Array;
  readonly #blocks: { id: number; firstRow: number }[] = [];
  #size = 0;

  constructor(blocks: readonly { size: number }[]) {
    const rows = blocks.reduce((sum, { size }) => sum + size, 0);
    this.#digests = new Int32Array(rows * wordsPerDigest);
    this.#places = new Int32Array(Math.ceil(rows / maxLoad) + 1);
  }

  add(id: number, digests: RowDigests): void {
    this.#blocks.push({ id, firstRow: this.#size });
    for (let slot = 0; slot < rowsIn(digests); slot++) {
      const at = deviceAt(slot);
      this.#digests[this.#size * wordsPerDigest] = digests[at] as number;
      this.#digests[this.#size * wordsPerDigest + 1] = digests[at + 1] as number;
      this.#places[this.#placeOf(digests, at)] = ++this.#size;
    }
  }

  find(digests: Int32Array, at: number): Address | undefined {
    const row = (this.#places[this.#placeOf(digests, at)] as number) - 1;
    if (row < 0) return undefined;
    let [low, high] = [0, this.#blocks.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((this.#blocks[middle]?.firstRow as number) <= row) low = middle;
      else high = middle - 1;
    }
    const { id, firstRow } = this.#blocks[low] as { id: number; firstRow: number };
    return { block: id, slot: row - firstRow };
  }

  /** The place that leads to this digest, or the free one where it belongs. */
  #placeOf(digests: Int32Array, at: number): number {
    const { length } = this.#places;
    for (let place = ((digests[at] as number) >>> 0) % length; ; place = (place + 1) % length) {
      const from = ((this.#places[place] as number) - 1) * wordsPerDigest;
      if (from < 0 || (this.#digests[from] === digests[at] && this.#digests[from + 1] === digests[at + 1]))
        return place;
    }
  }
}
