import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { remoteService } from '../../src/client/http/client.js';
import { rigFor } from '../cli/rig.js';
import { rig } from '../library/rig.js';
import { adminKey, serverFor } from '../server/support.js';
import { hello } from '../support/harness.js';
import { hasPostgres, query, sharedPostgres } from '../support/postgres.js';
import { A, B, collect } from './support.js';

const postgres = sharedPostgres();
const password = 'hunter2-secret';
const devices = (count) => `select n as id, repeat(md5(n::text), 4) as token from generate_series(1, ${count}) n`;

/** The test server trusts any password. */
async function newDatabase() {
  const url = new URL(await postgres.newStore());
  url.password = password;
  return url.href;
}

describe.skipIf(!hasPostgres())('a query', () => {
  test('gives every row over several fetches, with exact ids, booleans and arrays', async () => {
    const database = await newDatabase();
    const many = await collect({ database, query: `${devices(4500)};` });
    expect(many.map(({ id, row }) => [id, row])).toEqual(
      Array.from({ length: 4500 }, (_, at) => [`${at + 1}`, at + 1]),
    );
    const typed = `select 9007199254740993 as id, array['${A}', '${B}'] as tokens, false as vip`;
    expect(await collect({ database, query: typed }, { keep: ['vip'] })).toMatchObject(
      [A, B].map((target) => ({ target, id: '9007199254740993', fields: { vip: 'false' } })),
    );
  });

  test('cannot change the database', async () => {
    const database = await newDatabase();
    await query(database, `create table devices as select '${A}' as token`);
    await query(database, "create function wipe() returns text as 'delete from devices returning token' language sql");
    for (const sql of [
      'delete from devices returning token',
      'select wipe() as token',
      'select 1; commit; delete from devices',
    ]) {
      await expect(collect({ database, query: sql })).rejects.toThrow(/query failed/);
    }
    expect(await collect({ database, query: 'table devices' })).toMatchObject([{ target: A }]);
  });

  test('that fails part-way sends nothing and leaves its id free', async (context) => {
    const { sender, emulator } = await rig(context);
    const database = await newDatabase();
    const failing = `${devices(5000)} where 1 / (4500 - n) is not null`;
    const start = (sql) => sender.campaign({ id: 'sale', message: hello, to: { database, query: sql } });
    await expect(start(failing)).rejects.toThrow(/query failed: division by zero/);
    expect(emulator.ledger.requests).toBe(0);
    await (await start(devices(3))).done();
    expect(emulator.ledger.requests).toBe(3);
  });

  test('is run by the client of a server, which takes no database from a caller', async (context) => {
    const { server, call } = await serverFor(context);
    const to = { database: await newDatabase(), query: `select array['${A}', '${B}'] as tokens union all select null` };
    const remote = await remoteService({ url: server.url, apiKey: adminKey });
    expect(await remote.plan({ message: hello, to })).toMatchObject({ total: 3, sendable: 2 });
    const replies = [
      await call('POST', '/api/campaigns', { message: hello, to }),
      await call('PUT', '/api/audiences/a', { from: to }),
    ];
    expect(replies.map(({ status }) => status)).toEqual([400, 400]);
  });

  test('never shows or stores its password', async (context) => {
    const { run, cwd, emulator } = await rigFor(context);
    const database = await newDatabase();
    const send = (url, ...rest) => run(['send', 'message.json', '--to', url, ...rest]);
    const runs = await Promise.all([
      send(database, '--query', devices(3), '--results', 'results.csv'),
      send(database),
      send(database.replace(password, `${password}/#`), '--query', devices(3)),
      send(`jdbc:${database}`),
    ]);
    expect(runs.map(({ code }) => code)).toEqual([0, 2, 2, 2]);
    expect(emulator.ledger.requests).toBe(3);
    const files = readdirSync(cwd).map((name) => readFileSync(join(cwd, name), 'latin1'));
    for (const text of [...files, ...runs.map(({ stdout, stderr }) => stdout + stderr)])
      expect(text).not.toContain(password);
  });
});
