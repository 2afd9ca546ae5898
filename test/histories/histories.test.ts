// The history checker, as a contributor runs it: see docs/histories.md.
import { execFile, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { hasPostgres, sharedPostgres } from '../support/postgres.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const postgres = sharedPostgres();
/** Under load, 20 s of CPU can take several times as long. */
const timeout = 240_000;

/** Together they exercise everything. docs/histories.md says how to choose them again. */
const seeds = readFileSync(`${root}/histories/covering-seeds.txt`, 'utf8').trim().split(',');

/** Returns what it printed, which is also the message if it fails. */
async function histories(...args) {
  const { error, output } = await new Promise((resolve) => {
    execFile(process.execPath, ['scripts/histories.js', ...args], { cwd: root, timeout }, (error, stdout, stderr) =>
      resolve({ error, output: stdout + stderr }),
    );
  });
  expect(error, output).toBeNull();
  return output;
}

const digestOf = (output) => /Digest: (\w+)/.exec(output)[1];

test('a fixed set of seeds holds, and exercises every operation, fault and pair', { timeout }, async () => {
  const output = await histories('--only', seeds.join(), '--coverage');
  console.log(output);
  expect(output).toContain(`${seeds.length} of ${seeds.length} histories hold`);
});

test('every history that once found a fault holds', { timeout }, async () => {
  const files = readdirSync(`${root}/histories/found`).map((name) => `histories/found/${name}`);
  expect(await histories('--replay', ...files)).toContain(`${files.length} of ${files.length} histories hold`);
});

test('every planted fault still matches the source', () => {
  const { status, stderr } = spawnSync(process.execPath, ['scripts/plant-faults.js', '--check'], {
    cwd: root,
    encoding: 'utf8',
  });
  expect(status, stderr).toBe(0);
});

test('a seed replays exactly, whatever was played before it', { timeout }, async () => {
  const lastOf = (output) => output.slice(output.indexOf('Seed 12\n'), output.lastIndexOf('\n\n'));
  const longer = await histories('--seeds', '6', '--from', '9', '--trace');
  const shorter = await histories('--seeds', '3', '--from', '12', '--trace');
  expect(lastOf(shorter)).toContain(' sends ');
  expect(lastOf(shorter)).toBe(lastOf(longer));
  expect(digestOf(shorter)).not.toBe(digestOf(longer));
});

test.skipIf(!hasPostgres())('a few seeds hold on PostgreSQL', { timeout }, async () => {
  expect(await histories('--seeds', '10', '--postgres', await postgres.newStore())).toContain(
    '10 of 10 histories hold',
  );
});
