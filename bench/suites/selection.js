import { createWriteStream, statSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { expectFigures } from '../lib/expect.js';
import { command, messageFile, settingsFor } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { rowAt } from '../lib/workload.js';
import { query } from '../postgres.js';

export const about = 'campaigns that select from a saved audience. 10,000,000 take about 5 GB of temporary disk.';

const zones = Intl.supportedValuesOf('timeZone').filter((_, at) => at % 10 === 0);
const teams = 100;
const excludedEvery = 1000;

async function writeDevices(scope, size) {
  const path = scope.path('devices.csv');
  function* blocks() {
    yield 'token,user_id,name,team,timezone\n';
    for (let from = 0; from < size; from += 5000) {
      const lines = Array.from({ length: Math.min(5000, size - from) }, (_, at) => {
        const index = from + at;
        const { token, name } = rowAt(index);
        return `${token},u${index},${name},t${index % teams},${zones[index % zones.length]}\n`;
      });
      yield lines.join('');
    }
  }
  await pipeline(blocks, createWriteStream(path));
  return path;
}

async function storedMb(store) {
  if (!store.startsWith('postgres')) return statSync(store).size / 1e6;
  const [{ bytes }] = await query(store, 'select pg_database_size(current_database()) as bytes');
  return bytes / 1e6;
}

async function select(scope, { size, store }) {
  const sink = await startSink(scope);
  const settings = await settingsFor(scope, sink, { store });
  const saved = await command(scope, settings, 'audience', 'add', 'all', await writeDevices(scope, size)).finish();
  expectFigures(saved.output, { sendable: size });
  const audienceMb = await storedMb(settings.store);
  const figures = { 's to save': saved.wallMs / 1000, 'MB saved': audienceMb, 'MB peak to save': saved.peakMb };
  const send = (id, ...args) =>
    command(scope, settings, 'send', messageFile(scope), '--audience', 'all', '--id', id, '--yes', ...args);

  async function measure(name, run) {
    const beforeMb = await storedMb(settings.store);
    const { ms, peakMb } = await run();
    figures[`${name}: s`] = ms / 1000;
    figures[`${name}: % stored`] = (100 * ((await storedMb(settings.store)) - beforeMb)) / audienceMb;
    figures['MB peak'] = Math.max(figures['MB peak'] ?? 0, peakMb);
  }
  const untilReady = (id, pending, ...args) =>
    measure(id, async () => {
      const { output, wallMs, peakMb } = await send(id, '--detach', ...args).finish();
      expectFigures(output, { pending });
      await command(scope, settings, 'pause', id).finish();
      return { ms: wallMs, peakMb };
    });

  await measure('where', async () => {
    const { startedAt, peakMb } = await send('where', '--where', 'team=t7').finish();
    const { firstAt } = await sink.expect(Math.ceil((size - 7) / teams));
    return { ms: firstAt - startedAt, peakMb };
  });
  const excluded = Array.from({ length: Math.ceil(size / excludedEvery) }, (_, at) => `u${at * excludedEvery}`);
  await untilReady('exclude', size - excluded.length, '--exclude', scope.write('ids.txt', excluded.join('\n')));
  await untilReady('local', size, '--at-local', '09:00');
  await command(scope, settings, 'suppress', 'add', '--file', scope.write('ids.txt', excluded.join('\n'))).finish();
  await untilReady('whole', size);
  return figures;
}

export const cases = ['sqlite', 'postgres'].map((store) => ({
  name: store,
  size: 10_000_000,
  store,
  run: select,
  targets: (figures) => [
    { what: 's to the first request of 1%', value: figures['where: s'], atMost: 10 },
    { what: '% that this adds to the store', value: figures['where: % stored'], atMost: 3 },
    ...['MB peak', 'MB peak to save'].map((what) => ({ what, value: figures[what], atMost: 300 })),
  ],
}));
