import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { hello, lost } from '../support/harness.js';
import { serverFor } from './support.js';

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
