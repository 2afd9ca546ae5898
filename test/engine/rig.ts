import { join } from 'node:path';
import { sql } from 'kysely';
import { World } from '../../src/simulator/world.js';
import { hello, tempFolder } from '../support/harness.js';
import { Sqlite } from '../support/sqlite.js';

export const named = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}-${index}`);

let idsSkipped = 0;

/** As in PostgreSQL, no two steps are of the same length. */
async function skipIds(trx, table) {
  idsSkipped += 1000;
  await sql`update sqlite_sequence set seq = seq + cast(${idsSkipped} as integer) where name = ${table}`.execute(trx);
}

/** Makes a SQLite file stand in for a database with replicas. */
export function withReplicas(dialect) {
  return { ...dialect, failover: { server: () => sql`1`, skipIds } };
}

/** A service, not yet started, on a virtual clock, with no ramp. Its store is a file that the test may reach into. */
export async function engineRig(context, settings = {}, worldOptions = {}) {
  const folder = tempFolder(context);
  const world = new World(worldOptions);
  context.onTestFinished(() => world.close());
  const { clock } = world;
  const store = join(folder, 's.db');
  const events = [];
  async function open() {
    const opened = await world.open({ store, quotaPerMinute: 60_000, ramp: '0s', quietWindows: false, ...settings });
    opened.listen((event) => events.push(event));
    return opened;
  }
  const service = await open();
  async function withFile(path, work) {
    const database = new Sqlite(path);
    try {
      return await work(database);
    } finally {
      database.close();
    }
  }
  async function launch(rows, request = {}) {
    const { draft } = await service.prepare({ message: hello, to: { rows }, ...request });
    return (await service.launch(draft)).status.id;
  }
  async function results(id) {
    const all = [];
    for await (const page of service.results(id)) all.push(...page);
    return all;
  }
  return {
    world,
    store,
    clock,
    ledger: world.fcm.model.ledger,
    service,
    events,
    open,
    launch,
    results,
    /** Moves time on until the check holds. */
    async until(check) {
      for (const giveUpAt = clock.now() + 60_000; !check(); await clock.advance(20))
        if (clock.now() > giveUpAt) throw new Error(`Still not so after a minute: ${check}`);
    },
    finish: (id) => clock.run(service.wait(id)),
    /** Sends a campaign to its end. */
    async run(rows, request = {}) {
      const status = await clock.run(service.wait(await launch(rows, request)));
      return { ...status, results: await results(status.id) };
    },
    /** Stores a single send, and returns its id. */
    async submit(target, message = {}, fields = {}) {
      const request = { kind: 'token', target, message: JSON.stringify(message), lane: 1, ...fields };
      return (await clock.run(service.submit([request])))[0].id;
    },
    execute: (statement) => withFile(store, (database) => database.exec(statement)),
    query: (statement) => withFile(store, (database) => database.prepare(statement).all()),
    /** Copies the store as a replica would. The function returned puts that copy in its place. */
    async replicate() {
      const replica = join(folder, 'replica.db');
      await withFile(store, (database) => database.backup(replica));
      return () => withFile(replica, (database) => database.backup(store));
    },
  };
}
