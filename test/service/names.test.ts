import { expect, test, vi } from 'vitest';
import { jobsFor } from './rig.js';

const suffixes = vi.hoisted(() => ['aaaaaa', 'aaaaaa', 'bbbbbb']);
vi.mock('node:crypto', async (original) => {
  const crypto = await original<typeof import('node:crypto')>();
  const randomBytes = (size) => (size === 3 ? Buffer.from(suffixes.shift(), 'hex') : crypto.randomBytes(size));
  return { ...crypto, randomBytes };
});

test('two campaigns that draw the same name in one minute both start', async (context) => {
  const { run } = await jobsFor(context, ':memory:');
  const ids = [(await run(['one'])).status.id, (await run(['two'])).status.id];
  expect(ids).toEqual(['20270301-1002-aaaaaa', '20270301-1002-bbbbbb']);
});
