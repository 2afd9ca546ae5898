// Failures of work that nobody waits for must still be told.

import { expect, test } from 'vitest';
import { Webhook, webhookLimits } from '../../src/server/webhooks/webhook.js';
import { emulatorFor, serviceFor, until } from '../support/harness.js';
import { Sqlite } from '../support/sqlite.js';
import { newFile } from './support.js';

async function serviceWithout(context, table, prepare = async (_service) => {}) {
  const store = newFile(context);
  const opened = await serviceFor(context, await emulatorFor(context), { store }, { start: false });
  await prepare(opened.service);
  new Sqlite(store).exec(`alter table ${table} rename to gone`).close();
  return opened;
}

test('retention that fails is reported, and sending goes on', async (context) => {
  const { service, events, send } = await serviceWithout(context, 'audiences');
  await service.start();
  const { message } = await until(() => events.find(({ type }) => type === 'store-failed'));
  expect(message).toMatch(/Old data could not be removed.*no such table: audiences/);
  expect(await send({ token: 'a' })).toMatchObject({ outcome: 'accepted' });
});

test('a webhook whose outbox fails says so, once', async (context) => {
  const lines = [];
  const log = { child: () => log, error: (fields, message) => lines.push({ ...fields, message }) };
  const config = { url: 'http://127.0.0.1:9/never-called', secret: 'secret', events: ['dead'] };
  const webhook = new Webhook(config, log, { ...webhookLimits, gatherMs: 5 });
  await serviceWithout(context, 'webhook_outbox', (service) => webhook.serve(service));
  await until(() => lines.length > 0);
  await webhook.close();
  expect(lines).toMatchObject([{ message: 'webhook outbox failed', cause: expect.stringMatching(/no such table/) }]);
});
