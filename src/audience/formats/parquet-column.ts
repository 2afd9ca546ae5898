// Reads one column of one Parquet row group, a page at a time.
//
// hyparquet's documented API decodes a whole row group at once, and a common writer puts a million rows in each, which
// takes several hundred megabytes. So this file calls its page decoder, which the package exports but does not
// document. That is why package.json pins its exact version.
import type { ColumnMetaData, DecodedArray, PageHeader, RowGroup, SchemaElement, SchemaTree } from 'hyparquet';
import { assembleColumn } from 'hyparquet/src/assemble.js';
import { parquetHeader, readPage } from 'hyparquet/src/column.js';
import { convert, DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import { getMaxDefinitionLevel, getTreePath, isFlatColumn } from 'hyparquet/src/schema.js';
import { decompressLz4Raw, compressors as usualCompressors } from 'hyparquet-compressors';
import { maxParquetPageBytes } from '../limits.js';
import { cellText, type LeafType, leafType } from './parquet-values.js';

export type ReadRange = (start: number, end: number) => Promise<ArrayBuffer>;

/** Enough for a page's header, unless it holds long values among its statistics. */
const usualHeaderBytes = 4096;
const maxHeaderBytes = 16_000_000;

/** The library's LZ4 decoder refuses an empty block, which pyarrow writes for a column that is all nulls. */
const compressors = {
  ...usualCompressors,
  LZ4_RAW: (input: Uint8Array, length: number) => (length === 0 ? new Uint8Array() : decompressLz4Raw(input, length)),
};

const noLevels = new Uint8Array();

/**
 * The values of a primitive column. One inside a list or struct has none for a null, and two levels for each entry:
 * how much of the path to it is there (definition), and at which depth it starts a new list (repetition, 0 for a new
 * row). A level that could never vary is not stored.
 */
interface Entries {
  values: unknown[];
  definitionLevels: Uint8Array;
  repetitionLevels: Uint8Array;
}

const joined = (held: Uint8Array, more: ArrayLike<number> = noLevels) =>
  more.length === 0 ? held : Buffer.concat([held, Uint8Array.from(more)]);

/** One primitive column's pages, decoded as they are needed and handed out in whole rows. */
class LeafReader {
  readonly path: string;
  readonly #decoder: Parameters<typeof readPage>[2];
  readonly #type: LeafType | undefined;
  readonly #maxDefinitionLevel: number;
  readonly #read: ReadRange;
  readonly #end: number;
  #offset: number;
  #dictionary: DecodedArray | undefined;
  #values: unknown[] = [];
  #valuesTaken = 0;
  #definitionLevels: Uint8Array = noLevels;
  #repetitionLevels: Uint8Array = noLevels;

  constructor(schema: SchemaTree, chunk: ColumnMetaData, read: ReadRange) {
    const schemaPath = getTreePath(schema, chunk.path_in_schema);
    const { element } = schemaPath.at(-1) as SchemaTree;
    this.#type = leafType(element);
    const keepsRaw = this.#type?.takesStored;
    const raw: SchemaElement = { ...element, converted_type: undefined, logical_type: undefined };
    this.path = chunk.path_in_schema.join('.');
    this.#decoder = {
      ...chunk,
      pathInSchema: chunk.path_in_schema,
      schemaPath,
      element: keepsRaw ? raw : element,
      utf8: !keepsRaw,
      parsers: DEFAULT_PARSERS,
      compressors,
    };
    this.#maxDefinitionLevel = getMaxDefinitionLevel(schemaPath);
    this.#read = read;
    this.#offset = Number(chunk.dictionary_page_offset || chunk.data_page_offset);
    this.#end = this.#offset + Number(chunk.total_compressed_size);
  }

  async take(rows: number): Promise<Entries> {
    let entries = this.#entriesIn(rows);
    while (entries === undefined) {
      if (this.#offset >= this.#end) throw new Error(`the column ${this.path} has too few rows`);
      await this.#readPage();
      entries = this.#entriesIn(rows);
    }
    const definitionLevels = this.#definitionLevels.subarray(0, entries);
    const repetitionLevels = this.#repetitionLevels.subarray(0, entries);
    const nulls = definitionLevels.filter((level) => level < this.#maxDefinitionLevel).length;
    const values = this.#values.slice(this.#valuesTaken, this.#valuesTaken + entries - nulls);
    this.#valuesTaken += values.length;
    this.#definitionLevels = this.#definitionLevels.subarray(entries);
    this.#repetitionLevels = this.#repetitionLevels.subarray(entries);
    const type = this.#type;
    return {
      values: type
        ? values.map((value) => (value === null || value === undefined ? null : type.convert(value)))
        : values,
      definitionLevels,
      repetitionLevels,
    };
  }

  /** How many entries the next rows have, if all of them have been decoded. */
  #entriesIn(rows: number): number | undefined {
    const levels = this.#repetitionLevels;
    if (levels.length === 0) {
      const held = this.#definitionLevels.length || this.#values.length - this.#valuesTaken;
      return held >= rows ? rows : undefined;
    }
    let started = 0;
    for (let at = 0; at < levels.length; at++) {
      if (levels[at] !== 0) continue;
      if (started === rows) return at;
      started++;
    }
    // A row's list may go on in the next page, so only the column's end shows that the last one is whole.
    return started === rows && this.#offset >= this.#end ? levels.length : undefined;
  }

  async #readHeader(): Promise<PageHeader> {
    for (let length = usualHeaderBytes; length <= maxHeaderBytes; length *= 16) {
      const reader = { view: new DataView(await this.#read(this.#offset, this.#offset + length)), offset: 0 };
      try {
        const header = parquetHeader(reader);
        if (reader.offset >= reader.view.byteLength) continue;
        this.#offset += reader.offset;
        return header;
      } catch (error) {
        // A range error means that the header goes on past what was read.
        if (!(error instanceof RangeError)) throw error;
      }
    }
    throw new Error(`a page of the column ${this.path} has a damaged header`);
  }

  async #readPage(): Promise<void> {
    const header = await this.#readHeader();
    const values = (header.data_page_header ?? header.data_page_header_v2 ?? header.dictionary_page_header)?.num_values;
    // Each value takes at least eight bytes once it is decoded, however well it was packed.
    if (Math.max(header.uncompressed_page_size, 8 * (values ?? 0)) > maxParquetPageBytes) {
      throw new Error(`the column ${this.path} has a page of over ${maxParquetPageBytes / 1e6} MB`);
    }
    const start = this.#offset;
    this.#offset += header.compressed_page_size;
    const reader = { view: new DataView(await this.#read(start, this.#offset)), offset: 0 };
    const {
      data = [],
      definitionLevels,
      repetitionLevels,
    } = readPage(reader, header, this.#decoder, this.#dictionary, 0);
    if (header.type === 'DICTIONARY_PAGE') {
      this.#dictionary = convert(data, this.#decoder);
      return;
    }
    this.#values = this.#values.slice(this.#valuesTaken).concat(Array.isArray(data) ? data : Array.from<unknown>(data));
    this.#valuesTaken = 0;
    this.#definitionLevels = joined(this.#definitionLevels, definitionLevels);
    this.#repetitionLevels = joined(this.#repetitionLevels, repetitionLevels);
  }
}

/** A top-level column: one leaf, or the several that make up its lists and structs. */
export class ColumnReader {
  readonly #column: SchemaTree;
  readonly #isFlat: boolean;
  readonly #leaves: LeafReader[];

  constructor(schema: SchemaTree, column: SchemaTree, group: RowGroup, read: ReadRange) {
    this.#column = column;
    this.#isFlat = isFlatColumn([schema, column]);
    this.#leaves = group.columns.flatMap(({ meta_data: chunk }) =>
      chunk?.path_in_schema[0] === column.element.name ? new LeafReader(schema, chunk, read) : [],
    );
  }

  /** The text of the next cells. */
  async take(rows: number): Promise<string[]> {
    const [first] = this.#leaves;
    if (!first) throw new Error(`the column ${this.#column.element.name} is encrypted or missing`);
    if (this.#isFlat) return (await first.take(rows)).values.map(cellText);
    const leaves: Parameters<typeof assembleColumn>[1] = new Map();
    for (const leaf of this.#leaves) {
      const { values, ...levels } = await leaf.take(rows);
      leaves.set(leaf.path, { ...levels, data: [values], skipped: 0 });
    }
    return assembleColumn(this.#column, leaves, DEFAULT_PARSERS, 0, rows).map(cellText);
  }
}
