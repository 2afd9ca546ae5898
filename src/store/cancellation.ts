import { deleteChunks, readChunkBlocks } from './chunks.js';
import { breathe, type Sql } from './database.js';
import { addProgress } from './progress.js';
import { appendResults, packResults } from './results.js';
import { kindOfQueue, mark, type Result, wasIntended } from './rows.js';
import { type Scope, withScopeLock } from './scope.js';
import { reapWorkers } from './workers.js';

const chunksPerSweep = 500;

/** Counts a cancelled campaign's free chunks as cancelled. Held ones follow when their holders let go. */
export async function sweepCancelled(scope: Scope, campaign: number): Promise<void> {
  await withScopeLock(scope, (trx, _pace, nowMs) => reapWorkers(trx, scope, nowMs));
  while ((await scope.db.write((trx) => sweep(trx, scope, campaign))) === chunksPerSweep) await breathe();
}

async function sweep(trx: Sql, scope: Scope, campaign: number): Promise<number> {
  const free = trx
    .selectFrom('chunks')
    .select(['id', 'block', 'queue', 'marks', 'remaining'])
    .where('campaign', '=', campaign)
    .where('holder', 'is', null);
  const chunks = await scope.db.dialect.lock(free.limit(chunksPerSweep), 'skip').execute();
  if (chunks.length === 0) return 0;

  // Rows that may have been sent, by a crashed worker or with no clear answer, must still say so.
  const doubtful = chunks.filter(
    ({ queue, marks }) => kindOfQueue(queue).retry || Buffer.from(marks).some(wasIntended),
  );
  const groups = new Map<number, Result[]>();
  for (const { block, marks, rows } of doubtful.map(await readChunkBlocks(trx, doubtful))) {
    for (const [index, { home = block, slot = index, attempts = 0, maybeSent }] of rows.entries()) {
      const code = marks.charCodeAt(index);
      if (code === mark.done || !(wasIntended(code) || maybeSent)) continue;
      const results = groups.get(home) ?? [];
      results.push({ slot, outcome: 'cancelled', attempts, maybeSent: true });
      groups.set(home, results);
    }
  }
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
