import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { withinMemory } from '../lib/contenders.js';
import { expectFigures } from '../lib/expect.js';
import { campaignFiles, command, runProgram, settingsFor } from '../lib/product.js';
import { startSink } from '../lib/sink.js';

export const about =
  'from process start until a file is stored and ready to send, beside DuckDB storing the same file.';

async function ours(scope, { size, kind }) {
  const settings = await settingsFor(scope, await startSink(scope));
  const args = [...(await campaignFiles(scope, size, kind)), '--detach', '--yes'];
  const first = await command(scope, settings, 'send', ...args).finish();
  expectFigures(first.output, { pending: size });
  const storedMb = statSync(settings.store).size / 1e6;
  // With no id, the same job is compared with the first, device by device, and found to be it.
  const second = await command(scope, settings, 'send', ...args).finish();
  assert.equal(second.output.id, first.output.id);
  return {
    s: first.wallMs / 1000,
    'CPU s': first.cpuMicros / 1e6,
    'MB peak': first.peakMb,
    'MB stored': storedMb,
    's more for a rerun': (second.wallMs - first.wallMs) / 1000,
  };
}

async function duckdb(scope, { size, kind }) {
  const file = (await campaignFiles(scope, size, kind)).at(-1);
  const { count, wallMs, cpuMicros } = await runProgram(scope, 'duckdb', { file, database: scope.path('duck.db') });
  expectFigures({ count }, { count: size });
  return { s: wallMs / 1000, 'CPU s': cpuMicros / 1e6 };
}

export const cases = ['plain', 'personalised'].flatMap((kind) => [
  { name: `${kind}/duckdb`, size: 1_000_000, runs: 3, kind, run: duckdb },
  {
    name: `${kind}/pushpace`,
    size: 1_000_000,
    runs: 3,
    kind,
    run: ours,
    targets: (figures, others) => [
      withinMemory(figures),
      { what: "time over DuckDB's", value: figures.s / others[`${kind}/duckdb`]?.s, atMost: 1.7 },
      { what: 's more for a rerun', value: figures['s more for a rerun'], atMost: 2 },
    ],
  },
]);
