import { once } from 'node:events';
import { openSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { ReadStream } from 'node:tty';
import { invalid } from '../../contract/errors.js';
import { forgetNextSignal, nextSignal } from '../signals.js';

/** The keyboard, even when stdin has brought the audience. */
function openKeyboard(): ReadStream {
  if (process.stdin.isTTY && !process.stdin.readableEnded) return process.stdin;
  try {
    return new ReadStream(openSync(process.platform === 'win32' ? '\\\\.\\CONIN$' : '/dev/tty', 'r'));
  } catch (cause) {
    throw invalid('There is no keyboard to ask on. Add --yes', { cause });
  }
}

/** Asks on the terminal. Anything but a yes is a no, Ctrl-C and Ctrl-D included. */
export async function confirm(question: string): Promise<boolean> {
  const input = openKeyboard();
  const lines = createInterface({ input, terminal: false });
  process.stderr.write(`\n${question} [y/N] `);
  const answer = await Promise.race([once(lines, 'line'), once(lines, 'close'), nextSignal().then(() => [])]);
  forgetNextSignal();
  lines.close();
  input.destroy();
  if (answer.length === 0) process.stderr.write('\n');
  return /^\s*y(es)?\s*$/i.test(answer[0] ?? '');
}
