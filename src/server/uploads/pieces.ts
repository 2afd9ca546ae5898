import type { Readable } from 'node:stream';
import { invalid } from '../../contract/errors.js';
import { free } from '../../runtime/free.js';
import { tooLarge } from '../http/refusals.js';

/** Small enough that writing one holds up no commit for long, and that Node keeps its hex, for PostgreSQL, in the heap. */
const pieceBytes = 480 * 1024;

/** A request's body in pieces of one size. They share one buffer, so each must be used before the next is asked for. */
export async function* piecesOf(body: Readable, maxBytes: number): AsyncGenerator<Uint8Array> {
  const piece = Buffer.allocUnsafeSlow(pieceBytes);
  let filled = 0;
  let bytes = 0;
  // The request outlives a refusal, so that the refusal can be sent.
  for await (const chunk of body.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw tooLarge('The upload', maxBytes);
    for (let from = 0; from < chunk.length; ) {
      const copied = chunk.copy(piece, filled, from);
      from += copied;
      filled = (filled + copied) % pieceBytes;
      if (filled === 0) yield piece;
    }
    free(chunk);
  }
  // An HTTP/2 request that is cut off ends as if it were whole.
  if ('aborted' in body && body.aborted) throw invalid('The upload was cut off');
  if (filled > 0) yield piece.subarray(0, filled);
}
