// Fills a store with finished campaigns. Nothing is sent: rows and results are written straight to it.
import { sql } from 'kysely';
import { tokenAt } from '../../dist/emulator/tokens.js';
import { systemClock } from '../../dist/runtime/clock.js';
import { beginAudience } from '../../dist/store/audiences/audiences.js';
import { packBlock } from '../../dist/store/audiences/block-packer.js';
import { addBlocks, finishBlocks } from '../../dist/store/audiences/write-blocks.js';
import { insertCampaign } from '../../dist/store/campaigns/campaigns.js';
import { addProgress } from '../../dist/store/campaigns/progress.js';
import { appendResults, packResults } from '../../dist/store/campaigns/results.js';
import { Database, slices } from '../../dist/store/database.js';
import { IndexWriter } from '../../dist/store/people/index-writer.js';
import { blockSize } from '../../dist/store/rows/row.js';
import { noDeadline } from '../../dist/store/schema.js';
import { openScope, withLaunchLock } from '../../dist/store/scope.js';

const blocksPerWrite = 16;
const userIds = { kind: 'column', columns: ['user_id'] };

export const userAt = (index) => `user-${index}`;

/** Every campaign goes to the same people, which is the most that a lookup can have to find. */
function packAudience(size) {
  const blocks = [];
  for (let from = 0; from < size; from += blockSize) {
    const rows = Array.from({ length: Math.min(blockSize, size - from) }, (_, slot) => {
      const index = from + slot;
      return { kind: 'token', target: tokenAt(index), userId: userAt(index), file: 0, row: index + 1 };
    });
    blocks.push(packBlock({ cohort: 0, rows }));
  }
  return blocks;
}

async function addFinishedCampaign(scope, name, blocks, size) {
  const { db } = scope;
  const audience = await beginAudience(scope);
  const index = new IndexWriter(scope, audience);
  for (const some of slices(blocks, blocksPerWrite)) await addBlocks(scope, index, some);
  await finishBlocks(scope, index);
  const campaign = await withLaunchLock(scope, (trx) =>
    insertCampaign(trx, scope, {
      name,
      audience,
      total: size,
      header: { lane: 2, skipped: {} },
      spec: { message: { notification: { title: name } }, files: ['audience.csv'], userIds },
      cohorts: [{ count: size, queue: 8, startMs: 0, deadlineMs: noDeadline }],
    }),
  );
  const chunks = await db.sql.selectFrom('chunks').selectAll().where('campaign', '=', campaign).execute();
  const sentAt = Math.floor(db.now() / 1000);
  const accepted = (_, slot) => ({ slot, outcome: 'accepted', attempts: 1, sentAt, messageId: `m/${sentAt}${slot}` });
  const [whole] = packResults([{ campaign, results: Array.from({ length: blockSize }, accepted) }], db.now());
  for (const some of slices(chunks))
    await db.write((trx) =>
      appendResults(
        trx,
        some.map(({ block }) => ({ ...whole, block })),
      ),
    );
  await db.write(async (trx) => {
    await trx.deleteFrom('chunks').where('campaign', '=', campaign).execute();
    await addProgress(trx, scope, campaign, { accepted: size });
  });
}

export async function addPastCampaigns(store, { project, destination, campaigns, size }) {
  const blocks = packAudience(size);
  const db = await Database.open(store, systemClock);
  // Nothing is lost if this is cut short, and without a log each page is written once.
  if (db.dialect.kind === 'sqlite')
    for (const pragma of ['journal_mode = memory', 'synchronous = off'])
      await sql.raw(`pragma ${pragma}`).execute(db.sql);
  const scope = await openScope(db, project, destination);
  for (let number = 0; number < campaigns; number++)
    await addFinishedCampaign(scope, `campaign-${number}`, blocks, size);
  await db.close();
}
