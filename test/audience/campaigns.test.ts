// What a campaign does with a reading, judged by what reaches FCM.
import { Readable } from 'node:stream';
import iconv from 'iconv-lite';
import { expect, test } from 'vitest';
import { rig } from '../library/rig.js';
import { serverFor } from '../server/support.js';
import { hello } from '../support/harness.js';
import { A, B } from './support.js';

const saying = (body) => ({ notification: { body } });

test('too few or too many rows send and save nothing', async (context) => {
  const { sender, emulator } = await rig(context);
  const start = (expectRows) => sender.campaign({ id: 'sale', message: hello, to: [A, B, ''], expectRows });
  await expect(start('4..')).rejects.toThrow(/has 3 rows, and `expectRows` asks for at least 4/);
  await expect(start('..2')).rejects.toThrow(/more than the 2 rows/);
  await expect(start('5..4')).rejects.toThrow(/write it like/);
  await expect(sender.saveAudience('a', [A], { expectRows: '2' })).rejects.toMatchObject({ option: 'expectRows' });
  expect(emulator.ledger.requests).toBe(0);
  await (await start('3..3')).done();
  expect(emulator.ledger.requests).toBe(2);
});

test('an upload is decoded as the request says', async (context) => {
  const { upload, run, call, emulator } = await serverFor(context, { fcm: { ledger: 'full' } });
  const to = { uploads: [await upload('a.csv', iconv.encode(`token,name\n${A},美玲\n`, 'big5'))] };
  const request = { message: saying('{{ name }}'), to };
  expect((await call('POST', '/api/campaigns', request)).json.error).toMatchObject({ option: 'encoding' });
  await run({ ...request, encoding: 'big5' });
  expect(emulator.ledger.log.map(({ message }) => message.notification.body)).toEqual(['美玲']);
});

test('a misspelt column or field is reported with the real ones', async (context) => {
  const { sender } = await rig(context);
  const to = () => Readable.from([Buffer.from(`token,first_name\n${A},Ada\n`)], { objectMode: false });
  const listed = 'The columns are "token", "first_name"';
  await expect(sender.campaign({ message: saying('{{ frist_name }}'), to: to() })).rejects.toThrow(listed);
  const message = { ...saying('Hi {{ frist_name | default: "you" }}'), andriod: {} };
  expect((await sender.plan({ message, to: to() })).warnings).toEqual([
    expect.stringContaining(listed),
    expect.stringContaining('Did you mean "android"?'),
  ]);
});

test('one bad cell stops a campaign before it starts, however late it comes and also in a saved audience', async (context) => {
  const { sender, emulator } = await rig(context);
  const rows = Array.from({ length: 20_100 }, (_, at) => ({
    token: `made-up-${at}`,
    n: at === 20_050 ? 'n/a' : '1000',
  }));
  const message = saying('{{ n | plus: 1 }}');
  await expect(sender.campaign({ message, to: rows })).rejects.toThrow(/rows:20051: .*column "n", "n\/a"/);
  await sender.saveAudience('a', rows.slice(20_000));
  await expect(sender.campaign({ message, to: { saved: 'a' } })).rejects.toThrow(/"n\/a" is not a number/);
  expect(emulator.ledger.requests).toBe(0);
});

test('2.300 in a file with decimal commas is an error where it is used as a number', async (context) => {
  const { sender } = await rig(context);
  const file = (text) => Readable.from([Buffer.from(text)], { objectMode: false });
  const european = `token;n\n${A};2.300\n${B};15\n`;
  const sum = saying('{{ n | plus: 1 }}');
  const doubt = /:2: in the column "n", "2.300" could be 2300 or 2.3/;
  await expect(sender.plan({ message: sum, to: file(european) })).rejects.toThrow(doubt);
  await expect(sender.plan({ message: hello, to: file(european), where: ['n>1000'] })).rejects.toThrow(doubt);
  await expect(sender.plan({ message: sum, to: file(`token,n\n${A},2.300\n${B},"1,5"\n`) })).rejects.toThrow(doubt);
  await sender.saveAudience('a', file(european));
  await expect(sender.campaign({ message: sum, to: { saved: 'a' } })).rejects.toThrow(doubt);

  const bodyOf = async (message, text) => (await sender.plan({ message, to: file(text) })).sample.notification.body;
  expect(await bodyOf(saying('{{ n }}'), european)).toBe('2.300');
  expect(await bodyOf(sum, european.replaceAll(';', ','))).toBe('3.3');
  expect(await bodyOf(sum, european.replace(';15', ';1.5'))).toBe('3.3');
});

test('zones in bare minutes are asked about, even with a default zone', async (context) => {
  const { sender } = await rig(context);
  const request = { message: hello, to: [{ token: A, tz: 300 }], atLocal: '09:00', defaultZone: 'UTC' };
  await expect(sender.plan(request)).rejects.toMatchObject({ option: 'offsetMinutes' });
  const { startMs } = await sender.plan({ ...request, offsetMinutes: 'west' });
  expect(new Date(startMs).getUTCHours()).toBe(14);
});
