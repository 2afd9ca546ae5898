import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import { expect, test, vi } from 'vitest';
import { jobsFor } from './rig.js';

test('two campaigns that draw the same name in one minute both start', async (context) => {
  const suffixes = ['aaaaaa', 'aaaaaa', 'bbbbbb'];
  const { randomBytes } = crypto;
  const spy = vi
    .spyOn(crypto, 'randomBytes')
    .mockImplementation((size) => (size === 3 ? Buffer.from(suffixes.shift(), 'hex') : randomBytes(size)));
  syncBuiltinESMExports();
  context.onTestFinished(() => {
    spy.mockRestore();
    syncBuiltinESMExports();
  });
  const { run } = await jobsFor(context, ':memory:');
  const ids = [(await run(['one'])).status.id, (await run(['two'])).status.id];
  expect(ids).toEqual(['20270301-1002-aaaaaa', '20270301-1002-bbbbbb']);
});
