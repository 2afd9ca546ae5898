import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCli } from '../support/cli.js';
import { tempFolder } from '../support/harness.js';

test('a plan shows its reading in the terminal and in its report', async (context) => {
  const cwd = tempFolder(context);
  const message = { notification: { title: 'Hi {{ name }}' }, locales: { de: { notification: { title: 'Hallo' } } } };
  writeFileSync(join(cwd, 'message.json'), JSON.stringify(message));
  writeFileSync(join(cwd, 'users.csv'), 'token,name,lang,tz\na,Ada,de_AT,Vienna\nb,Bo,ko,Seoul\nb,Bo,ko,Seoul\n');
  const args = 'plan message.json --to users.csv --at-local 2099-03-01T09:00 --report plan.md'.split(' ');
  const { stdout } = await runCli(context, args, { cwd });
  for (const text of [stdout, readFileSync(join(cwd, 'plan.md'), 'utf8').replaceAll('\\', '')]) {
    expect(text).toContain('token for targets; lang for locales; tz for zones; name for the message');
    expect(text).toContain('1 de; the default text for 1 (1 ko)');
    expect(text).toContain('1 repeating an earlier row');
    expect(text).toMatch(/Asia\/Seoul\W+1\W+2099-03-01 09:00.*\n.*Europe\/Vienna\W+1\W+2099-03-01 09:00/);
  }
});
