import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { maxAccessEntries } from '../../src/contract/audit.js';
import { makeTokens } from '../../src/emulator/index.js';
import { systemClock } from '../../src/runtime/clock.js';
import { AccessLog, addressesOf, maxEntriesAMinute } from '../../src/server/access/access-log.js';
import { forgetAuditEntries } from '../../src/store/access/audit.js';
import { Database } from '../../src/store/database.js';
import { openScope } from '../../src/store/scope.js';
import { hello, tempFolder } from '../support/harness.js';
import { Sqlite } from '../support/sqlite.js';
import { callerOf, sendPath, serverFor } from './support.js';

test('lookups and exports are recorded before they are answered, with no token in the log', async (context) => {
  const { call, run, folder } = await serverFor(context);
  const [token, other] = makeTokens(2);
  await run({ id: 'a', message: hello, to: { rows: [token] } });
  const { url } = (await call('POST', '/api/downloads', { path: '/api/dead-tokens' })).json;
  await call('GET', url, undefined, { authorization: null });
  const paths = ['campaigns/a/results', 'suppressions/export', 'suppressions', `campaigns/a/recipient?target=${token}`];
  for (const path of [...paths, `lookup?who=${token}`, `lookup?who=${other}`]) await call('GET', `/api/${path}`);

  const { json, text } = await call('GET', '/api/audit');
  const person = expect.stringMatching(/^person-/);
  expect(json.entries.toReversed().slice(1)).toMatchObject(
    [
      ['export', 'demo-project', 'deadTokens'],
      ['export', 'a', 'results'],
      ['export', 'demo-project', 'allSuppressions'],
      ['lookup', 'demo-project', 'suppressions'],
      ['lookup', person, 'recipient'],
      ['lookup', person, 'lookup'],
      ['lookup', person, 'lookup'],
    ].map(([action, subject, operation]) => ({
      actor: 'admin key',
      action,
      subject,
      details: { operation, address: '127.0.0.1' },
    })),
  );
  expect(text).not.toContain(token);
  expect((await call('GET', `/api/audit?subject=${token}`)).json.entries).toHaveLength(2);

  const file = new Sqlite(join(folder, 'store.db'));
  context.onTestFinished(() => file.close());
  file.exec("create trigger no_audit before insert on audit begin select raise(abort, 'refused'); end");
  for (const _ of [1, 2]) expect((await call('GET', '/api/lookup?who=unrecorded')).status).toBe(503);
});

test('wrong keys are recorded and counted on both kinds of route, and a request with no key is not', async (context) => {
  const { server, call, folder } = await serverFor(context);
  const wrong = callerOf(server.url, 'a-key-with-a-typo');
  await call('GET', '/api/whoami', undefined, { authorization: null });
  await wrong('POST', sendPath, { message: { token: 'a' } });
  for (const _ of [1, 2, 3]) await wrong('GET', '/api/overview');
  await server.close();
  const file = new Sqlite(join(folder, 'store.db'));
  context.onTestFinished(() => file.close());
  const details = { address: '127.0.0.1', reason: 'unknown-key' };
  expect(file.prepare('select details from audit order by id').pluck().all().map(JSON.parse)).toEqual([
    details,
    { ...details, count: 3 },
  ]);
});

test('a flood takes a bounded number of entries a minute, is counted in full, and hides nobody else', async (context) => {
  vi.useFakeTimers();
  context.onTestFinished(() => void vi.useRealTimers());
  const written = [];
  const service = { project: 'shop', recordAccess: async (entries) => void written.push(...entries) };
  const log = new AccessLog(() => {});
  const record = (actor, action, subject) => log.record(service, { actor, action, subject, details: {} });
  for (let index = 0; index < 5000; index++) await record('crawler', 'lookup', `user-${index % 1000}`);
  await record('crawler', 'export', 'sale');
  await record('support', 'lookup', 'user-1');
  expect(written).toHaveLength(maxEntriesAMinute + 2);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(written).toHaveLength(2 * maxEntriesAMinute + 3);
  expect(written.reduce((sum, { details }) => sum + (details.count ?? 1), 0)).toBe(5002);
  await record('crawler', 'lookup', 'user-999');
  expect(written.at(-1).subject).toBe('user-999');
  await log.close();
});

test('the store keeps only the newest failed sign-ins, and they push out nothing else', async (context) => {
  const store = join(tempFolder(context), 'store.db');
  const db = await Database.open(store, systemClock);
  const file = new Sqlite(store);
  context.onTestFinished(() => db.close().then(() => file.close()));
  const scope = await openScope(db, 'shop', 'fcm');
  const add = (count, owner, action) =>
    file.exec(`with recursive n(i) as (select 1 union all select i + 1 from n where i < ${count})
      insert into audit (scope, at, actor, action, subject, details) select ${owner}, ${db.now()}, '', '${action}', i, '{}' from n`);
  add(1, scope.id, 'launch');
  add(1, scope.id, 'export');
  add(maxAccessEntries + 300, 0, 'failedSignIn');
  await forgetAuditEntries(scope, () => false);
  expect(
    file.prepare('select action, count(*), min(id) from audit group by 1 order by 3').all().map(Object.values),
  ).toEqual([
    ['launch', 1, 1],
    ['export', 1, 2],
    ['failedSignIn', maxAccessEntries, 303],
  ]);
});

test('only addresses are kept of X-Forwarded-For, and only the last few', () => {
  const headers = { 'x-forwarded-for': '10.0.0.1, 10.0.0.2, <b>, 10.0.0.3:443, 2001:db8::1,10.0.0.4' };
  expect(addressesOf({ headers, peer: () => '::ffff:10.0.0.9' })).toEqual({
    address: '10.0.0.9',
    forwardedFor: '10.0.0.3, 2001:db8::1, 10.0.0.4',
  });
});
