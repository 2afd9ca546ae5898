import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { costs, withinMemory } from '../lib/contenders.js';
import { command, lifted, settingsFor } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { tokenAt } from '../lib/workload.js';

export const about = `a campaign that can be replaced, on SQLite with the limit lifted.
  In "overtaken", a newer campaign has gone to every second device, in another order. Each row counts, sent or not.`;

const tags = { android: { notification: { tag: 'match' } }, apns: { headers: { 'apns-collapse-id': 'match' } } };
const ways = {
  plain: { flags: [] },
  key: { flags: ['--replace-key', 'match'] },
  tags: { flags: [], tags },
};
/** A prime, so that stepping by it visits every place once. */
const stride = 1_000_003;

async function handOver(scope, settings, way, title, indexes) {
  const list = scope.path(`${title}.txt`);
  function* pages() {
    for (let from = 0; from < indexes.length; from += 5000)
      yield indexes
        .slice(from, from + 5000)
        .map((index) => `${tokenAt(index)}\n`)
        .join('');
  }
  await writeFile(list, pages());
  const message = scope.write(`${title}.json`, { notification: { title }, ...way.tags });
  await command(scope, settings, 'send', message, '--to', list, '--id', title, ...way.flags, '--detach').finish();
}

const measured = (name, isOvertaken) => ({
  name: `${name}/${isOvertaken ? 'overtaken' : 'alone'}`,
  size: 1_000_000,
  async run(scope, { size }) {
    const sink = await startSink(scope);
    const settings = await settingsFor(scope, sink, lifted);
    const half = isOvertaken ? Math.floor(size / 2) : 0;
    await handOver(
      scope,
      settings,
      ways[name],
      'older',
      Array.from({ length: size }, (_, index) => index),
    );
    if (isOvertaken) {
      await handOver(
        scope,
        settings,
        ways[name],
        'newer',
        Array.from({ length: half }, (_, place) => 2 * ((place * stride) % half)),
      );
      await command(scope, settings, 'resume', 'newer').finish();
    }
    const sent = await command(scope, settings, 'resume', 'older').finish();
    assert.deepEqual([sent.output.accepted, sent.output.cancelled], [size - half, half]);
    await sink.expect(size);
    return costs(size, sent);
  },
  targets: (ours) => [withinMemory(ours)],
});

export const cases = [
  measured('plain', false),
  ...['key', 'tags'].flatMap((name) => [measured(name, false), measured(name, true)]),
];
