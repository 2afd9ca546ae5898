import { join } from 'node:path';
import { test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { hello, lost } from '../support/harness.js';
import { Sqlite } from '../support/sqlite.js';
import { adminKey, serverFor } from './support.js';

test('the service runs beside the HTTP thread, and the API works across the two', async (context) => {
  const { expect } = context;
  const { call, send, upload, run, emulator, folder } = await serverFor(context, { settings: { threads: 1 } });
  const [single, ...tokens] = makeTokens(50);
  expect((await send(single)).status).toBe(200);
  const { id } = await run({ message: hello, to: { uploads: [await upload('a.txt', tokens.join('\n'))] } });
  expect(lost(emulator, [single, ...tokens])).toEqual([]);
  expect((await call('GET', `/api/campaigns/${id}/results`)).text.trim().split('\n')).toHaveLength(tokens.length);
  const refused = await call('POST', '/api/plans', { message: hello, to: { rows: tokens }, atLocal: 'noon' });
  expect(refused.json.error).toMatchObject({ code: 'invalid-input', option: 'atLocal' });

  // This thread is the server's HTTP thread. It gives no turn to its event loop until the engine has renewed its lease.
  const store = new Sqlite(join(folder, 'store.db'), { readonly: true });
  context.onTestFinished(() => void store.close());
  const leaseEnd = () => store.prepare('select max(expires_at) from workers').pluck().get();
  const before = leaseEnd();
  const neverSet = new Int32Array(new SharedArrayBuffer(4));
  for (let waits = 0; waits < 1500 && leaseEnd() === before; waits++) Atomics.wait(neverSet, 0, 0, 20);
  expect(leaseEnd()).toBeGreaterThan(before);
});

test('the gateway and the gate go on while a heavy template is being rendered', async (context) => {
  const { expect } = context;
  const { server, send, upload, emulator } = await serverFor(context, {
    settings: { threads: 1, quotaPerMinute: 1200 },
  });
  // Rendering this for every row is far more work than the sends below, so they finish first only by running beside it.
  const body =
    '{% for i in (1..50) %}{% for j in (1..40) %}{% assign n = name | upcase %}{% endfor %}{% endfor %}{{ n }}';
  const rows = makeTokens(20_000).map((token) => `${token},Ann`);
  const to = { uploads: [await upload('people.csv', `token,name\n${rows.join('\n')}`)] };
  const givingUp = new AbortController();
  const planning = fetch(`${server.url}/api/plans`, {
    method: 'POST',
    headers: { authorization: `Bearer ${adminKey}`, 'content-type': 'application/json' },
    body: JSON.stringify({ message: { notification: { body } }, to }),
    signal: givingUp.signal,
  }).then(
    (response) => response.text(),
    () => 'unfinished',
  );

  const tokens = makeTokens(40);
  for (const token of tokens) expect((await send(token)).headers.get('pushpace-outcome')).toBe('accepted');
  givingUp.abort();
  expect([await planning, lost(emulator, tokens)]).toEqual(['unfinished', []]);
});
