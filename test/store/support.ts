import { join } from 'node:path';
import { systemClock } from '../../src/runtime/clock.js';
import { beginAudience } from '../../src/store/audiences/audiences.js';
import { packBlock } from '../../src/store/audiences/block-packer.js';
import { addBlocks, finishBlocks } from '../../src/store/audiences/write-blocks.js';
import { insertCampaign, listCampaigns } from '../../src/store/campaigns/campaigns.js';
import { Database } from '../../src/store/database.js';
import { withFleet } from '../../src/store/fleet/fleet.js';
import { renewWorker } from '../../src/store/fleet/workers.js';
import { IndexWriter } from '../../src/store/people/index-writer.js';
import { claim } from '../../src/store/queue/chunks.js';
import { commit } from '../../src/store/queue/commit.js';
import { mark } from '../../src/store/queue/marks.js';
import { intoBlocks } from '../../src/store/rows/row.js';
import { openScope, withLaunchLock } from '../../src/store/scope.js';
import { tempFolder } from '../support/harness.js';

export const dayMs = 86_400_000;
export const bulk = 8;
export const bulkRetries = 9;

export const newFile = (context) => join(tempFolder(context), 'store.db');

export const rowsOf = (count, prefix = 'token') =>
  Array.from({ length: count }, (_, index) => ({
    kind: 'token',
    target: `${prefix}-${index}`,
    file: 0,
    row: index + 1,
  }));

/** A commit that settles these chunks whole. */
export function accepting(chunks) {
  const tallies = new Map();
  for (const { campaign, rows } of chunks)
    tallies.set(campaign, { accepted: (tallies.get(campaign)?.accepted ?? 0) + rows.length });
  const results = chunks.map(({ campaign, block, rows }) => ({
    campaign,
    block,
    results: rows.map((_, slot) => ({ slot, outcome: 'accepted', attempts: 1 })),
  }));
  return { finished: chunks, results, tallies };
}

/** One process's connection to a store, with short ways to its operations. `skip` moves its clock on. */
export async function openStore({ onTestFinished }, location, project = 'demo') {
  let skippedMs = 0;
  const db = await Database.open(location, { ...systemClock, monotonic: () => systemClock.monotonic() + skippedMs });
  onTestFinished(() => db.close());
  const scope = await openScope(db, project, 'nowhere');

  async function audience(count) {
    const id = await beginAudience(scope);
    const index = new IndexWriter(scope, id);
    await addBlocks(
      scope,
      index,
      [...intoBlocks(rowsOf(count))].map((rows) => packBlock({ cohort: 0, rows })),
    );
    await finishBlocks(scope, index);
    return id;
  }

  return {
    db,
    scope,
    audience,
    /** It lasts until the database's clock is next read. */
    skip(ms) {
      skippedMs += ms;
    },
    async campaign(count, { from = undefined, startMs = 0, deadlineMs = db.now() + dayMs } = {}) {
      const name = crypto.randomUUID();
      const cohorts = [{ count, queue: bulk, startMs, deadlineMs }];
      const campaign = { name, audience: from ?? (await audience(count)), total: count, cohorts };
      return withLaunchLock(scope, (trx) => insertCampaign(trx, scope, { ...campaign, header: {}, spec: {} }));
    },
    status: async (id) => (await listCampaigns(db.sql, scope, { id }))[0],
    count: async (table) => (await db.sql.selectFrom(table).selectAll().execute()).length,
    /** Returns the ids of the workers that are left. */
    reap: (spare = '') => withFleet(scope, spare, async (_trx, { workers }) => workers.map(({ id }) => id).sort()),
    async worker(id) {
      let sequence = 0;
      const stamp = () => ({ worker: id, sequence: ++sequence, confirmed: 0 });
      const lease = (forMs) =>
        db.write((trx) =>
          renewWorker(trx, scope, { id, sequence, expiresAt: db.now() + forMs, report: { atMs: db.now() } }),
        );
      await lease(dayMs);
      const nothing = {
        checkpoints: [],
        finished: [],
        moved: [],
        results: [],
        dead: [],
        tallies: new Map(),
        halts: new Map(),
      };
      return {
        expire: () => lease(-1000),
        claim: async (campaign, rows, queue = bulk, routes = ['']) =>
          (await claim(scope, stamp(), routes, [{ campaign, queue, rows }]))[0],
        stamp,
        commit: (work) => commit(scope, work.stamp ?? stamp(), { ...nothing, ...work }),
      };
    },
  };
}

export const ids = (chunks) => chunks.map(({ id }) => id);
export const single = (target, more = {}) => ({
  lane: 1,
  row: { kind: 'token', target, file: 0, row: 0, deadline: 2e12 * 2 },
  ...more,
});
export const keyed = (name, digest = 'same') => ({ key: { name, digest } });
export const queueing = new Map();
export const holding = { get: () => mark.waiting };
