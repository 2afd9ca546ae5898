import { createWriteStream, statSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { personNamed } from '../../dist/store/caps/people.js';
import { openSqliteFile } from '../../dist/store/drivers/sqlite-file.js';
import { costs, withinMemory } from '../lib/contenders.js';
import { expectFigures } from '../lib/expect.js';
import { perSecond } from '../lib/figures.js';
import { command, lifted, messageFile, settingsFor } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { tokenAt } from '../lib/workload.js';

export const about =
  "`send` on SQLite, to a quarter of the people of whom the store has a week's history under two caps.";

const recipientEvery = 4;
const days = 7;
const dayMs = 86_400_000;
const sendingRate = 'a second while sending';
const userAt = (index) => `user-${index}`;

/** Each of a person's lowest bits says whether they got one day's campaign. So they had 3.5, and 1 in 128 is capped. */
const hasHadAll = (person) => person % 2 ** days === 2 ** days - 1;

/** Writes it straight into the store, in key order. The middle tier gets about the share that it has in use. */
async function writeHistory(store, size) {
  const people = Float64Array.from({ length: size }, (_, index) => personNamed(userAt(index))).sort();
  const file = await openSqliteFile(store);
  file.exec('pragma synchronous = off');
  const [{ id: scope }] = file.prepare('select id from scopes').all();
  const campaigns = Array.from({ length: days }, (_, day) => `(${day}, ${Date.now() - (days - day - 0.5) * dayMs})`);
  const insert = file.prepare(`insert into cap_uses (scope, tier, person, campaign, single, category, at, accepted)
    select ${scope}, iif(column1 = ${days - 1} and (value >> ${days}) % 5 = 0, 1, 2), value, 1000 + column1, 0, 'offers', column2, 1
    from json_each(?) cross join (values ${campaigns}) where (value >> column1) & 1`);
  let uses = 0;
  for (let from = 0; from < size; from += 50_000)
    uses += insert.run(`[${people.subarray(from, from + 50_000)}]`).changes;
  file.prepare('insert or replace into cap_counters (scope, uses, holds) values (?, ?, 0)').run(scope, uses);
  file.close();
}

async function writeAudience(scope, indexes) {
  const path = scope.path('audience.csv');
  function* blocks() {
    yield 'token,user_id\n';
    for (let from = 0; from < indexes.length; from += 5000)
      yield indexes
        .slice(from, from + 5000)
        .map((index) => `${tokenAt(index)},${userAt(index)}\n`)
        .join('');
  }
  await pipeline(blocks, createWriteStream(path));
  return path;
}

async function sendMany(scope, { size, hasCaps, category }) {
  const sink = await startSink(scope);
  const settings = await settingsFor(scope, sink, lifted);
  if (hasCaps) {
    for (const [max, per] of [
      [days, `${days}d`],
      [2, '24h'],
    ])
      await command(scope, settings, 'caps', 'set', '--category', 'offers', '--max', `${max}`, '--per', per).finish();
    await writeHistory(settings.store, size);
  }
  const indexes = Array.from({ length: Math.ceil(size / recipientEvery) }, (_, index) => index * recipientEvery);
  const skipped = category === 'offers' ? indexes.filter((index) => hasHadAll(personNamed(userAt(index)))).length : 0;
  const accepted = indexes.length - skipped;
  const args = [messageFile(scope), '--to', await writeAudience(scope, indexes), '--category', category, '--yes'];
  const sent = await command(scope, settings, 'send', ...args).finish();
  expectFigures(sent.output, { accepted, skipped });
  const { firstAt, lastAt } = await sink.expect(accepted);
  return {
    [sendingRate]: perSecond(accepted, lastAt - firstAt),
    ...costs(accepted, sent),
    'MB of store': statSync(settings.store).size / 1e6,
  };
}

const usual = { size: 10_000_000, run: sendMany };

export const cases = [
  { ...usual, name: 'no-caps', category: 'news' },
  {
    ...usual,
    name: 'uncapped',
    hasCaps: true,
    category: 'news',
    targets: (ours, others) => [
      {
        what: 'rate over that with no caps',
        value: ours[sendingRate] / others['no-caps']?.[sendingRate],
        atLeast: 0.95,
      },
    ],
  },
  {
    ...usual,
    name: 'capped',
    hasCaps: true,
    category: 'offers',
    targets: (ours) => [{ what: 'rate while sending', value: ours[sendingRate], atLeast: 9500 }, withinMemory(ours)],
  },
];
