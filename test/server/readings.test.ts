import { expect, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { hello, until } from '../support/harness.js';
import { serverFor } from './support.js';

test('campaigns that come at once wait their turn to be read', async (context) => {
  const { call, emulator } = await serverFor(context);
  const tokens = makeTokens(24);
  const start = (at) =>
    call('POST', '/api/campaigns', { message: hello, to: { rows: tokens.slice(2 * at, 2 * at + 2) } });
  const replies = await Promise.all(Array.from({ length: 12 }, (_, at) => start(at)));
  expect(replies.filter(({ status }) => status >= 300)).toEqual([]);
  await until(() => tokens.every((token) => emulator.ledger.deliveriesTo(token) === 1));
});
