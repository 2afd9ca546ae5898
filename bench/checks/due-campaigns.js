// The sender's CPU time for each message, as the number of campaigns that are due at once grows. It should be level.
// Real time, sockets and SQLite. The emulator runs in another process, so that its CPU time is not counted.
//   node bench/checks/due-campaigns.js [numbers of campaigns = 500 5000 15000]
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { resolveSettings } from '../../dist/contract/settings.js';
import { startEmulator } from '../../dist/emulator/index.js';
import { bulkLane } from '../../dist/policy/lanes.js';
import { systemClock } from '../../dist/runtime/clock.js';
import { openService } from '../../dist/service/index.js';
import { insertCampaign, listCampaigns, readSpec } from '../../dist/store/campaigns/campaigns.js';
import { Database } from '../../dist/store/database.js';
import { queueOf } from '../../dist/store/queue/queues.js';
import { openScope, withLaunchLock } from '../../dist/store/scope.js';

const rowsEach = 20;
const quotaPerMinute = 6_000_000;
const warmUpCampaigns = 1000;
/** The most that the cost may grow from the first size to any other. */
const maxGrowth = 1.25;

async function serveEmulator() {
  const emulator = await startEmulator({ quotaPerMinute, latencyMs: 20, devicePerMinute: null, devicePerHour: null });
  process.on('message', () => process.send(emulator.ledger.deliveries));
  process.on('disconnect', () => emulator.close());
  process.send(emulator.url);
}

/** Launches one campaign and copies it in the store, since planning thousands would take longer than sending them. */
async function addCampaigns(service, store, count) {
  const rows = Array.from({ length: rowsEach }, (_, row) => `token-${row}`);
  const { draft } = await service.prepare({ message: { data: { a: 'b' } }, to: { rows }, priority: 'bulk' });
  await service.launch(draft);
  const db = await Database.open(store, systemClock);
  const scope = await openScope(db, service.project, service.destination);
  const [{ id, audience, header }] = await listCampaigns(db.sql, scope, {});
  const cohorts = [{ count: rowsEach, queue: queueOf({ lane: bulkLane }), startMs: 0, deadlineMs: header.deadlineMs }];
  const campaign = { audience, header, spec: await readSpec(scope, id), total: rowsEach, cohorts };
  await withLaunchLock(scope, async (trx) => {
    for (let copy = 1; copy < count; copy++) await insertCampaign(trx, scope, { ...campaign, name: `copy-${copy}` });
  });
  await db.close();
}

async function measure(campaigns, endpoint, countDeliveries) {
  const folder = mkdtempSync(join(tmpdir(), 'pushpace-bench-'));
  const options = { store: join(folder, 's.db'), endpoint, quotaPerMinute, ramp: '0s', quietWindows: false };
  const service = await openService(resolveSettings({ options }));
  try {
    await addCampaigns(service, options.store, campaigns);
    let left = campaigns;
    const allEnded = new Promise((resolve) =>
      service.listen(({ type }) => type === 'campaign' && --left === 0 && resolve()),
    );
    const deliveriesBefore = await countDeliveries();
    const cpuBefore = process.cpuUsage();
    const startedAtMs = performance.now();
    await service.start();
    await allEnded;
    const { user, system } = process.cpuUsage(cpuBefore);
    const seconds = (performance.now() - startedAtMs) / 1000;
    const messages = (await countDeliveries()) - deliveriesBefore;
    assert.equal(messages, campaigns * rowsEach);
    return {
      campaigns,
      cpuMicrosEach: Math.round((user + system) / messages),
      perSecond: Math.round(messages / seconds),
    };
  } finally {
    await service.close();
    rmSync(folder, { recursive: true });
  }
}

async function main(sizes) {
  const child = fork(fileURLToPath(import.meta.url));
  const reply = async () => (await once(child, 'message'))[0];
  const countDeliveries = () => {
    child.send('deliveries');
    return reply();
  };
  try {
    const endpoint = await reply();
    await measure(warmUpCampaigns, endpoint, countDeliveries);
    const runs = [];
    for (const size of sizes) runs.push(await measure(size, endpoint, countDeliveries));
    console.table(runs);
    const level = runs.every(({ cpuMicrosEach }) => cpuMicrosEach <= maxGrowth * runs[0].cpuMicrosEach);
    console.log(`${level ? 'ok  ' : 'MISS'} CPU time for each message is level`);
    if (!level) process.exitCode = 1;
  } finally {
    child.disconnect();
  }
}

if (process.send) await serveEmulator();
else await main(process.argv.length > 2 ? process.argv.slice(2).map(Number) : [500, 5000, 15_000]);
