// An audience's blocks in the form in which they are written. Packing needs no database, so any thread can do it.
import { digestsOf } from '../people/digests.js';
import { pack, type Row } from './rows.js';

/** The cohort of the blocks that hold skipped rows. */
export const skippedCohort = -1;

export interface PackedBlock {
  cohort: number;
  size: number;
  payload: string;
  digests: Uint32Array;
}

export function packBlock({ cohort, rows }: { cohort: number; rows: readonly Row[] }): PackedBlock {
  return { cohort, size: rows.length, payload: pack(rows), digests: digestsOf(rows) };
}
