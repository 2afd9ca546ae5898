import type { Row } from '../rows/row.js';

/** A chunk has one mark for each row of its block. An empty string stands for all waiting. */
export const mark = {
  waiting: 0x2e, // .
  /**
   * Recorded before the row may be written, so that a successor knows that it may have gone out. The row's route is added
   * to it, so an intent for a rollout's new route is the digit 1.
   */
  intended: 0x30, // 0
  /** Settled, or moved to another chunk. */
  done: 0x78, // x
} as const;

/** The marks of a new chunk, or `undefined` unless every one of its rows has been given a mark. */
export function marksOf(rows: readonly Row[], given: ReadonlyMap<Row, number>): string | undefined {
  const codes = rows.map((row) => given.get(row));
  if (!codes.every((code) => code !== undefined)) return undefined;
  return codes.some(wasIntended) ? String.fromCharCode(...codes) : '';
}

export const wasIntended = (code: number | undefined) => code === mark.intended || code === mark.intended + 1;
