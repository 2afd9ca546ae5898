// The histories try erasure under faults, and erasure-traces.test.ts searches the store's files.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, test } from 'vitest';
import { actingAs } from '../../../src/client/acting-as.js';
import { makeTokens } from '../../../src/emulator/index.js';
import { dialectAt } from '../../../src/store/database.js';
import { tempFolder } from '../../support/harness.js';
import { Sqlite } from '../../support/sqlite.js';
import { collect, erasureRig, greeting } from './erasure-rig.js';

const tokens = makeTokens(12);
/** Six people with two devices each. */
const fans = tokens.map((token, n) => ({ token, user_id: `fan-${n >> 1}`, name: `N${n >> 1}`, plan: `p${n % 2}` }));
const later = { at: '2027-03-01T10:05:00Z' };
const plain = (title) => ({ message: { notification: { title } } });

async function rigFor(context, fcm = {}) {
  const store = join(tempFolder(context), 'store.db');
  const rig = await erasureRig(context, store, fcm);
  const file = new Sqlite(store);
  context.onTestFinished(() => file.close());
  return { ...rig, store, file, reached: () => new Set(rig.sent.map(({ token }) => token)) };
}

describe('erase', () => {
  test('cancels what is pending at once, and leaves everyone else as they were', async (context) => {
    const { service, launch, erase, results, settle, sent } = await rigFor(context);
    await launch('sale', fans, later);
    await launch('bare', tokens.slice(0, 2), { ...later, ...plain('Bare') });
    expect(await erase('fan-0', 'nobody')).toMatchObject({ devices: 2, campaigns: 2, pending: 4, unknown: 1 });
    expect(await service.status('sale')).toMatchObject({ total: 12, cancelled: 2, pending: 10 });
    expect(await service.status('bare')).toMatchObject({ state: 'finished', cancelled: 2 });
    expect((await results('sale'))[0]).toMatchObject({ target: '', userId: undefined, reason: 'erased', row: 1 });
    await service.start();
    await settle(service.wait('sale'));
    expect(sent.map(({ token, notification }) => [token, notification.title])).toEqual(
      fans.slice(2).map(({ token, name }) => [token, `Hello ${name}`]),
    );
    const [entry] = await service.audit({ action: 'erase' });
    expect(entry).toMatchObject({ subject: service.project, details: { given: 2, devices: 2 } });
    expect(await erase('fan-0')).toMatchObject({ unknown: 1, devices: 0, campaigns: 0 });
    expect(await service.audit({ action: 'erase', subject: 'fan-0' })).toMatchObject([{ subject: /^person-/ }]);
  });

  test('a saved audience still sends, however it is read, and never to them', async (context) => {
    const { service, run, erase, reached } = await rigFor(context);
    await service.addAudience('fans', { rows: fans });
    await erase('fan-0');
    expect(await service.audiences()).toMatchObject([{ total: 12, sendable: 10, skipped: { erased: 2 } }]);
    await service.start();
    const whole = await run('whole', { saved: 'fans' });
    expect(whole).toMatchObject({ total: 12, accepted: 10, skipped: 2 });
    expect(whole.plan).toMatchObject({ toSend: 10, skipped: { erased: { count: 2 } } });
    const selected = await run('selected', { saved: 'fans' }, { where: ['plan!=p1'] });
    expect(selected).toMatchObject({ total: 12, accepted: 5, skippedBy: { erased: 2, filtered: 5 } });
    const resent = await run('resent', { campaign: 'whole', outcomes: ['accepted', 'skipped'] }, plain('Again'));
    expect(resent).toMatchObject({ total: 12, accepted: 10, skippedBy: { erased: 2 } });
    expect(reached()).toEqual(new Set(tokens.slice(2)));
  });

  test('a campaign with erased rows can still be approved, amended and resent', async (context) => {
    const faults = [{ answer: 'internal', targets: [tokens[2]] }];
    const { open, launch, erase, settle, clock, file } = await rigFor(context, { faults });
    const server = await open({ approveAbove: 5 });
    await server.addAudience('fans', { rows: fans });
    await erase('fan-0');
    await server.enforceApprovals();
    await launch('held', { saved: 'fans' }, {}, actingAs(server, { name: 'author', owner: 'author' }));
    expect((await server.approvalPlan('held')).samples[0].message.notification.title).toBe('Hello N1');
    const amendment = await server.planAmendment('held', { notification: { title: 'Hi {{ name }}' } });
    expect(amendment.sample.notification.title).toBe('Hi N1');

    await server.start();
    await launch('sale', fans.slice(2, 6), { where: ['plan!=7', 'user_id!=7'], ...plain('{{ name }}!') });
    await clock.advance(2000);
    await erase('fan-1', '7');
    await launch('again', { campaign: 'sale', outcomes: ['accepted', 'cancelled'] }, plain('{{ name }}!'));
    expect(await settle(server.wait('again'))).toMatchObject({ accepted: 2, skipped: 2 });
    const { spec } = file.prepare("select spec from campaigns where name = 'sale'").get();
    expect(JSON.parse(spec).where).toEqual(['plan!=7', 'user_id!=[erased]']);
  });

  test('drops only the uploads and drafts that name them, and another draft goes to everyone else', async (context) => {
    const { service, erase, settle, reached } = await rigFor(context);
    async function upload(content) {
      async function* bytes() {
        for (let at = 0; at < content.length; at += 17) yield Buffer.from(content).subarray(at, at + 17);
      }
      const limits = { count: 99, bytes: 1e6, keptMs: 1e7 };
      return (await settle(service.addUpload({ name: 'a', bytes: bytes() }, limits))).id;
    }
    const parquet = (id) => Buffer.from(parquetWriteBuffer({ columnData: [{ name: 'id', data: ['x', id] }] }));
    const theirs = [
      parquet('fan-0'),
      `name;id\nN0;"fan-0"\n`,
      gzipSync(`${tokens[1]}\n`),
      '{"id":"FAN\\u002d0"}',
      'PK\x03\x04\0',
    ];
    const others = [parquet('fan-1'), `fan-00,xfan-0,${tokens[2]}`, gzipSync('fan-1')];
    const uploads = [];
    for (const content of [...theirs, ...others]) uploads.push(await upload(content));
    const drafts = [];
    for (const request of [
      { message: { token: tokens[0], data: { a: '1' } } },
      { to: { rows: fans }, where: ['user_id!=fan-0'] },
      { to: { rows: fans.slice(2) } },
      { to: { rows: fans }, id: 'sale' },
    ])
      drafts.push((await service.prepare({ message: greeting, ...request })).draft);

    await erase('fan-0');
    const kept = await Promise.all(uploads.map((id) => service.useUpload(id, 1e7)));
    expect(kept.map(Boolean)).toEqual([...theirs.map(() => false), ...others.map(() => true)]);
    expect(await Promise.all(drafts.map(service.hasDraft))).toEqual([false, false, true, true]);
    await service.start();
    await service.launch(drafts[3]);
    expect(await settle(service.wait('sale'))).toMatchObject({ total: 12, accepted: 10, skipped: 2 });
    expect(reached()).toEqual(new Set(tokens.slice(2)));
  });

  test('reaches audiences that are being read meanwhile, and none that is read afterwards', async (context) => {
    const { service, erase, settle, reached, store, file, clock } = await rigFor(context);
    let goOn = () => {};
    const erased = new Promise((resolve) => {
      goOn = resolve;
    });
    async function* slowly() {
      yield* fans.slice(2);
      await erased;
      yield* [...fans.slice(0, 2), { ...fans[2], user_id: 'fan-0' }];
    }
    const saving = service.addAudience('fans', { rows: slowly() });
    const preparing = service.prepare({ id: 'sale', message: greeting, to: { rows: slowly() } });
    await erase('fan-0');
    goOn();
    expect(await saving).toMatchObject({ total: 13, sendable: 9, skipped: { erased: 3, duplicate: 1 } });
    const { draft } = await preparing;
    const bytes = execFileSync('cat', [store, `${store}-wal`], { maxBuffer: 2 ** 28 });
    expect(['fan-0', ...tokens].filter((name) => bytes.includes(name))).toEqual(tokens.slice(3));
    expect(await service.addAudience('anew', { rows: fans })).toMatchObject({ sendable: 12 });
    await service.start();
    await service.launch(draft);
    expect(await settle(service.wait('sale'))).toMatchObject({ total: 13, accepted: 9, skipped: 4 });
    expect(reached()).toEqual(new Set(tokens.slice(3)));

    file.exec('update erasure_names set hashed_at = 0');
    const countHashes = () =>
      clock.advance(20_000).then(() => file.prepare('select * from erasure_names').all().length);
    await expect.poll(countHashes).toBe(0);
  });

  test('a target stands for its device alone, and a word in place of a token for none', async (context) => {
    const { service, launch, erase, results } = await rigFor(context);
    const blanks = ['fan-1', 'fan-2'].map((user_id) => ({ token: 'NULL', user_id, name: 'N' }));
    await launch('sale', [...fans, ...blanks], later);
    expect(await erase(tokens[0].slice(0, 22), 'fan-1')).toMatchObject({ devices: 3, otherUsers: 1 });
    const left = (await results('sale')).flatMap(({ userId }) => userId ?? []);
    expect(left.filter((id) => id < 'fan-3')).toEqual(['fan-0', 'fan-2', 'fan-2', 'fan-2']);
    await expect(service.erase([])).rejects.toThrow('at least one');
    await expect(service.erase(['fan-3, fan-4'])).rejects.toThrow('several names');
  });

  test('their opt-outs go on working, can be exported, and can be taken back by name', async (context) => {
    const { service, open, launch, run, erase, reached } = await rigFor(context);
    const installation = tokens[4].slice(0, 22);
    await service.suppress(['fan-0', tokens[2], tokens[4], tokens[6].slice(0, 22)]);
    await erase('fan-0', tokens[2], tokens[4], tokens[6]);
    const hashed = (await collect(service.allSuppressions())).map(({ who }) => who);
    expect(hashed.filter((who) => /^erased:[\da-f]+$/.test(who))).toHaveLength(4);
    expect((await service.lookup('fan-0')).suppressions).toHaveLength(1);
    expect(await service.suppress(['fan-0'])).toBe(0);

    await service.start();
    const rows = fans.map((row, n) => (n === 4 ? { ...row, token: installation } : row));
    const back = await run('back', rows);
    expect(back).toMatchObject({ accepted: 7, skipped: 5, plan: { skipped: { suppressed: { count: 5 } } } });
    expect(reached()).toEqual(new Set([3, 5, 7, 8, 9, 10, 11].map((n) => tokens[n])));
    const other = await open({ projectId: 'other-project' });
    await other.suppress(hashed);
    expect((await launch('copy', rows, later, other)).skipped.suppressed.count).toBe(5);
    expect(await service.unsuppress(['fan-0', tokens[2]])).toBe(2);
  });

  test('waits for a request in flight, and cancels its retry and a single send that another worker holds', async (context) => {
    const faults = [{ answer: 'unavailable', targets: [tokens[0], tokens[1]] }];
    const { service, open, launch, submit, settle, results, clock, sent } = await rigFor(context, {
      latencyMs: 4000,
      faults,
    });
    await service.start();
    const id = await submit(tokens[1], { userId: 'fan-0' });
    await clock.advance(5000);
    await launch('sale', fans);
    await clock.advance(1000);
    await settle((await open()).erase(['fan-0']));
    const before = sent.length;
    await clock.advance(60_000);
    expect(sent).toHaveLength(before);
    expect((await results('sale'))[0]).toMatchObject({ outcome: 'cancelled', reason: 'erased', attempts: 1 });
    expect(await service.single(id)).toMatchObject({ outcome: 'cancelled', reason: 'erased' });
  });

  test('retention completes one that was cut short', async (context) => {
    const { service, launch, erase, clock, file } = await rigFor(context);
    await launch('sale', fans, later);
    await service.suppress([tokens[0]]);
    file.exec("create trigger stuck before update on suppressions begin select raise(abort, 'no'); end");
    await expect(erase('fan-0')).rejects.toMatchObject({ code: 'store-failed' });
    file.exec('drop trigger stuck');
    await clock.advance(11 * 60_000);
    await service.start();
    const names = async () => {
      await clock.advance(20_000);
      return (await collect(service.allSuppressions())).map(({ who }) => who);
    };
    await expect.poll(names).toEqual([expect.stringMatching(/^erased:/)]);
  });

  test('retention purges the file after one that could not, which meanwhile stops no new message', async (context) => {
    const { world, launch, run, settle, service, store, reached } = await rigFor(context);
    await launch('sale', fans, later);
    const failing = { ...(await dialectAt(store, world.clock)), purge: () => Promise.reject(new Error('In use')) };
    const other = await world.open({ store }, { store: failing, storeIsReal: true });
    await expect(settle(other.erase(['fan-0', 'fan-1']))).rejects.toThrow('In use');
    const hasTrace = () => execFileSync('cat', [store, `${store}-wal`], { maxBuffer: 2 ** 28 }).includes('fan-1');
    expect(hasTrace()).toBe(true);
    await world.clock.advance(11 * 60_000);
    await service.start();
    await run('back', fans.slice(0, 1), plain('Back'));
    expect(reached()).toContain(tokens[0]);
    await expect.poll(hasTrace).toBe(false);
  });
});

