import { test } from 'vitest';
import { rigFor } from './rig.js';

test('control codes in a cell or a file name never reach the terminal', async (context) => {
  const { write, tokens, run, look } = await rigFor(context, 1);
  const hostile = 'a\u001b[2J\u009b2J\u202eb';
  write(hostile, `id,token,name\n${hostile},${tokens[0]},${hostile}\n`);
  write('hello.json', { notification: { title: 'Hi {{ name }}' } });
  const sent = await run(['send', 'hello.json', '--to', hostile]);
  const [planned, listed] = await Promise.all([
    run(['plan', 'hello.json', '--to', hostile]),
    look('results --format csv'),
  ]);
  context.expect(planned.json.sample.notification.title).toBe(`Hi ${hostile}`);
  context.expect(listed.stdout).toContain(tokens[0]);
  for (const { stdout, stderr } of [sent, planned, listed]) {
    context.expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  }
});
