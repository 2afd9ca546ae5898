// The service's end of a source: the store's rows and a caller's streams, cut into pieces that the reader pulls.
import type { AudienceSource } from '../../../contract/audiences.js';
import { invalid } from '../../../contract/errors.js';
import { invariant } from '../../../runtime/invariant.js';
import { findAudienceToRead, type SavedAudience } from '../../../store/audiences/audiences.js';
import { listBlocks, readWholeAudience } from '../../../store/audiences/read-blocks.js';
import type { Row } from '../../../store/rows/row.js';
import type { Scope } from '../../../store/scope.js';
import type { CheckedRequest } from '../../campaigns/request.js';
import type { Context } from '../../context.js';
import { checkEveryFileHasColumns } from '../columns.js';
import { campaignReadOptions } from '../reader/read-options.js';
import type { ReadTask } from '../reader/reader.js';
import type { SourceSpec } from '../reader/recipients.js';
import { savedFieldsOf } from '../reader/saved-fields.js';
import { largeSourceBytes, sizeOfFiles } from '../reader/thread-use.js';
import { type FirstCampaign, openResend } from './resend.js';

export interface Source {
  spec: SourceSpec;
  /** Absent when the reader opens it by itself. */
  pieces?: AsyncGenerator<unknown[]>;
  /** About how large it is. For a stream it is what was read ahead, which stops soon after `largeSourceBytes`. */
  bytes: number;
  saved?: SavedAudience;
  selection?: ReadTask['selection'];
  /** For a resend of the same message, the campaign whose replace key it uses. */
  replaceKeyOf?: number;
}

/** A token and a few values. */
const bytesPerRow = 200;
const rowsPerPiece = 1000;

/** What the user should know of it is added to `warnings` as it is read. */
export async function openSource(
  context: Context,
  request: CheckedRequest,
  first: FirstCampaign | undefined,
  warnings: string[],
): Promise<Source> {
  const { scope } = context;
  const { to, template } = request;
  if (!to) {
    const pieces = inPieces([{ ...template?.target, file: 0, row: 1 }], 1);
    return {
      spec: { kind: 'stored', files: ['message'], label: 'The message', userIds: { kind: 'none' } },
      pieces,
      bytes: 0,
    };
  }
  if ('campaign' in to) {
    invariant(first !== undefined, "a resend's first campaign has been read");
    const { total, ...resend } = openResend(context, request, first, warnings);
    return { ...resend, bytes: total * bytesPerRow };
  }
  if (!('saved' in to)) return openOwnSource(to);
  if (!template) throw invalid('A saved audience needs a message');
  const saved = await findAudienceToRead(scope, to.saved);
  const { id, summary } = saved;
  const label = `The saved audience "${to.saved}"`;
  checkEveryFileHasColumns(summary, campaignReadOptions(request), label);
  const fields = savedFieldsOf(summary, request);
  return {
    saved,
    selection: fields && { fields, blocks: await listBlocks(scope.db.sql, [id], 'all') },
    spec: { kind: 'stored', files: summary.files, label, columns: summary.columns, userIds: summary.userIds },
    pieces: savedRows(scope, id),
    bytes: summary.total * bytesPerRow,
  };
}

/** A caller's own files, rows, bytes or query. */
export async function openOwnSource(source: AudienceSource): Promise<Source> {
  if ('bytes' in source) {
    const sizeOf = (piece: Uint8Array[]) => piece.reduce((sum, chunk) => sum + chunk.length, 0);
    return { spec: { kind: 'bytes', name: source.name }, ...(await readAhead(inPieces(source.bytes, 1), sizeOf)) };
  }
  if (!('rows' in source)) {
    const bytes = 'files' in source ? await sizeOfFiles(source.files) : Number.POSITIVE_INFINITY;
    return { spec: { kind: 'direct', source }, bytes };
  }
  const { rows } = source;
  // The reader has the words for a string given in place of a list.
  if (typeof rows === 'string') return { spec: { kind: 'direct', source }, bytes: 0 };
  const sizeOf = (piece: unknown[]) => piece.length * bytesPerRow;
  return { spec: { kind: 'rows' }, ...(await readAhead(inPieces(rows, rowsPerPiece), sizeOf)) };
}

async function* inPieces<Item>(items: Iterable<Item> | AsyncIterable<Item>, size: number): AsyncGenerator<Item[]> {
  const piece: Item[] = [];
  // `for await` over a plain iterable would cost a promise for each row.
  if (Symbol.asyncIterator in items) {
    for await (const item of items) if (piece.push(item) === size) yield piece.splice(0);
  } else {
    for (const item of items) if (piece.push(item) === size) yield piece.splice(0);
  }
  if (piece.length > 0) yield piece;
}

/** Reads until the stream has ended or proved large. What was read is still given out. */
async function readAhead<Piece extends unknown[]>(rest: AsyncGenerator<Piece>, sizeOf: (piece: Piece) => number) {
  const head: Piece[] = [];
  let bytes = 0;
  while (bytes < largeSourceBytes) {
    const next = await rest.next();
    if (next.done) break;
    head.push(next.value);
    bytes += sizeOf(next.value);
  }
  async function* all(): AsyncGenerator<Piece> {
    try {
      yield* head.splice(0);
      yield* rest;
    } finally {
      await rest.return(undefined);
    }
  }
  return { pieces: all(), bytes };
}

/** Duplicates come last and unmarked, since a filter may drop the rows that they repeat. */
async function* savedRows(scope: Scope, audience: number): AsyncGenerator<Row[]> {
  for (const which of ['sendable', 'skipped'] as const) {
    for await (const page of readWholeAudience(scope, audience, which)) {
      const rows = page.flatMap(({ rows }) => rows);
      yield rows.map((row) => (row.skip === 'duplicate' ? { ...row, skip: undefined } : row));
    }
  }
}
