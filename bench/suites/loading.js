import { fileWriter, ParquetWriter, schemaFromColumnData } from 'hyparquet-writer';
import { withinMemory } from '../lib/contenders.js';
import { expectFigures } from '../lib/expect.js';
import { perSecond } from '../lib/figures.js';
import { command, messageFile, settingsFor, startStore } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { rowAt, writeAudience } from '../lib/workload.js';
import { query } from '../postgres.js';

export const about = 'reading the same rows into the store from CSV, from Parquet and from a PostgreSQL query.';

/** The default of pyarrow, whose row groups are the largest among common writers. */
const rowsPerGroup = 1_048_576;
const rowsPerInsert = 20_000;

function columnsOf(from, to) {
  const rows = Array.from({ length: to - from }, (_, at) => rowAt(from + at));
  return Object.keys(rowAt(0)).map((name) => ({ name, data: rows.map((row) => row[name]) }));
}

function writeParquet(scope, size) {
  const path = scope.path('audience.parquet');
  const schema = schemaFromColumnData({ columnData: columnsOf(0, 1) });
  const writer = new ParquetWriter({ writer: fileWriter(path), schema });
  for (let from = 0; from < size; from += rowsPerGroup) {
    writer.write({ columnData: columnsOf(from, Math.min(size, from + rowsPerGroup)), rowGroupSize: rowsPerGroup });
  }
  writer.finish();
  return path;
}

async function fillTable(scope, size) {
  const url = await startStore(scope, 'postgres');
  await query(url, 'create table devices (token text, name text, city text, count int)');
  const insert = 'insert into devices select * from unnest($1::text[], $2::text[], $3::text[], $4::int[])';
  for (let from = 0; from < size; from += rowsPerInsert) {
    const columns = columnsOf(from, Math.min(size, from + rowsPerInsert));
    await query(
      url,
      insert,
      columns.map(({ data }) => data),
    );
  }
  return url;
}

const sources = {
  csv: async (scope, size) => [await writeAudience(scope, size, { wide: true })],
  parquet: (scope, size) => [writeParquet(scope, size)],
  query: async (scope, size) => [await fillTable(scope, size), '--query', 'select * from devices'],
};

export const cases = Object.entries(sources).map(([name, prepare]) => ({
  name,
  size: 10_000_000,
  async run(scope, { size }) {
    const settings = await settingsFor(scope, await startSink(scope));
    const to = await prepare(scope, size);
    const args = [messageFile(scope), '--detach', '--yes', '--to', ...to];
    const { output, ...usage } = await command(scope, settings, 'send', ...args).finish();
    expectFigures(output, { pending: size });
    return { 'rows/s': perSecond(size, usage.wallMs), 'CPU µs a row': usage.cpuMicros / size, 'MB peak': usage.peakMb };
  },
  targets: (ours, others) => [
    withinMemory(ours),
    ...(name === 'csv'
      ? []
      : [{ what: "speed over CSV's", value: ours['rows/s'] / others.csv?.['rows/s'], atLeast: 1 }]),
  ],
}));
