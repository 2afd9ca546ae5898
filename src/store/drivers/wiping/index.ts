import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { PushpaceError } from '../../../contract/errors.js';
import { packageFile } from '../../../runtime/installation.js';

/** Runs program.ts. `path` is the file's own, with no link in it. */
export async function wipeLeftovers(path: string): Promise<void> {
  const child = spawn(process.execPath, [packageFile('dist/store/drivers/wiping/program.js'), path], {
    stdio: ['ignore', 'pipe', 'ignore'],
    // Away from the terminal, so that Ctrl-Z cannot stop it while it has the write lock.
    detached: true,
    windowsHide: true,
    env: { ...process.env, ELECTRON_RUN_AS_NODE: '1' },
  });
  const [reason, [code, signal]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  if (code === 0) return;
  throw new PushpaceError(
    'store-failed',
    `Erased rows may still be readable in the file ${path}: ${reason || `wiping it ended with ${signal ?? code}`}. Try again`,
  );
}
