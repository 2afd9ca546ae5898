// Exports spell one user id in several ways. Opt-outs and lookups must agree with exclusion lists on which are the same.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../support/harness.js';
import { jobsFor, people } from './rig.js';

const uuid = '6f9619ff-8b86-d011-b42d-00c04fc964ff';
const exported = ['Ana@Example.com', uuid.toUpperCase(), '12.0', 'AbCd'];
const typed = ['ana@example.COM', uuid, '12', 'abcd'];

test('addresses and UUIDs match in any case, and whole numbers with or without ".0"', async (context) => {
  const { service, prepare, sendFor, ledger } = await jobsFor(context, join(tempFolder(context), 'store.db'));
  const tokens = people(4);
  await service.suppress(typed);
  const { plan, draft } = await prepare(tokens.map((token, index) => ({ token, user_id: exported[index] })));
  await service.launch(draft);
  await sendFor(2000);
  expect(tokens.map((token) => ledger.deliveriesTo(token))).toEqual([0, 0, 0, 1]);
  expect(plan.skipped.suppressed.count).toBe(3);

  const found = await Promise.all(typed.map((who) => service.lookup(who)));
  expect(found.map(({ messages }) => messages.map(({ userId }) => userId))).toEqual([
    ...exported.slice(0, 3).map((id) => [id]),
    [],
  ]);
  expect((await service.suppressions({ who: exported[0] })).suppressions).toMatchObject([{ who: typed[0] }]);
  expect(await service.suppress(['ANA@example.com', 'Ben@example.com', 'ben@example.com'])).toBe(1);
  expect(await service.unsuppress(exported)).toBe(3);
});
