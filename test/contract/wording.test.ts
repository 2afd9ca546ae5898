import { readdirSync, readFileSync } from 'node:fs';
import { transformSync } from 'esbuild';
import { expect, test } from 'vitest';
import { inPageWords } from '../../dashboard/ui/words.js';
import { errorInFlags, inFlags } from '../../src/cli/terminal/vocabulary.js';
import { campaignOptions } from '../../src/contract/campaign-options.js';
import { readOptions } from '../../src/contract/declare.js';
import { errorFromJson, errorToJson, PushpaceError } from '../../src/contract/errors.js';

const belowTheCli = /^(audience|client|engine|fcm|library|message|policy|service|store)\b.*\.ts$/;
const flagOrCommand =
  /(?<=[ ("'`])--(?!this)(?:[a-z][a-z-]+|\$\{)|pushpace (?:send|resume|status|pause|cancel|rollout|worker)\b/g;

test("no text below the interfaces names one of the CLI's flags or commands", () => {
  const folder = new URL('../../src/', import.meta.url);
  const found = readdirSync(folder, { recursive: true })
    .filter((name) => belowTheCli.test(name))
    .flatMap((name) => {
      const source = readFileSync(new URL(name, folder), 'utf8');
      if (!source.match(flagOrCommand)) return [];
      // Comments may speak of flags, so they are taken out.
      const { code } = transformSync(source, { loader: 'ts', minify: true });
      return (code.match(flagOrCommand) ?? []).map((words) => `${name}: ${words}`);
    });
  expect(found).toEqual([]);
});

test('each interface words an error in its own terms, and leaves what a user wrote alone', () => {
  const message = 'The campaign "a `rate` b" is unfinished. Finish it with `resume`, or add `again: true`';
  const error = errorFromJson(
    errorToJson(new PushpaceError('conflict', message, { option: 'again', campaign: 'a b' })),
  );
  expect(errorInFlags(error)).toBe(
    `The campaign "a \`rate\` b" is unfinished. Finish it with "pushpace resume 'a b'", or add --again`,
  );
  expect(inPageWords(message)).toBe(
    'The campaign "a `rate` b" is unfinished. Finish it with “Resume”, or add “Send again”',
  );
  expect(inFlags('Add `spread: 5m` or `quietWindows: false`, and not `constructor`')).toBe(
    'Add --spread 5m or --no-quiet-windows, and not `constructor`',
  );
});

test('a bad value names its option as each interface does', () => {
  let error: unknown;
  try {
    readOptions('an option', campaignOptions, { nightHours: 'late' });
  } catch (thrown) {
    error = thrown;
  }
  expect(error).toMatchObject({ option: 'nightHours', message: 'nightHours: write it like 22:00-08:00' });
  expect(errorInFlags(error)).toBe('--night-hours: write it like 22:00-08:00');
  expect(inPageWords(error.message, error.option)).toBe('“Night hours”: write it like 22:00-08:00');
});
