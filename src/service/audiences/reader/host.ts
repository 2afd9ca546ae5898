import type { PackedBlock, StoredBlock } from '../../../store/audiences/blocks.js';
import type { Parts } from '../../../store/audiences/read-blocks.js';
import type { WantedRows } from '../../../store/audiences/read-targets.js';
import type { RowDigests } from '../../../store/people/row-digests.js';

/** What the reader asks of the service. Everything here can cross a thread. */
export interface ReaderHost {
  /** The source's next rows or chunks of bytes, or nothing at the end. */
  pull(): Promise<unknown[] | undefined>;
  /** The next of those whom the excluded campaigns have reached or still will, or nothing at the end. */
  pullReached(): Promise<RowDigests | undefined>;
  /** The rows' flags, or nothing if the store has nothing against anyone. */
  screen(digests: RowDigests): Promise<Uint8Array | undefined>;
  /** Parts of some of a saved audience's blocks, in order of id. */
  readBlocks(ids: number[], parts: Parts): Promise<StoredBlock[]>;
  /** The targets of some rows of each of these blocks. */
  readTargets(wanted: WantedRows[]): Promise<string[][]>;
  /** Takes these blocks to store, if there are any, and gives timers and signals a turn. Throws if the reading must stop. */
  write(blocks: PackedBlock[]): Promise<void>;
}

/** Starts work whose result is awaited later. Until then its failure is not an unhandled one. */
export function inBackground<T>(work: Promise<T>): Promise<T> {
  work.catch(() => {});
  return work;
}
