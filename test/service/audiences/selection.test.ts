// A campaign to a saved audience refers to its rows. It must do exactly what a campaign to the file would.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { Variant } from '../../../src/message/templates/variant.js';
import { newFile } from '../../store/support.js';
import { emulatorFor, hello, serviceFor, tempFolder } from '../../support/harness.js';
import { hasPostgres, sharedPostgres } from '../../support/postgres.js';
import { Sqlite } from '../../support/sqlite.js';

const postgres = sharedPostgres();
const greeting = { notification: { title: 'Hi {{ name }}' } };
const zones = ['Europe/Berlin', 'Asia/Tokyo', 'America/Lima'];

async function rigFor(context, options = {}, how = {}) {
  const emulator = await emulatorFor(context, { ledger: 'full' });
  const rig = await serviceFor(context, emulator, options, how);
  const folder = tempFolder(context);
  let lists = 0;
  return {
    ...rig,
    emulator,
    /** What has arrived since it was last asked. */
    arrivals: () =>
      emulator.ledger.log
        .splice(0)
        .map(({ message }) => `${message.token} ${message.notification.title}`)
        .sort(),
    listOf(names) {
      const path = join(folder, `list-${lists++}.csv`);
      writeFileSync(path, `user_id\n${names.join('\n')}\n`);
      return [path];
    },
  };
}

const tokens = makeTokens(3000);
const rowAt = (at) => ({
  token: tokens[at],
  user_id: `u${at}`,
  Name: `N${at}`,
  tier: at % 100,
  profile: { plan: at % 2 ? 'pro' : 'free' },
  timezone: zones[at % 3],
});
const everyone = tokens.map((_, at) => rowAt(at));
const fates = ({ results }) =>
  results.map(({ row, target, outcome, reason }) => `${row} ${target} ${outcome} ${reason}`).sort();

describe.each([
  ['SQLite', async () => ({})],
  ...(hasPostgres() ? [['PostgreSQL', async () => ({ store: await postgres.newStore() })]] : []),
])('on %s', (_, storeOf) => {
  test('a selection sends, plans and lists what its file would', async (context) => {
    const { service, run, arrivals, listOf } = await rigFor(context, await storeOf());
    const rows = [...everyone, { ...rowAt(7), user_id: 'u8', tier: 99 }, rowAt(9), { ...rowAt(1), token: 'null' }];
    await service.addAudience('all', { rows });
    await service.suppress(['u8', 'u1099']);
    const requests = [
      { where: ['tier=99'] },
      { where: ['tier>=40', 'profile.plan=pro'] },
      { exclude: listOf(['u8', 'u2500']) },
      { where: ['tier<10'], exclude: listOf(['u8']) },
      { message: hello },
    ];
    for (const given of requests) {
      const request = { message: greeting, again: true, ...given };
      const planned = await service.plan({ ...request, to: { saved: 'all' } });
      const fromFile = await run(rows, request);
      const arrived = arrivals();
      const fromSaved = await run({ saved: 'all' }, request);
      expect(arrivals()).toEqual(arrived);
      expect(fates(fromSaved)).toEqual(fates(fromFile));
      expect([planned.total, planned.toSend, fromSaved.accepted]).toEqual([
        rows.length,
        arrived.length,
        arrived.length,
      ]);
    }
  });

  test('a selection outlives the audience that it refers to, and can be looked up and resent', async (context) => {
    const { service, run, results, arrivals } = await rigFor(context, await storeOf());
    await service.addAudience('all', { rows: everyone });
    const { id } = await run({ saved: 'all' }, { message: greeting, where: ['tier<50'] });
    arrivals();
    await service.removeAudience('all');
    expect(await results(id)).toHaveLength(everyone.length);
    expect((await service.lookup('u1')).messages).toMatchObject([
      { outcome: 'accepted', message: { notification: { title: 'Hi N1' } } },
    ]);
    expect((await service.lookup(tokens[2099])).messages).toMatchObject([
      { outcome: 'skipped', reason: 'filtered', row: 2100 },
    ]);
    await run({ campaign: id, outcomes: ['accepted'] }, { message: greeting, where: ['tier=3'], again: true });
    expect(arrivals()).toEqual(
      everyone.flatMap(({ token, Name, tier }) => (tier === 3 ? `${token} Hi ${Name}` : [])).sort(),
    );
  });
});

test('a campaign copies only the rows that are too scattered to send from where they are', async (context) => {
  const store = newFile(context);
  const { service, launch, listOf } = await rigFor(context, { store }, { start: false });
  await service.addAudience('all', { rows: everyone });
  const file = new Sqlite(store);
  context.onTestFinished(() => file.close());
  const held = () => file.prepare('select sum(size) as size from blocks where source is null').get().size;
  const copies = async (request) => {
    const before = held();
    await launch({ saved: 'all' }, { message: greeting, again: true, ...request });
    return held() - before;
  };
  expect(await copies({ where: ['tier=1'] })).toBe(30);
  expect(await copies({ where: ['profile.plan=pro'] })).toBe(0);
  expect(await copies({ exclude: listOf(['u1']) })).toBe(0);
  expect(await copies({ atLocal: '09:00' })).toBe(0);
});

