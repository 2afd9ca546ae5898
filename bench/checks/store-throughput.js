// How many recipients a second one PostgreSQL can serve: the store's real claim and commit and the engine's real
// renewal, for 50 worker identities, with FCM's answers made up on the spot. PostgreSQL syncs every commit to disk.
// 4,500 rows a commit is what a worker at 30,000 a second gathers between commits. Ten minutes need 20 GB of disk.
// Usage: node bench/checks/store-throughput.js [seconds = 600] [target a second = 500000] [rows a commit = 4500]
import { spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { resolveSettings } from '../../dist/contract/settings.js';
import { makeTokens } from '../../dist/emulator/index.js';
import { renew } from '../../dist/engine/lease/lease.js';
import { LeaseTerm } from '../../dist/engine/lease/term.js';
import { defaultTiming } from '../../dist/engine/options.js';
import { Meter } from '../../dist/engine/settle/meter.js';
import { bulkLane, byClass } from '../../dist/policy/lanes.js';
import { systemClock } from '../../dist/runtime/clock.js';
import { beginAudience } from '../../dist/store/audiences/audiences.js';
import { packBlock } from '../../dist/store/audiences/block-packer.js';
import { addBlocks, finishBlocks } from '../../dist/store/audiences/write-blocks.js';
import { insertCampaign, listCampaigns } from '../../dist/store/campaigns/campaigns.js';
import { Database } from '../../dist/store/database.js';
import { IndexWriter } from '../../dist/store/people/index-writer.js';
import { claim } from '../../dist/store/queue/chunks.js';
import { commit } from '../../dist/store/queue/commit.js';
import { queueOf } from '../../dist/store/queue/queues.js';
import { blockSize } from '../../dist/store/rows/row.js';
import { openScope, withLaunchLock } from '../../dist/store/scope.js';
import { query, startPostgres } from '../postgres.js';

const [seconds = 600, target = 500_000, rowsPerCommit = 4500] = process.argv.slice(2).map(Number);
if (![seconds, target, rowsPerCommit].every((value) => value > 0))
  throw new Error('Each argument is a positive number');

// This process handles fifty machines' rows, and with the usual young heap it would mostly be collecting garbage.
const roomyHeap = ['--min-semi-space-size=64', '--max-semi-space-size=64'];
if (!process.execArgv.includes(roomyHeap[0])) {
  const args = [...process.execArgv, ...roomyHeap, ...process.argv.slice(1)];
  process.exit(spawnSync(process.execPath, args, { stdio: 'inherit' }).status ?? 1);
}

const identities = 50;
/** They share this process. With all of them at once, one that holds a lock would wait for the other 49's JavaScript. */
const atOnce = 8;
/** On a machine far too slow for the target, a turn would outlast a real lease. */
const timing = { ...defaultTiming, leaseMs: 60_000 };
const retryEvery = 100;
/** Campaigns share one audience, and only the latest keep their results, so that the disk does not fill. */
const audienceSize = seconds < 60 ? 1_000_000 : 5_000_000;
const keptCampaigns = 4;
const [firstTries, retries] = [false, true].map((retry) => queueOf({ lane: 2, fanout: false, retry }));
const settings = resolveSettings({ options: { quotaPerMinute: 60_000_000 } });

const postgres = await startPostgres({ shared_buffers: '1GB', max_wal_size: '8GB', max_connections: 220 });
const databases = [];
const state = { running: true, settled: 0, retried: 0, commits: 0, renewals: 0, campaigns: [] };

async function connect(url) {
  const db = await Database.open(url, systemClock);
  databases.push(db);
  return openScope(db, 'bench', 'nowhere');
}

async function loadAudience(scope) {
  const audience = await beginAudience(scope);
  const index = new IndexWriter(scope, audience);
  // The store never compares tokens, so each block may be a different window on the same ones.
  const tokens = makeTokens(100_000);
  for (let from = 0; from < audienceSize; from += 20 * blockSize) {
    const blocks = Array.from({ length: 20 }, (_, block) => ({
      cohort: 0,
      rows: Array.from({ length: blockSize }, (_, slot) => {
        const row = from + block * blockSize + slot;
        return { kind: 'token', target: tokens[row % tokens.length], file: 0, row: row + 1 };
      }),
    }));
    await addBlocks(
      scope,
      index,
      blocks.map((block) => packBlock(block)),
    );
  }
  await finishBlocks(scope, index);
  return audience;
}

/** Keeps a campaign ready beyond the one being sent. */
async function supply(scope, audience) {
  while (state.campaigns.filter(({ dry }) => !dry).length < 3) {
    const cohort = { count: audienceSize, queue: firstTries, startMs: 0, deadlineMs: scope.db.now() + 86_400_000 };
    const name = `bench-${state.campaigns.length}`;
    const campaign = {
      name,
      audience,
      header: {},
      spec: {},
      total: audienceSize,
      cohorts: [cohort],
    };
    state.campaigns.push({ id: await withLaunchLock(scope, (trx) => insertCampaign(trx, scope, campaign)) });
  }
}

/** Deletes results as retention does, only sooner. */
async function forget(scope) {
  for (const campaign of state.campaigns.filter(({ finished }) => finished).slice(0, -keptCampaigns)) {
    if (campaign.forgotten) continue;
    await scope.db.deleteInSteps(
      'results',
      (rows) => rows.where('campaign', '=', campaign.id),
      () => !state.running,
    );
    campaign.forgotten = true;
  }
}

const messageIds = Array.from(
  { length: 4096 },
  (_, n) => `projects/bench/messages/0:${1_700_000_000_000_000 + n * 7919}%31bd1c9631bd1c96`,
);
const failure = { reason: 'INTERNAL', detail: 'Internal error encountered.', status: 500 };

/** Answers `count` of the held rows, and returns the commit that the engine's journal would make of that. */
function answer(held, count, nowMs) {
  const work = {
    checkpoints: [],
    finished: [],
    moved: [],
    results: [],
    dead: [],
    tallies: new Map(),
    halts: new Map(),
  };
  const moved = new Map();
  // Retries come on top, so that they add no commit of their own.
  const due = held.reduce((sum, { queue, rows }) => sum + (queue === retries ? rows.length : 0), 0);
  for (let left = count + due; left > 0 && held.length > 0; ) {
    const [chunk] = held;
    const { campaign, rows, next = 0 } = chunk;
    const tally = work.tallies.get(campaign) ?? work.tallies.set(campaign, { accepted: 0 }).get(campaign);
    const end = Math.min(rows.length, next + left);
    let group;
    for (let index = next; index < end; index++) {
      const row = rows[index];
      const [block, slot] = [row.home ?? chunk.block, row.slot ?? index];
      if (group?.block !== block) {
        group = { campaign, block, results: [] };
        work.results.push(group);
      }
      if (chunk.queue === retries || row.row % retryEvery > 0) {
        group.results.push({
          slot,
          attempts: (row.attempts ?? 0) + 1,
          maybeSent: row.maybeSent,
          outcome: 'accepted',
          messageId: messageIds[row.row & 4095],
        });
        tally.accepted++;
        continue;
      }
      group.results.push({ slot, attempts: 1, maybeSent: true, outcome: 'pending', ...failure });
      if (!moved.has(campaign))
        moved.set(campaign, {
          campaign,
          queue: retries,
          route: '',
          dueAt: nowMs + 10_000,
          deadline: chunk.deadline,
          rows: [],
        });
      moved
        .get(campaign)
        .rows.push({ ...row, home: block, slot, attempts: 1, firstTriedAt: nowMs, maybeSent: true, failure });
      state.retried++;
    }
    left -= end - next;
    chunk.next = end;
    if (end === rows.length) work.finished.push(held.shift());
  }
  // The intent to send the next rows.
  for (const { id, rows, next = 0 } of held.slice(0, Math.ceil(count / blockSize)))
    work.checkpoints.push({ id, remaining: rows.length - next, marks: 'x'.repeat(next).padEnd(rows.length, '0') });
  return { ...work, moved: [...moved.values()] };
}

function identity(scope) {
  const meter = new Meter(systemClock);
  const report = {
    startedAtMs: scope.db.now(),
    demand: byClass(({ name }) => (name === 'bulk' ? 1 : 0)),
    utilisation: 1,
    sentPerSecond: 0,
    totals: meter.totals,
  };
  const term = new LeaseTerm();
  const selection = { ids: [scope.singles], pages: [{ lane: bulkLane, afterId: 0 }] };
  let renewAt = 0;
  let dueRetries = [];
  return async function takeTurn() {
    const askedAt = performance.now();
    if (askedAt >= renewAt) {
      const { running } = await term.write((stamp) =>
        renew(scope, settings, timing, {
          stamp,
          selection,
          report,
          limitsUsed: {},
          isSuspended: false,
          activity: meter.takeActivity(askedAt),
        }),
      );
      dueRetries = running.filter(({ ready }) => ready.includes(retries)).map(({ campaign }) => campaign);
      state.renewals++;
      renewAt = Math.max(askedAt, renewAt + 2 * timing.renewMs);
    }
    const campaign = state.campaigns.find(({ dry }) => !dry);
    if (!campaign) return sleep(10);
    const wants = dueRetries.splice(0).map((id) => ({ campaign: id, queue: retries, rows: rowsPerCommit }));
    wants.push({ campaign: campaign.id, queue: firstTries, rows: 2 * rowsPerCommit });
    const claimed = await term.write((stamp) => claim(scope, stamp, [''], wants));
    campaign.dry ||= claimed.at(-1).length === 0;
    for (const held = claimed.flat(); held.length > 0; state.commits++) {
      const page = answer(held, rowsPerCommit, scope.db.now());
      for (const [id, standing] of await term.write((stamp) => commit(scope, stamp, page))) {
        state.settled += page.tallies.get(id).accepted;
        state.campaigns.find((other) => other.id === id).finished ||= standing.state === 'finished';
      }
    }
  };
}

async function work(turns) {
  while (state.running) {
    const takeTurn = turns.shift();
    await takeTurn();
    turns.push(takeTurn);
  }
}

async function repeat(step) {
  for (; state.running; await sleep(200)) await step();
}

async function measure(url) {
  const rates = [];
  const spanSeconds = seconds >= 120 ? 60 : seconds / 2;
  for (let span = 1; span <= seconds / spanSeconds && state.running; span++) {
    const [from, { settled, commits }] = [performance.now(), state];
    while (state.running && performance.now() - from < spanSeconds * 1000) await sleep(100);
    const perSecond = (count) => Math.round((count * 1000) / (performance.now() - from));
    rates.push(perSecond(state.settled - settled));
    const commitRate = perSecond(state.commits - commits);
    const [{ size }] = await query(url, 'select pg_size_pretty(pg_database_size(current_database())) as size');
    console.log(
      `${span * spanSeconds} s: ${rates.at(-1)} recipients and ${commitRate} commits a second, ${size} on disk`,
    );
  }
  return rates;
}

try {
  const url = await postgres.createDatabase();
  const owner = await connect(url);
  const audience = await loadAudience(owner);
  await supply(owner, audience);
  const turns = [];
  while (turns.length < identities) turns.push(identity(await connect(url), `worker-${turns.length}`));

  const cpuBefore = process.cpuUsage();
  const tasks = [
    measure(url),
    repeat(() => supply(owner, audience)),
    repeat(() => forget(owner)),
    ...Array.from({ length: atOnce }, () => work(turns)),
  ];
  const stop = () => {
    state.running = false;
  };
  await Promise.allSettled(tasks.map((task) => task.finally(stop)));
  const [rates] = await Promise.all(tasks);

  const { user, system } = process.cpuUsage(cpuBefore);
  const campaigns = await listCampaigns(owner.db.sql, owner, { limit: state.campaigns.length });
  const recorded = campaigns.reduce((sum, { counts }) => sum + counts.accepted, 0);
  const mean = (some) => some.reduce((sum, rate) => sum + rate) / some.length;
  const third = Math.ceil(rates.length / 3);
  const kept = mean(rates.slice(-third)) / mean(rates.slice(0, third));
  console.log(`${recorded} recorded, ${state.retried} retried, ${state.renewals} renewals`);
  console.log(
    `The ${identities} identities' own process took ${((user + system) / state.settled).toFixed(2)} µs of CPU a recipient`,
  );
  for (const [claimed, holds] of [
    [`${Math.round(mean(rates))} a second, against ${target}`, mean(rates) >= target],
    [`the last third ran at ${Math.round(kept * 100)}% of the first`, kept >= 0.9],
    ['the store counted every recipient once', recorded === state.settled],
  ]) {
    console.log(`${holds ? 'ok  ' : 'MISS'} ${claimed}`);
    if (!holds) process.exitCode = 1;
  }
} finally {
  await Promise.all(databases.map((db) => db.close()));
  await postgres.stop();
}
