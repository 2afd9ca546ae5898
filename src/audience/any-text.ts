import { type ByteSource, contentOf, peekBytes } from './formats/bytes.js';
import { textOf } from './formats/text.js';

/** All that a file says, in pieces, whatever its columns mean. It throws for one that is neither text nor Parquet. */
export function anyTextOf(file: ByteSource): AsyncIterable<string> {
  return peekBytes(contentOf(file), async function* (head, bytes) {
    if (!head.toString('latin1').startsWith('PAR1')) return yield* textOf(bytes, file.name);
    const { parquetTable } = await import('./formats/parquet.js');
    for await (const table of parquetTable({ ...file, bytes }))
      for await (const { rows } of table.rows) yield `${rows},`;
  });
}
