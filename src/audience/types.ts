import type { AudienceColumns } from '../contract/drafts.js';
import type { UserIds } from '../contract/user-ids.js';
import type { Batch } from '../message/batch.js';

export type { AudienceSource } from '../contract/audiences.js';

export interface ReadOptions {
  /** The column of targets: a name, a number from 1, or a dotted path that may fan out over an array. */
  column?: string;
  /** The column of user ids, or `none`. Without it, `decideUserIds` goes by the columns' names. */
  idColumn?: string;
  /** Columns to copy into `fields`, under the names given here. */
  keep?: string[] | 'all';
  /** Columns for `fields.$locale`, `$zone` and `$priority`: a name that must exist, or true for a usual name. */
  roles?: { locale?: string | true; zone?: string | true; priority?: string };
  /** Fields that are only kept for later, so that bytes in them which cannot be decoded do not stop the reading. */
  spare?: string[];
  /**
   * A file with no targets may list people by their ids, which are then given as its targets. They are in its only
   * column, or in `preferred`, or else in one with a usual name.
   */
  idList?: { preferred?: string };
  /** Columns that every file must have. */
  require?: string[];
  /** Each JSON record is a whole message with its own target. */
  messages?: boolean;
  /** The encoding of text files that have no byte-order mark. Without it, they are UTF-8. */
  encoding?: string;
  /** How many rows all the files must hold between them, skipped ones included. */
  expectRows?: { min: number; max: number };
  /** Hears a file's columns as they are found, before the one of its targets is looked for. */
  onColumnNames?(names: string[]): void;
  /** Hears of the unknown fields in each file's first whole messages. */
  onWarning?(warning: string): void;
}

/** How one file was read. */
export interface FileColumns extends AudienceColumns {
  /** The names in `keep` that it has no column for. */
  absent: string[];
  /** Undefined for a file with no rows. */
  userIds?: UserIds;
}

export interface Audience {
  /** What `Recipient.file` indexes. Filled as the batches are read. */
  files: string[];
  /** For each of `files`, once its batches have been read. Rows from the store have one entry for all, if any. */
  columns?: FileColumns[];
  /** Where its user ids come from, once its batches have been read. */
  userIds(): UserIds;
  batches: AsyncIterable<Batch>;
}

/** The file being read. */
export interface SourceFile {
  name: string;
  index: number;
  /** The reader fills this in when it knows. */
  columns: FileColumns;
  /** What separates the cells, once the file is known to be delimited text. */
  delimiter?: string;
  /** The column that has each record's key, once the file is known to be keyed by user. */
  userKey?: string;
}

/** A run of a file's rows, each with the number that a person would look for it by. */
export interface Numbered<Row> {
  rows: Row[];
  numbers: number[];
}

/** Runs of a table's rows, as the text of their cells. */
export type Rows = AsyncIterable<Numbered<string[]>>;

/** Rows whose columns have known names, as in Parquet or the result of a query. */
export interface NamedTable {
  names: string[];
  rows: Rows;
  /** Says which columns are needed from now on. The others may come empty. */
  keepOnly?(indexes: Set<number>): void;
}
