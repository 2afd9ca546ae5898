// The stores that earlier releases wrote. fixtures/make-format-N.js says what is in each.
import { readFileSync } from 'node:fs';
import { sql } from 'kysely';
import { systemClock } from '../../src/runtime/clock.js';
import { dialectAt } from '../../src/store/database.js';
import { emulatorFor, serviceFor } from '../support/harness.js';
import { hasPostgres, query, sharedPostgres } from '../support/postgres.js';
import { Sqlite } from '../support/sqlite.js';
import { newFile } from './support.js';

async function runInSqlite(path, text) {
  const file = new Sqlite(path);
  try {
    file.exec(text);
  } finally {
    file.close();
  }
}

const runInPostgres = (url, text) => query(url, `set search_path = pushpace; ${text}`);

/** One for each database, with the facts that its maker recorded. Call it at the top of a test file. */
export function oldStores(format) {
  const databases = [
    { name: 'sqlite', present: true, create: newFile, run: runInSqlite },
    { name: 'postgres', present: hasPostgres(), create: sharedPostgres().newStore, run: runInPostgres },
  ];
  return databases.map(({ name, present, create, run }) => {
    const dump = readFileSync(new URL(`fixtures/format-${format}.${name}.sql`, import.meta.url), 'utf8');
    const facts = JSON.parse(/^-- (\{.*)$/m.exec(dump)[1]);

    async function restore(context) {
      const store = await create(context);
      await run(store, dump);
      const emulator = await emulatorFor(context, { ledger: 'full' });
      /** Opens the store so long after its last process was killed, whatever today's date is. */
      async function openAfter(seconds) {
        const aheadMs = facts.killedAtMs + seconds * 1000 - Date.now();
        const clock = { ...systemClock, now: () => Date.now() + aheadMs };
        const dialect = { ...(await dialectAt(store, clock)), clock: () => sql`cast(${clock.now()} as bigint)` };
        const options = { projectId: 'demo', destination: 'fixture' };
        return serviceFor(context, emulator, options, { start: false, world: { clock, store: dialect } });
      }
      return { store, ledger: emulator.ledger, openAfter };
    }
    return { name, present, run, restore, ...facts };
  });
}