test('a lookup has their saved rows, and their dead tokens after the campaign has gone', async (context) => {
  const { service, run } = await rigFor(context);
  await service.start();
  await service.addAudience('fans', { rows: fans });
  await run('sale', [{ token: `dead-${tokens[0]}`, user_id: 'fan-0', name: 'N0' }]);
  await service.deleteCampaign('sale');
  expect(await service.lookup('fan-0')).toMatchObject({
    messages: [],
    savedRows: [0, 1].map((n) => ({
      audience: 'fans',
      target: tokens[n],
      row: n + 1,
      values: { name: 'N0', plan: `p${n}` },
    })),
    deadTokens: [{ target: `dead-${tokens[0]}`, reason: 'UNREGISTERED' }],
  });
  expect(await service.lookup('fan-0', { limit: 1 })).toMatchObject({ savedRows: [{ row: 1 }], more: true });
});

describe('for the warehouse', () => {
  test('a result names its campaign, and the version that went out', async (context) => {
    const faults = [{ answer: 'unavailable', targets: [tokens[1]], firstAttempts: 1 }];
    const { service, launch, settle, results, clock } = await rigFor(context, { faults });
    await service.start();
    await launch('sale', [...fans.slice(0, 2), fans[0]]);
    await clock.advance(2000);
    await settle(service.amend('sale', { notification: { title: `${greeting.notification.title}!` } }));
    await settle(service.wait('sale'));
    const own = { campaign: 'sale', userId: 'fan-0' };
    expect(await results('sale')).toMatchObject([0, 1, undefined].map((version) => ({ ...own, version })));
  });

  test('single sends are exported by the time at which they ended', async (context) => {
    const faults = [{ answer: 'unavailable', targets: [tokens[0]], firstAttempts: 1 }];
    const { service, submit, clock } = await rigFor(context, { faults });
    await service.start();
    const retried = await submit(tokens[0], { userId: 'fan-0', category: 'orders' });
    const quick = await submit(tokens[1]);
    await clock.advance(2000);
    const since = (sinceMs) => collect(service.singleResults({ sinceMs }));
    expect(await since(0)).toMatchObject([{ id: quick, target: tokens[1], outcome: 'accepted' }]);
    const sinceMs = clock.now();
    await clock.advance(60_000);
    expect(await since(sinceMs)).toMatchObject([{ id: retried, userId: 'fan-0', category: 'orders', attempts: 2 }]);
  });
});
