// The history checker, as a contributor runs it: see docs/histories.md.
import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { hasPostgres, sharedPostgres } from '../support/postgres.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const postgres = sharedPostgres();
/** Under load, 20 s of CPU can take several times as long. */
const timeout = 240_000;

/** Together they exercise everything. docs/histories.md says how to choose them again. */
const seeds = [
  57, 73, 114, 140, 168, 169, 173, 190, 197, 207, 213, 217, 237, 239, 276, 291, 295, 296, 301, 351, 354, 368, 370, 379,
  392, 411, 413, 424, 432, 440, 443, 449, 466, 474, 477, 503, 511, 522, 534, 540, 562, 585, 590, 593, 597, 600, 605,
  611, 620, 635, 638, 647, 669, 673, 685, 687, 700, 706, 710, 715, 718, 721, 727, 733, 736, 738, 745, 746, 749, 756,
  758, 763, 764, 777, 779,
];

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

test('a fixed set of seeds holds, and exercises every operation and fault', { timeout }, async () => {
  const output = await histories('--only', seeds.join(), '--coverage');
  console.log(output);
  expect(output).toContain(`${seeds.length} of ${seeds.length} histories hold`);
});

test('every history that once found a fault holds', { timeout }, async () => {
  const files = readdirSync(`${root}/histories/found`).map((name) => `histories/found/${name}`);
  expect(await histories('--replay', ...files)).toContain(`${files.length} of ${files.length} histories hold`);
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
