// An opt-out that is confirmed covers someone, and whoever adds one learns what it cannot cover.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { forms, rig } from '../../library/rig.js';
import { emulatorFor, hello, serviceFor, tempFolder } from '../../support/harness.js';
import { jobsFor } from '../rig.js';

const jobs = (context) => jobsFor(context, join(tempFolder(context), 'store.db'));
const [token, otherToken] = makeTokens(2);

test('names and categories that would cover nobody are refused, and nothing is added', async (context) => {
  const { service } = await jobs(context);
  for (const [name, why] of [
    ['a16, a17', 'several names'],
    [`${token} ${otherToken}`, 'several names'],
    ['"a22"', 'quotes'],
    ['1.23457E+17', 'spreadsheet'],
    ['jos\ufffd', 'decoded'],
  ])
    await expect(service.suppress(['u1', name]), name).rejects.toThrow(why);
  await expect(service.suppress(['u1'], { category: 'offers, news' })).rejects.toThrow('one at a time');
  await expect(service.suppress(['u1'], { category: 'Everything' })).rejects.toThrow('give none');
  expect((await service.suppressions()).total).toBe(0);
  expect(await service.suppress(["o'neil", 'Ana Lee', "'a' in topics || 'b' in topics"])).toBe(3);
});

test('a name or a category that looks like a slip is taken if the store has it', async (context) => {
  const { service, run, sendFor, ledger } = await jobs(context);
  await run([{ token, user_id: 'cn=ana,dc=example' }, { token: otherToken }], { category: 'all' });
  expect(await service.suppress(['cn=ana,dc=example'], { category: 'all' })).toBe(1);
  await sendFor(2000);
  expect([token, otherToken].map((target) => ledger.deliveriesTo(target))).toEqual([0, 1]);
});

test("a single send is found by its user id in either form, and its key is not taken for a person's", async (context) => {
  const { service, send } = await serviceFor(context, await emulatorFor(context));
  await send({ token, ...hello }, { key: 'order-17', userId: 'jose\u0301' });
  await send({ token, ...hello }, { key: 'u2', userId: 'u2' });
  for (const who of ['jose\u0301', 'jos\u00e9']) expect((await service.lookup(who)).messages).toHaveLength(1);
  await expect(service.suppress(['order-17'])).rejects.toThrow(/key of a single send.*"jose\u0301"/);
  expect(await service.suppress(['u2'])).toBe(1);
});

test('a new category that is close to one in use is pointed out', async (context) => {
  const { service, run } = await jobs(context);
  await run([token], { category: 'offers' });
  await service.suppress([token], { category: 'Breaking news' });
  expect(await service.categories()).toEqual(['breaking news', 'offers']);
  const warningsFor = async (category) => (await service.planSuppression([token], { category })).warnings;
  expect(await warningsFor('offer')).toEqual([expect.stringMatching(/"offer" is new, and "offers"/)]);
  expect(await warningsFor('breaking-news')).toHaveLength(1);
  for (const category of ['offers', 'scores']) expect(await warningsFor(category)).toEqual([]);
  const { warnings } = await service.plan({ message: hello, to: { rows: [otherToken] }, category: 'offer' });
  expect(warnings).toEqual([expect.stringMatching(/"offer" is new/)]);
});

test('a draft is not launched past an opt-out that came after its plan, and that could not reach it', async (context) => {
  const { service, prepare } = await jobs(context);
  const { draft } = await prepare([token]);
  await service.suppress(['u1']);
  await expect(service.launch(draft)).rejects.toThrow('`idColumn: none`');
  expect(await service.campaigns()).toEqual([]);
});

test('the unfinished campaigns that a user id cannot reach are named', async (context) => {
  const { service, run } = await jobs(context);
  await run([token], { id: 'cancelled' });
  await service.cancel('cancelled');
  await run([token], { id: 'tokens', again: true });
  await run([{ token, member_no: 7 }], { id: 'members', category: 'offers', again: true });
  await run([{ token, user_id: 7 }], { id: 'users', category: 'offers', again: true });
  const unreachable = async (who, category) => (await service.planSuppression([who], { category })).unreachable;
  expect(await unreachable('7')).toEqual(['members', 'tokens']);
  expect(await unreachable('7', 'offers')).toEqual(['members']);
  expect(await unreachable(token)).toEqual([]);
});

test.for(forms)('a sender $form checks opt-outs and lists the categories', async (form, context) => {
  const { sender } = await rig(context, form);
  await sender.campaign({
    id: 'sale',
    message: hello,
    to: [token],
    category: 'offers',
    at: new Date(Date.now() + 3_600_000),
  });
  expect((await sender.planSuppression(['u1'])).unreachable).toEqual(['sale']);
  expect(await sender.categories()).toEqual(['offers']);
});
