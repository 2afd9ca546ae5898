import { expect, test } from 'vitest';
import { resolveSettings } from '../../src/contract/settings.js';
import { makeTokens } from '../../src/emulator/index.js';
import { createSender } from '../../src/library/index.js';
import { startServer } from '../../src/server/index.js';
import { emulatorFor, hello } from '../support/harness.js';

const apiKey = 'a-key-for-the-erasure-test';

test('a thin client exports single sends and erases a person, and the log does not keep their name', async (context) => {
  const emulator = await emulatorFor(context);
  const settings = resolveSettings({ options: { endpoint: emulator.url, projectId: 'demo', threads: 0, ramp: '0s' } });
  const server = await startServer({ settings, port: 0, apiKey, logLevel: 'silent' });
  context.onTestFinished(() => server.close());
  const sender = await createSender({ server: server.url, apiKey });
  context.onTestFinished(() => sender.close());
  const [token] = makeTokens(1);
  const { id } = await sender.send({ ...hello, token }, { userId: 'anna-k' });
  async function exported(since) {
    const records = [];
    for await (const record of sender.singleResults({ since })) records.push(record);
    return records;
  }
  expect(await exported(new Date(0))).toMatchObject([{ id, target: token, userId: 'anna-k', outcome: 'accepted' }]);
  expect(await exported(new Date(Date.now() + 60_000))).toEqual([]);

  expect(await sender.planErasure(['anna-k'])).toMatchObject({ devices: 1, singleSends: 1 });
  await sender.erase(['anna-k']);
  const csv = await fetch(`${server.url}/api/messages/export?format=csv`, {
    headers: { authorization: `Bearer ${apiKey}` },
  });
  expect(await csv.text()).toMatch(/^target,.*,userId,campaign,version,category,dryRun,endedAt\n,accepted,/);
  expect(await sender.audit({ subject: 'anna-k' })).toMatchObject([{ action: 'erase', details: { singleSends: 1 } }]);
  expect(JSON.stringify(await sender.audit())).not.toContain('anna-k');
});
