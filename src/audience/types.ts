import type { Recipient } from '../message/recipient.js';

export type AudienceSource =
  /** Paths, globs, or `-` for standard input. `names` are what to call the paths in results and errors. */
  | { files: string[]; names?: string[] }
  | { name: string; bytes: AsyncIterable<Uint8Array> }
  /** Strings or objects, say from a database cursor. */
  | { rows: Iterable<unknown> | AsyncIterable<unknown> };

export interface ReadOptions {
  /** The column of targets: a name, a number from 1, or a dotted path that may fan out over an array. */
  column?: string;
  /** The column of the user's own ids. Without it, one with a usual name is taken. */
  idColumn?: string;
  /** Columns to copy into `fields`, under the names given here. */
  keep?: string[] | 'all';
  /** Columns for `fields.$locale`, `$zone` and `$priority`: a name that must exist, or true for a usual name. */
  roles?: { locale?: string | true; zone?: string | true; priority?: string };
  /** Columns that every file must have. */
  require?: string[];
  /** Each JSON record is a whole message with its own target. */
  messages?: boolean;
}

export interface Audience {
  /** What `Recipient.file` indexes. Filled as the batches are read. */
  files: string[];
  batches: AsyncIterable<Recipient[]>;
}

/** The file being read. */
export interface Origin {
  name: string;
  index: number;
}

/** A run of a file's rows, each with the number that a person would look for it by. */
export interface Numbered<Row> {
  rows: Row[];
  numbers: number[];
}
