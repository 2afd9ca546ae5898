// A campaign straight from a query. Rows are pulled in batches, so the table never has to fit in memory.
// A pg-query-stream, a MongoDB cursor or any other (async) iterable works the same way.
import { createSender } from 'pushpace';
import { makeTokens, startEmulator } from 'pushpace/emulator';

// Node has SQLite built in from version 22.13.
const Database = process.getBuiltinModule('node:sqlite')?.DatabaseSync ?? (await import('better-sqlite3')).default;
const db = new Database(':memory:');
db.exec('create table devices (id integer primary key, token text, name text, opted_in integer)');
const insert = db.prepare('insert into devices (token, name, opted_in) values (?, ?, ?)');
for (const [n, token] of makeTokens(1000).entries()) insert.run(token, n % 10 ? `Reader ${n}` : null, n % 4 ? 1 : 0);

const emulator = await startEmulator({ latencyMs: 20 });
const sender = await createSender({ endpoint: emulator.url, store: ':memory:', ramp: '1s', quietWindows: false });

const campaign = await sender.campaign({
  // With an id, running this job again carries on with the same campaign, and notifies no one twice.
  id: 'digest-week-12',
  message: { notification: { title: 'Hello {{ name | default: "there" }}', body: 'Your weekly digest is ready' } },
  to: db.prepare('select id, token, name from devices where opted_in').iterate(),
});

for await (const { accepted, total } of campaign.progress({ every: '500ms' }))
  console.log(`${accepted} of ${total} accepted`);

await sender.close();
await emulator.close();
