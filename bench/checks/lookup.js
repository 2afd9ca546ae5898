// How long `pushpace lookup` takes, from process start to exit, in a store of thirty campaigns with an audience each.
// Nothing is sent: rows and results are written straight to the store. At full size each store takes about 8 GB.
//   node bench/checks/lookup.js [recipients in each campaign = 1000000] [sqlite] [postgres]
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { tokenAt } from '../../dist/emulator/tokens.js';
import { systemClock } from '../../dist/runtime/clock.js';
import { beginAudience } from '../../dist/store/audiences/audiences.js';
import { packBlock } from '../../dist/store/audiences/blocks.js';
import { blockSize } from '../../dist/store/audiences/rows.js';
import { addBlocks, finishBlocks } from '../../dist/store/audiences/write-blocks.js';
import { insertCampaign } from '../../dist/store/campaigns/campaigns.js';
import { addProgress } from '../../dist/store/campaigns/progress.js';
import { appendResults, packResults } from '../../dist/store/campaigns/results.js';
import { Database, slices } from '../../dist/store/database.js';
import { IndexWriter } from '../../dist/store/people/lookup-index.js';
import { noDeadline } from '../../dist/store/schema.js';
import { openScope, withLaunchLock } from '../../dist/store/scope.js';
import { startPostgres } from '../postgres.js';

const [given = 1_000_000, ...named] = process.argv.slice(2);
const size = Number(given);
const stores = named.length > 0 ? named : ['sqlite', 'postgres'];
const campaigns = 30;
const maxMs = 1000;
const blocksPerWrite = 16;
const cli = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Every campaign goes to the same people, which is the most that a lookup can have to find. */
function packAudience() {
  const blocks = [];
  for (let from = 0; from < size; from += blockSize) {
    const rows = Array.from({ length: Math.min(blockSize, size - from) }, (_, slot) => {
      const index = from + slot;
      return { kind: 'token', target: tokenAt(index), id: `user-${index}`, file: 0, row: index + 1 };
    });
    blocks.push(packBlock({ cohort: 0, rows }));
  }
  return blocks;
}

async function addFinishedCampaign(scope, name, blocks) {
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
      spec: { message: { notification: { title: name } }, files: ['audience.csv'] },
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

async function check(name, store, blocks) {
  const db = await Database.open(store, systemClock);
  const scope = await openScope(db, 'demo-project', 'nowhere');
  for (let number = 0; number < campaigns; number++) await addFinishedCampaign(scope, `campaign-${number}`, blocks);
  await db.close();

  const last = size - 1;
  const people = [
    ['token', tokenAt(last), campaigns],
    ['installation ID', tokenAt(Math.floor(last / 2)).slice(0, 22), campaigns],
    ['user id', 'user-0', campaigns],
    ['nobody', 'nobody', 0],
  ];
  for (const [kind, who, expected] of people) {
    const startMs = performance.now();
    const { stdout } = await promisify(execFile)(process.execPath, [cli, 'lookup', who, '--store', store, '--json']);
    const ms = performance.now() - startMs;
    console.log(`${name}, ${campaigns} campaigns of ${size}, by ${kind}: ${ms.toFixed(0)} ms`);
    assert.equal(JSON.parse(stdout).messages.filter(({ outcome }) => outcome === 'accepted').length, expected);
    if (ms >= maxMs) process.exitCode = 1;
  }
}

const blocks = packAudience();
if (stores.includes('sqlite')) {
  const folder = mkdtempSync(join(tmpdir(), 'pushpace-lookup-'));
  await check('SQLite', join(folder, 'store.db'), blocks).finally(() => rmSync(folder, { recursive: true }));
}
if (stores.includes('postgres')) {
  const postgres = await startPostgres();
  await check('PostgreSQL', postgres.url, blocks).finally(() => postgres.stop());
}
if (process.exitCode) console.log(`A lookup took ${maxMs} ms or more.`);
