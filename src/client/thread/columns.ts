// Copying an object to another thread costs about four times what copying its values in columns does. And a value that
// all share, such as the message of a multicast, then arrives as one string, and not as hundreds.
import { byColumn, type Cells, recordsOf } from '../../message/batch.js';

export interface Columns {
  size: number;
  shared: Record<string, unknown>;
  varying: [name: string, cells: Cells][];
}

export function toColumns(records: readonly object[]): Columns {
  const columns: Columns = { size: records.length, shared: {}, varying: [] };
  for (const [name, cells] of Object.entries(byColumn(records))) {
    if (cells.every((cell) => cell === cells[0])) columns.shared[name] = cells[0];
    else columns.varying.push([name, cells]);
  }
  return columns;
}

/** A property that only some of the records had is undefined in the others. */
export const fromColumns = <Item>({ size, shared, varying }: Columns): Item[] => recordsOf(size, varying, shared);