test('the plan for a whole saved audience counts its dead tokens and opt-outs', async (context) => {
  const { service, run, arrivals } = await rigFor(context);
  const rows = [...everyone.slice(0, 18), { token: 'dead-1', user_id: 'a' }, { token: 'dead-2', user_id: 'b' }];
  await service.addAudience('all', { rows });
  expect(await run(['dead-1', 'dead-2'])).toMatchObject({ dead: 2 });
  await service.suppress(['u1', 'u2', 'a']);
  const { draft, plan } = await service.prepare({ message: hello, to: { saved: 'all' } });
  expect(plan).toMatchObject({
    toSend: 16,
    skipped: { 'known-dead': { count: 2 }, suppressed: { count: 2, at: ['rows:2', 'rows:3'] } },
  });
  arrivals();
  await service.wait((await service.launch(draft)).status.id);
  expect(arrivals()).toHaveLength(16);
});

test("a saved audience's plan names its largest message, or none if its rows were not read", async (context) => {
  const { service } = await rigFor(context);
  await service.addAudience('all', {
    rows: [rowAt(0), { ...rowAt(1), Name: 'x'.repeat(5000) }].map(({ token, Name }) => ({ token, name: Name })),
  });
  const request = { message: greeting, to: { saved: 'all' } };
  expect((await service.plan(request)).largest).toMatchObject({ at: 'rows:2' });
  expect((await service.prepare(request)).plan.largest).toBeUndefined();
});

test('a device is left out if any of its rows is excluded or has opted out, whatever their order', async (context) => {
  const { service, run, arrivals, listOf } = await rigFor(context);
  await service.suppress(['u0']);
  const exclude = listOf(['u1']);
  const row = fc.record({ device: fc.nat(5), user: fc.option(fc.nat(4), { nil: undefined }), keep: fc.boolean() });
  const sample = fc.sample(fc.array(row, { minLength: 4, maxLength: 12, size: 'max' }), { numRuns: 12, seed: 1 });
  for (const drawn of sample) {
    const all = [{ device: 6, user: 4, keep: true }, ...drawn];
    const rows = all.map(({ device, user, keep }) => ({
      token: tokens[device],
      user_id: user === undefined ? null : `u${user}`,
      keep,
    }));
    await service.addAudience('some', { rows }, { force: true });
    for (const request of [{}, { exclude }, { exclude, where: ['keep=true'] }]) {
      const isLeftOut = (device) =>
        all.some((one) => one.device === device && (one.user === 0 || (one.user === 1 && request.exclude)));
      const devices = new Set(
        all.filter(({ device, keep }) => (keep || !request.where) && !isLeftOut(device)).map(({ device }) => device),
      );
      for (const to of [{ rows }, { saved: 'some' }]) {
        const { toSend } = await service.plan({ message: hello, to, again: true, ...request });
        const { total, results } = await run(to, { again: true, ...request });
        expect(arrivals()).toEqual([...devices].map((device) => `${tokens[device]} Hello`).sort());
        expect([toSend, total, results.length]).toEqual([devices.size, rows.length, rows.length]);
      }
    }
  }
});

test('excludeCampaigns leaves out whom a campaign has reached or still will, by user id and by device', async (context) => {
  const { service, run, launch, arrivals } = await rigFor(context);
  const [a, b, c, d, e, f, g] = tokens;
  const story = (title) => ({ message: { notification: { title } } });
  await run([{ token: a, user_id: 'ana' }, { token: b }, { token: 'dead-1', user_id: 'cy' }], {
    id: 'sent',
    ...story('One'),
  });
  await launch([{ token: e, user_id: 'eve' }], { id: 'waiting', at: '2999-01-01T00:00:00Z', ...story('Two') });
  await launch([{ token: f, user_id: 'fay' }], { id: 'cancelled', at: '2999-01-01T00:00:00Z', ...story('Three') });
  await service.cancel('cancelled');
  arrivals();
  const rows = [
    [c, 'ana'],
    [b, 'bo'],
    [d, 'cy'],
    [g, 'eve'],
    [f, 'fay'],
  ].map(([token, user_id]) => ({ token, user_id }));
  await service.addAudience('all', { rows });
  for (const to of [rows, { saved: 'all' }]) {
    const { results } = await run(to, { excludeCampaigns: ['sent', 'waiting', 'cancelled'], again: true });
    expect(arrivals()).toEqual([`${d} Hello`, `${f} Hello`].sort());
    expect(results.filter(({ reason }) => reason === 'excluded')).toHaveLength(3);
  }
  await expect(run(rows, { excludeCampaigns: ['misspelt'] })).rejects.toMatchObject({ code: 'not-found' });
});

test('a lookup of a user id that many rows share lets timers run, and renders only what it shows', async (context) => {
  const { service, launch } = await rigFor(context, {}, { start: false });
  const rows = makeTokens(4000).map((token) => ({ token, user_id: 'guest', name: 'Guest' }));
  const { id } = await launch(rows, { message: greeting });
  // Any of its rows may have been sent since the launch, for all that the lookup knows, so it must read every block.
  await sleep(5);
  await service.pause(id);
  const render = vi.spyOn(Variant.prototype, 'render');
  context.onTestFinished(() => render.mockRestore());
  let turns = 0;
  let turn = setImmediate(function count() {
    turns++;
    turn = setImmediate(count);
  });
  const found = await service.lookup('guest', { limit: 1 }).finally(() => clearImmediate(turn));
  expect(found).toMatchObject({ more: true, messages: [{ message: { notification: { title: 'Hi Guest' } } }] });
  expect(render).toHaveBeenCalledTimes(1);
  expect(turns).toBeGreaterThanOrEqual(8);
});
