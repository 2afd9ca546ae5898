import { breathe, type Sql } from '../database.js';
import { reapWorkers } from '../fleet/workers.js';
import { type Chunk, deleteChunks, readChunkBlocks } from '../queue/chunks.js';
import { mark, wasIntended } from '../queue/marks.js';
import { kindOfQueue } from '../queue/queues.js';
import type { Result, Row } from '../rows/row.js';
import { type Scope, withScopeLock } from '../scope.js';
import { addProgress } from './progress.js';
import { appendResults, packResults } from './results.js';

const chunksPerSweep = 500;

/** Counts a cancelled campaign's free chunks as cancelled. Held ones follow when their holders let go. */
export async function sweepCancelled(scope: Scope, campaign: number): Promise<void> {
  await withScopeLock(scope, (trx, _pace, nowMs) => reapWorkers(trx, scope, nowMs));
  while ((await scope.db.write((trx) => sweep(trx, scope, campaign))) === chunksPerSweep) await breathe();
}

/** What is recorded of the row at this index of a free chunk when it is cancelled, and under which block. */
export function cancelledResult(chunk: Pick<Chunk, 'block' | 'marks' | 'version'>, row: Row, index: number) {
  const { home = chunk.block, slot = index, attempts = 0, sentAt } = row;
  const isIntended = wasIntended(chunk.marks.charCodeAt(index));
  const version = isIntended && chunk.version > 0 ? chunk.version : row.version;
  const maybeSent = isIntended || row.maybeSent;
  const result: Result = { slot, outcome: 'cancelled', attempts, maybeSent, sentAt, version };
  return { block: home, result };
}

/** The unfinished rows of these chunks that may have been sent, as they would be if cancelled. By their own blocks. */
export async function resultsInDoubt(
  from: Sql,
  chunks: readonly Pick<Chunk, 'block' | 'marks' | 'version'>[],
): Promise<Map<number, Result[]>> {
  const groups = new Map<number, Result[]>();
  for (const chunk of chunks.map(await readChunkBlocks(from, chunks))) {
    for (const [index, row] of chunk.rows.entries()) {
      const { block, result } = cancelledResult(chunk, row, index);
      if (chunk.marks.charCodeAt(index) === mark.done || !result.maybeSent) continue;
      const results = groups.get(block) ?? [];
      results.push(result);
      groups.set(block, results);
    }
  }
  return groups;
}

async function sweep(trx: Sql, scope: Scope, campaign: number): Promise<number> {
  // A failover may have forgotten the cancel since.
  const ifCancelled = trx
    .selectFrom('progress')
    .select('campaign')
    .where('campaign', '=', campaign)
    .where('state', '=', 'cancelled');
  const free = trx
    .selectFrom('chunks')
    .select(['id', 'block', 'queue', 'marks', 'version', 'remaining'])
    .where('campaign', '=', ifCancelled)
    .where('holder', 'is', null);
  const chunks = await scope.db.dialect.lock(free.limit(chunksPerSweep), 'skip').execute();
  if (chunks.length === 0) return 0;

  // Rows that may have been sent, by a crashed worker or with no clear answer, must still say so.
  const doubtful = chunks.filter(
    ({ queue, marks }) => kindOfQueue(queue).retry || Buffer.from(marks).some(wasIntended),
  );
  const groups = await resultsInDoubt(trx, doubtful);
  const packed = packResults(
    [...groups].map(([block, results]) => ({ campaign, block, results })),
    scope.db.now(),
  );
  await appendResults(trx, packed);
  // An audience's blocks are never deleted with a chunk, so there is no need to find out which are its own.
  await deleteChunks(
    trx,
    chunks.map((chunk) => ({ ...chunk, ownsBlock: true })),
  );
  const cancelled = chunks.reduce((sum, { remaining }) => sum + remaining, 0);
  const maybeSent = packed.reduce((sum, { size }) => sum + size, 0);
  await addProgress(trx, scope, campaign, { cancelled, maybeSent }, true);
  return chunks.length;
}
