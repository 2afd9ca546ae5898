// Fills every table through the product, erases one person, and searches all that the database has written.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { programs } from '../../../bench/postgres.js';
import { makeTokens } from '../../../src/emulator/index.js';
import { tables } from '../../../src/store/schema.js';
import { tempFolder } from '../../support/harness.js';
import { hasPostgres, query, sharedPostgres } from '../../support/postgres.js';
import { Sqlite } from '../../support/sqlite.js';
import { collect, erasureRig } from './erasure-rig.js';

const postgres = sharedPostgres();

/** No target, id or value, nor a digest of one, can be in these. Any other table must be filled below. */
const holdNobody = [
  ...['pushpace_format', 'moves', 'scopes', 'subscriptions', 'api_keys', 'usage', 'withdrawals', 'cap_counters'],
  ...['submission_markers', 'single_origins', 'campaign_keys', 'later_singles', 'tickets'],
];
/** These have rows only during a request, and after an erasure has begun. */
const endEmpty = ['cap_holds', 'erasure_names'];

const [phone, tablet, retrying, shared, onlySingles, ...rest] = makeTokens(1205);
const [dead, deadLongAgo] = makeTokens(2, 2).map((token) => `dead-${token.slice(5)}`);
const devices = [phone, tablet, retrying, shared, onlySingles, dead, deadLongAgo];
const anna = (token) => ({ token, user_id: 'Anna.K@example.com', name: 'Annabella', city: 'Zwickau', plan: 'pro' });
const others = rest.map((token, n) => ({
  token,
  user_id: `fan-${n}`,
  name: `Fan${n}x`,
  city: 'Bonn',
  plan: `p${n % 9}`,
}));
const fans = [
  { ...others[0], token: shared },
  ...others.slice(0, 600),
  ...[phone, tablet, retrying, shared, dead].map(anna),
  ...others.slice(600),
];
const traces = [
  'anna.k@',
  'annabella',
  'zwickau',
  ...devices.flatMap((token) => [token.slice(0, 22), token.slice(-30)]),
];

async function fillStore(context, store) {
  const faults = [{ answer: 'unavailable', targets: [retrying], retryAfter: 3000 }];
  const rig = await erasureRig(context, store, { faults });
  const { service, run, launch, submit, settle, clock } = rig;
  for (const topic of ['dead', 'message', 'campaign']) await service.subscribeWebhook({ hook: 'h', topic });
  await settle(service.setCap({ max: 100, per: '24h' }));
  await service.start();
  await service.addAudience('fans', { rows: fans });
  await run('deleted', [anna(deadLongAgo), anna(phone), others[1]], { message: { data: { a: '{{ city }}' } } });
  await service.deleteCampaign('deleted');
  await run('tokens-only', [phone, rest[1]], { message: { data: { b: '1' } } });
  await run('whole', [{ token: tablet, data: { note: 'Annabella' } }], { message: undefined });
  await run('own-target', undefined, { message: { token: phone, notification: { title: 'For Annabella' } } });
  await launch('selected', { saved: 'fans' }, { where: ['plan=pro'], category: 'offers' });
  await launch('file', fans.slice(590, 610), { idColumn: 'user_id', where: ['user_id!=anna.k@example.com,x'] });
  await launch('running', fans.slice(595, 615), { category: 'offers' });
  await clock.advance(3000);
  await settle(service.amend('running', { notification: { title: 'Hi {{ name }}' } }, { replaceSent: true }));
  await launch('scheduled', { saved: 'fans' }, { at: '2027-03-02T10:00:00Z' });
  await launch('views', { saved: 'fans' }, { at: '2027-03-02T10:00:00Z', where: ['plan!=p1'] });
  await submit(onlySingles, { userId: 'anna.k@example.com', key: 'order-1', replaceKey: 'score' });
  await submit(retrying, {}, { data: { name: 'Annabella' } });
  await submit(`malformed-${phone}`, { userId: 'anna.k@example.com' });
  await submit(dead);
  await service.suppress([tablet, 'anna.k@example.com', phone.slice(0, 22), 'fan-7'], { category: 'news' });
  async function* bytes() {
    yield Buffer.from(`token,name\n${phone},Annabella\n`);
  }
  await settle(service.addUpload({ name: 'a.csv', bytes: bytes() }, { count: 9, bytes: 1e6, keptMs: 1e7 }));
  await service.prepare({ id: 'draft', message: { data: { c: '{{ name }}' } }, to: { rows: [anna(phone)] } });
  await service.recordAccess([{ actor: 'a', action: 'lookup', subject: phone, isPersonal: true, details: {} }]);
  await launch('rehearsal', [anna(phone)], {}, await rig.open({ destination: 'elsewhere' }));
  await clock.advance(3000);
  return rig;
}

const databases = {
  SQLite: (context) => {
    const store = join(tempFolder(context), 'store.db');
    return {
      store,
      async count(table) {
        const file = new Sqlite(store);
        const { count } = file.prepare(`select count(*) as count from ${table}`).get();
        file.close();
        return count;
      },
      // Another process reads them, since closing the file here would drop this one's locks on it.
      bytes: () => execFileSync('cat', [store, `${store}-wal`].filter(existsSync), { maxBuffer: 2 ** 28 }),
    };
  },
  PostgreSQL: async () => {
    const store = await postgres.newStore();
    return {
      store,
      count: async (table) => Number((await query(store, `select count(*) from pushpace.${table}`))[0].count),
      bytes: () => execFileSync(join(dirname(programs.postgres), 'pg_dump'), [store], { maxBuffer: 2 ** 28 }),
    };
  },
};

for (const [name, open] of Object.entries(databases)) {
  test.skipIf(name === 'PostgreSQL' && !hasPostgres())(`no trace is left in ${name}`, async (context) => {
    const { store, count, bytes } = await open(context);
    const { service, erase, clock, sent } = await fillStore(context, store);
    function tracesLeft() {
      const text = bytes().toString('latin1').toLowerCase();
      const isThere = (trace) =>
        text.includes(trace.toLowerCase()) || text.includes(Buffer.from(trace).toString('hex'));
      return traces.filter(isThere);
    }
    const emptyTables = [];
    for (const table of tables) if (!holdNobody.includes(table) && (await count(table)) === 0) emptyTables.push(table);
    expect(emptyTables).toEqual(endEmpty);
    expect(tracesLeft()).toEqual(traces);
    const capUses = await count('cap_uses');

    const plan = await service.planErasure(['anna.k@example.com']);
    expect(plan).toMatchObject({ devices: 8, savedAudiences: ['fans'], singleSends: 4, optOuts: 3, otherUsers: 1 });
    expect(await erase('anna.k@example.com')).toEqual(plan);
    expect(tracesLeft()).toEqual([]);
    expect(await count('cap_uses')).toBeLessThan(capUses);

    const sentBefore = sent.length;
    await clock.advance(5000);
    expect(sent.slice(sentBefore).filter(({ token }) => !rest.includes(token))).toEqual([]);
    expect(tracesLeft()).toEqual([]);
    expect((await service.lookup('fan-8')).savedRows).toMatchObject([{ target: rest[8], values: { name: 'Fan8x' } }]);
    for (const status of await service.campaigns()) {
      const results = await collect(service.results(status.id));
      expect(results).toHaveLength(status.total);
      for (const outcome of ['accepted', 'dead', 'skipped', 'cancelled', 'pending'])
        expect(
          results.filter((one) => one.outcome === outcome),
          `${status.id} ${outcome}`,
        ).toHaveLength(status[outcome]);
    }
  });
}
