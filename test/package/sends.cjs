// What every toolchain must be able to do with the installed package. The settings come from the environment.
// A `require` here would itself fail in an ESM bundle, before any sender is opened.
const assert = process.getBuiltinModule('node:assert/strict');

/** Makes 7 deliveries. The campaign loads the parts that load only when used: globs, JSON and templates. */
module.exports = async function sends({ createSender, PushpaceError }, { getMessaging }) {
  const sender = await createSender();
  assert.equal((await sender.send({ token: 'a' })).outcome, 'accepted');
  await assert.rejects(async () => sender.send({}), PushpaceError);
  await sender.close();

  const messaging = getMessaging();
  assert.equal((await messaging.sendEachForMulticast({ tokens: ['b', 'c'] })).successCount, 2);
  await messaging.close();

  const stored = await createSender({ config: 'config.json' });
  const message = { notification: { title: 'Hi {{ name | upcase }}' } };
  const campaign = await stored.campaign({ message, to: { files: ['part-*.csv'] } });
  assert.equal((await campaign.done()).accepted, 4);
  await stored.close();
};
