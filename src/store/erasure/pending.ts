// The messages of erased people that have yet to go out. Those that a worker holds are its own to cancel.
import { rowsOf } from '../audiences/blocks.js';
import { readStoredBlocks } from '../audiences/read-blocks.js';
import { cancelledResult } from '../campaigns/cancellation.js';
import { addProgress } from '../campaigns/progress.js';
import { appendResults, packResults } from '../campaigns/results.js';
import { breathe, type Sql, slices } from '../database.js';
import { deleteChunks } from '../queue/chunks.js';
import { mark } from '../queue/marks.js';
import type { Result, Row } from '../rows/row.js';
import type { Scope } from '../scope.js';
import type { Rows } from './find.js';

const chunksPerWrite = 25;

/** A chunk, and their slots in its block. */
interface Waiting extends Rows {
  id: number;
  campaign: number;
}

const unsettled = (slots: readonly number[], marks: string) =>
  slots.filter((slot) => marks.charCodeAt(slot) !== mark.done);

/** The chunks that have unsettled rows among these, with the slots of those. */
export async function findWaiting(scope: Scope, found: readonly Rows[]): Promise<Waiting[]> {
  const waiting: Waiting[] = [];
  for (const some of slices(found)) {
    const byBlock = new Map(some.map(({ block, slots }) => [block, slots]));
    const chunks = scope.db.sql.selectFrom('chunks').select(['id', 'campaign', 'block', 'marks']);
    for (const { marks, ...chunk } of await chunks.where('block', 'in', [...byBlock.keys()]).execute()) {
      const slots = unsettled(byBlock.get(chunk.block) ?? [], marks);
      if (slots.length > 0) waiting.push({ ...chunk, slots });
    }
    await breathe();
  }
  return waiting;
}

const freeChunks = (trx: Sql, waiting: readonly Waiting[]) =>
  trx
    .selectFrom('chunks')
    .where(
      'id',
      'in',
      waiting.map(({ id }) => id),
    )
    .where('holder', 'is', null);

async function cancelInCampaign(scope: Scope, campaign: number, waiting: readonly Waiting[]): Promise<void> {
  const { db } = scope;
  const ids = waiting.map(({ block }) => block);
  const blocks = new Map((await readStoredBlocks(db.sql, ids, { rows: true })).map((one) => [one.id, rowsOf(one)]));
  await db.write(async (trx) => {
    const free = freeChunks(trx, waiting).select(['id', 'block', 'marks', 'version', 'remaining']);
    const groups: { campaign: number; block: number; results: Result[] }[] = [];
    for (const chunk of await db.dialect.lock(free, 'skip').execute()) {
      const rows = blocks.get(chunk.block) as Row[];
      const marks = chunk.marks ? Buffer.from(chunk.marks, 'latin1') : Buffer.alloc(rows.length, mark.waiting);
      const slots = unsettled(waiting.find(({ id }) => id === chunk.id)?.slots ?? [], chunk.marks);
      for (const slot of slots) {
        const { block, result } = cancelledResult(chunk, rows[slot] as Row, slot);
        groups.push({ campaign, block, results: [{ ...result, reason: 'erased' }] });
        marks[slot] = mark.done;
      }
      const left = { marks: marks.toString('latin1'), remaining: chunk.remaining - slots.length };
      // An audience's blocks are never deleted with a chunk.
      if (left.remaining === 0) await deleteChunks(trx, [{ ...chunk, ownsBlock: true }]);
      else await trx.updateTable('chunks').set(left).where('id', '=', chunk.id).execute();
    }
    if (groups.length === 0) return;
    await appendResults(trx, packResults(groups, db.now()));
    const maybeSent = groups.filter(({ results }) => results[0]?.maybeSent).length;
    await addProgress(trx, scope, campaign, { cancelled: groups.length, maybeSent }, true);
  });
}

/** Someone may be waiting for a single send's outcome, so a worker cancels it. An overdue chunk is claimed at once. */
async function hurrySingles({ db }: Scope, waiting: readonly Waiting[]): Promise<void> {
  await db.write((trx) =>
    trx
      .updateTable('chunks')
      .set({ deadline: 0 })
      .where('id', 'in', db.dialect.lock(freeChunks(trx, waiting).select('id'), 'skip'))
      .execute(),
  );
}

export async function cancelWaiting(scope: Scope, waiting: readonly Waiting[]): Promise<void> {
  const byCampaign = new Map<number, Waiting[]>();
  for (const chunk of waiting) {
    const chunks = byCampaign.get(chunk.campaign) ?? [];
    byCampaign.set(chunk.campaign, chunks);
    chunks.push(chunk);
  }
  for (const [campaign, chunks] of byCampaign) {
    for (const some of slices(chunks, chunksPerWrite)) {
      await (campaign === scope.singles ? hurrySingles(scope, some) : cancelInCampaign(scope, campaign, some));
      await breathe();
    }
  }
}
