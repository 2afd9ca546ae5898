// How long `pushpace lookup` takes, from process start to exit, in a store of thirty campaigns with an audience each.
// At full size each store takes about 8 GB.
//   node bench/checks/lookup.js [recipients in each campaign = 1000000] [sqlite] [postgres]
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { tokenAt } from '../../dist/emulator/tokens.js';
import { addPastCampaigns } from '../lib/past-campaigns.js';
import { startPostgres } from '../postgres.js';

const [given = 1_000_000, ...named] = process.argv.slice(2);
const size = Number(given);
const stores = named.length > 0 ? named : ['sqlite', 'postgres'];
const campaigns = 30;
const maxMs = 1000;
const cli = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

async function check(name, store) {
  await addPastCampaigns(store, { project: 'demo-project', destination: 'nowhere', campaigns, size });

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

if (stores.includes('sqlite')) {
  const folder = mkdtempSync(join(tmpdir(), 'pushpace-lookup-'));
  await check('SQLite', join(folder, 'store.db')).finally(() => rmSync(folder, { recursive: true }));
}
if (stores.includes('postgres')) {
  const postgres = await startPostgres();
  await check('PostgreSQL', postgres.url).finally(() => postgres.stop());
}
if (process.exitCode) console.log(`A lookup took ${maxMs} ms or more.`);
