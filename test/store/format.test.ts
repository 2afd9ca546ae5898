import { readFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { emulatorFor, serviceFor } from '../support/harness.js';
import { Sqlite } from '../support/sqlite.js';
import { newFile } from './support.js';

test('a store of format 1 opens, remembers what it knew, and its campaigns finish', async (context) => {
  const dump = readFileSync(new URL('fixtures/format-1.small.sql', import.meta.url), 'utf8');
  // A minute later, when its retry is due and nothing has expired.
  const aheadMs = Number(/as it was at (\d+)/.exec(dump)[1]) + 60_000 - Date.now();
  const { now } = Date;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + aheadMs);
  context.onTestFinished(() => clock.mockRestore());
  const store = newFile(context);
  new Sqlite(store).exec(dump).close();
  const emulator = await emulatorFor(context, { ledger: 'full' });
  const { service, results, send, run } = await serviceFor(context, emulator, {
    store,
    projectId: 'demo',
    destination: 'fixture',
  });

  await service.resume('begun');
  expect(await service.wait('begun')).toMatchObject({ state: 'finished', total: 5, accepted: 3, dead: 1, skipped: 1 });
  expect(await service.wait('waiting')).toMatchObject({ state: 'finished', accepted: 3 });
  expect(await results('begun')).toEqual(
    expect.arrayContaining([
      expect.objectContaining({
        target: 'sent',
        row: 1,
        messageId: expect.stringMatching(/^projects\/demo\/messages\//),
      }),
      expect.objectContaining({ target: 'retried', row: 3, attempts: 2, maybeSent: true }),
    ]),
  );
  expect(await send({ token: 'single', data: { code: '1' } }, { key: 'once' })).toMatchObject({ outcome: 'accepted' });
  expect(await run(['dead-token'])).toMatchObject({ skipped: 1 });
  expect(await service.takeWebhookBatch({ hook: 'hook', topic: 'dead' }, 1000)).toMatchObject({
    events: [{ type: 'token.dead', data: { target: 'dead-token' } }],
  });
  expect(emulator.ledger.log.map(({ message }) => message.notification.title).sort()).toEqual(
    ['FIRST', 'RETRIED', 'SECOND', 'THIRD'].map((name) => `Hello ${name}`),
  );
});
