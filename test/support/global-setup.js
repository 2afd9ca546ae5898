import { chmodSync, mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const memory = '/dev/shm';
const neededBytes = 4e9;

/** Every commit waits for the disk, so the run's files go in memory where there is room for them. */
function fastestTempFolder() {
  try {
    const { bavail, bsize } = statfsSync(memory);
    return bavail * bsize > neededBytes ? memory : tmpdir();
  } catch {
    return tmpdir();
  }
}

/** Tests run the build, so every run begins by bringing it up to date. */
export default async function setUp() {
  await import('../../scripts/build.js');

  const files = mkdtempSync(join(fastestTempFolder(), 'pushpace-'));
  // PostgreSQL runs as another user when the tests run as root.
  chmodSync(files, 0o755);
  process.env.TMPDIR = files;
  // From Node 22, the processes and threads that tests start then share their compiled code.
  process.env.NODE_COMPILE_CACHE = join(files, 'compiled');
  return () => rmSync(files, { recursive: true, force: true, maxRetries: 5 });
}
