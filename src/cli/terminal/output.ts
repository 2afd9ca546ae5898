// Results go to stdout, and everything else to stderr.
import { type ErrorJson, errorToJson, PushpaceError } from '../../contract/errors.js';
import { plain } from '../../report/format.js';
import { escapeControls } from '../../text/safe-text.js';
import { errorInFlags } from './vocabulary.js';

export { quoted } from './vocabulary.js';

export const exitCodes = { finished: 0, incomplete: 1, refused: 2, resumable: 3 } as const;

/** Read from the raw arguments, so that it also holds for those that cannot be parsed. */
export const wantsJson = process.argv.includes('--json');

let jsonPrinted = false;
let changed = false;

const asText = (lines: string[]) => `${lines.flatMap((text) => text.split('\n').map(plain)).join('\n')}\n`;

/** Progress, logs and advice. */
export function say(...lines: string[]): void {
  if (lines.length > 0) process.stderr.write(asText(lines));
}

/** Whether the caller may write the one JSON value. True only once. */
export function claimJson(): boolean {
  const first = !jsonPrinted;
  jsonPrinted = true;
  return first;
}

export function printJson(value: unknown): void {
  if (wantsJson && claimJson()) process.stdout.write(`${escapeControls(JSON.stringify(value ?? null))}\n`);
}

/** A command's result: `value` with --json, and else `lines`. */
export function print(value: unknown, ...lines: string[]): void {
  if (wantsJson) printJson(value);
  else if (lines.length > 0) process.stdout.write(asText(lines));
}

export function errorJson(error: unknown): ErrorJson<string> {
  const known = error instanceof PushpaceError ? errorToJson(error) : { code: 'unexpected' };
  return { ...known, message: errorInFlags(error) };
}

/** The command has changed something, or may have. From now on no error can pass for a refusal. */
export function noteChange(): void {
  changed = true;
}

export function reportError(error: unknown): void {
  say(`pushpace: ${process.env.PUSHPACE_DEBUG && error instanceof Error ? error.stack : errorInFlags(error)}`);
  printJson({ error: errorJson(error) });
  const mayPass = error instanceof PushpaceError && (error.code === 'halted' || error.code === 'store-failed');
  process.exitCode = mayPass || changed ? exitCodes.resumable : exitCodes.refused;
}
