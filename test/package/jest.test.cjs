const sends = require('./sends.cjs');

test('it sends', () => sends(require('pushpace'), require('pushpace/admin')), 60_000);

test('the emulator runs in the test, and so does a sender with no threads', async () => {
  const emulator = await require('pushpace/emulator').startEmulator();
  const credentials = { getAccessToken: async () => ({ access_token: 'test', expires_in: 3600 }) };
  const options = { endpoint: emulator.url, projectId: 'demo-project', credentials, store: ':memory:', threads: 0 };
  const sender = await require('pushpace').createSender(options);
  await (await sender.campaign({ message: { data: { name: '{{ name }}' } }, to: { files: ['part-*.csv'] } })).done();
  await sender.close();
  await emulator.close();
  expect(emulator.ledger.deliveries).toBe(4);
}, 60_000);
