// Calls that another process overtakes, by replacing the saved audience before each of their reads in turn.
import { join } from 'node:path';
import { DefaultQueryExecutor } from 'kysely';
import { expect, test, vi } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { tempFolder } from '../../support/harness.js';
import { erasureRig } from '../people/erasure-rig.js';

const tokens = makeTokens(3);
const fans = (plan, count = 2) => ({ rows: tokens.slice(0, count).map((token) => ({ token, plan })) });

/** Yields the answer of `call` once for each of its statements that match `reads`, with `overtake` run before that one. */
async function* answersOf(call, reads, overtake) {
  const { executeQuery } = DefaultQueryExecutor.prototype;
  for (let turn = 1; ; turn++) {
    let count = 0;
    const spy = vi.spyOn(DefaultQueryExecutor.prototype, 'executeQuery').mockImplementation(async function (query) {
      if (reads.test(query.sql) && ++count === turn) await overtake();
      return executeQuery.call(this, query);
    });
    const answer = await call().finally(() => spy.mockRestore());
    if (count < turn) return;
    yield answer;
  }
}

async function twoServices(context) {
  const { service, open } = await erasureRig(context, join(tempFolder(context), 'store.db'));
  return [service, await open()];
}

test('a lookup has one row of someone who is in both the old audience and the new', async (context) => {
  const [service, other] = await twoServices(context);
  const save = () => other.addAudience('fans', fans('gold'));
  await save();
  const found = [];
  for await (const { savedRows } of answersOf(() => service.lookup(tokens[0]), /^select/, save)) found.push(savedRows);
  expect(found.length).toBeGreaterThan(3);
  expect(found).toMatchObject(found.map(() => [{ audience: 'fans', target: tokens[0], values: { plan: 'gold' } }]));
});

test('saving answers with the audience that it saved', async (context) => {
  const [service, other] = await twoServices(context);
  const save = () => service.addAudience('fans', fans('gold'));
  const replace = () => other.addAudience('fans', fans('silver', 3));
  await save();
  const totals = new Set();
  for await (const { total } of answersOf(save, /^select \* from "audiences"/, replace)) totals.add(total);
  expect([...totals]).toEqual([2]);
});
