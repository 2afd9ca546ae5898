import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect, test } from 'vitest';
import { readAudience } from '../../src/audience/index.js';
import { tempFolder } from '../support/harness.js';
import { A, B, collect, read, token } from './support.js';

function parquet(columns, options = {}) {
  const columnData = Object.entries(columns).map(([name, data]) => ({ name, data }));
  return Buffer.from(parquetWriteBuffer({ columnData, ...options }));
}

const optional = (name, rest) => ({ name, repetition_type: 'OPTIONAL', ...rest });
const text = (name) => optional(name, { type: 'BYTE_ARRAY', converted_type: 'UTF8' });

test('typed values become the text of a CSV export, from a file, a stream or gzip', async (context) => {
  const schema = [
    { name: 'root', num_children: 7 },
    optional('id', { type: 'INT64' }),
    text('token'),
    optional('account', { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16, converted_type: 'DECIMAL', precision: 38 }),
    optional('price', { type: 'INT32', converted_type: 'DECIMAL', precision: 9, scale: 2 }),
    optional('score', { type: 'FLOAT' }),
    optional('seen', { type: 'INT64', converted_type: 'TIMESTAMP_MILLIS' }),
    optional('vip', { type: 'BOOLEAN' }),
  ];
  const row = {
    id: 9007199254740993n,
    token: A,
    account: 12345678901234567890123n,
    price: -0.5,
    score: 19.99,
    seen: new Date('2030-01-31T09:00:00Z'),
    vip: false,
  };
  const bytes = parquet(Object.fromEntries(Object.entries(row).map(([name, value]) => [name, [value, null]])), {
    schema,
  });
  const path = join(tempFolder(context), 'export');
  writeFileSync(path, bytes);
  const options = { keep: ['account', 'price', 'score', 'seen', 'vip'] };
  const fields = {
    account: '12345678901234567890123',
    price: '-0.50',
    score: '19.99',
    seen: '2030-01-31T09:00:00Z',
    vip: 'false',
  };
  for (const rows of [collect({ files: [path] }, options), read(bytes, options, 100), read(gzipSync(bytes), options)]) {
    expect(await rows).toEqual([
      { kind: 'token', target: A, id: '9007199254740993', fields, file: 0, row: 1 },
      { kind: 'token', target: '', skip: 'empty', file: 0, row: 2 },
    ]);
  }
});

test('rows keep their own values and lists, however pages and row groups fall', async () => {
  const schema = [
    { name: 'root', num_children: 3 },
    text('id'),
    optional('devices', { converted_type: 'LIST', num_children: 1 }),
    { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
    optional('element', { num_children: 2 }),
    text('token'),
    text('os'),
    text('name'),
  ];
  const sizes = fc.record({
    rowGroupSize: fc.integer({ min: 300, max: 2500 }),
    pageSize: fc.integer({ min: 500, max: 50_000 }),
  });
  const users = Array.from({ length: 2300 }, (_, at) => ({
    id: `u${at}`,
    name: at % 5 === 0 ? null : `n${at % 7}`,
    devices:
      at % 11 === 3
        ? null
        : Array.from({ length: at % 3 }, (_, n) => ({ token: token(at * 3 + n), os: n ? null : 'ios' })),
  }));
  const expected = users.flatMap(({ id, name, devices }) =>
    (devices ?? []).map((device) => [id, device.token, name, device.os]),
  );
  const columns = Object.fromEntries(['id', 'devices', 'name'].map((name) => [name, users.map((user) => user[name])]));
  const property = fc.asyncProperty(sizes, async (size) => {
    const rows = await read(parquet(columns, { schema, ...size }), { keep: ['name', 'os'] });
    const sendable = rows.filter(({ skip }) => !skip);
    expect(sendable.map(({ id, target, fields }) => [id, target, fields?.name ?? null, fields?.os ?? null])).toEqual(
      expected,
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 4 });
});

test('a row group is decoded only as its rows are taken, and damage is an error', async (context) => {
  const tokens = Array.from({ length: 6000 }, (_, at) => token(at));
  const bytes = parquet({ token: tokens }, { rowGroupSize: 6000, pageSize: 20_000, codec: 'UNCOMPRESSED' });
  const lastPages = bytes.indexOf(tokens[5000]);
  bytes.fill(0xff, lastPages, lastPages + 50_000);
  const path = join(tempFolder(context), 'export.parquet');
  writeFileSync(path, bytes);
  let taken = 0;
  const reading = async () => {
    for await (const batch of readAudience({ files: [path] }).batches) taken += batch.size;
  };
  await expect(reading()).rejects.toThrow(/export.parquet is not a readable Parquet file/);
  expect(taken).toBeGreaterThanOrEqual(4000);
});

test('two columns of tokens are ambiguous, and a list of tokens that starts with PAR1 is text', async () => {
  await expect(read(parquet({ old: [A], new: [B] }))).rejects.toThrow(/"old", "new"/);
  expect(await read(`PAR1${A}\n`)).toMatchObject([{ target: `PAR1${A}` }]);
});

test('a value reads alike as a column, in a struct and in a list', async () => {
  const time = (unit) => ({ type: 'INT64', logical_type: { type: 'TIME', unit, isAdjustedToUTC: false } });
  const stamp = (isAdjustedToUTC) => ({
    type: 'INT64',
    logical_type: { type: 'TIMESTAMP', unit: 'MICROS', isAdjustedToUTC },
  });
  const midnight = new Date('2027-03-04');
  const kinds = [
    [{ type: 'INT32', converted_type: 'TIME_MILLIS' }, 52_200_500, '14:30:00.500'],
    [time('MICROS'), 52_200_000_000n, '14:30:00'],
    [time('NANOS'), 0n, '00:00:00'],
    [{ type: 'INT32', converted_type: 'DECIMAL', precision: 9, scale: 2 }, 19.9, '19.90'],
    [{ type: 'FLOAT' }, 19.99, '19.99'],
    [{ type: 'INT32', converted_type: 'DATE' }, midnight, '2027-03-04'],
    [stamp(true), midnight, '2027-03-04T00:00:00Z'],
    [stamp(false), midnight, '2027-03-04'],
  ];
  for (const [element, value, expected] of kinds) {
    const schema = [
      { name: 'root', num_children: 4 },
      text('token'),
      optional('flat', element),
      optional('cart', { num_children: 1 }),
      optional('inner', element),
      optional('all', { num_children: 1, converted_type: 'LIST' }),
      { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
      optional('element', element),
    ];
    const columns = { token: [A, B], flat: [value, null], cart: [{ inner: value }, {}], all: [[value], null] };
    const [full, bare] = await read(parquet(columns, { schema }), { keep: ['flat', 'cart.inner', 'all'] });
    expect([full.fields.flat, full.fields['cart.inner'], ...JSON.parse(full.fields.all)].map(String)).toEqual([
      expected,
      expected,
      expected,
    ]);
    expect(bare.fields).toBeUndefined();
  }
});

test('an interval is read as a duration', async () => {
  const interval = optional('wait', { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 12, converted_type: 'INTERVAL' });
  const schema = [{ name: 'root', num_children: 2 }, text('token'), interval];
  const bytes = parquet({ token: [A], wait: [new Uint8Array(new Uint32Array([1, 2, 3500]).buffer)] }, { schema });
  expect(await read(bytes)).toMatchObject([{ target: A }]);
  expect(await read(bytes, { keep: ['wait'] })).toMatchObject([{ fields: { wait: 'P1M2DT3.5S' } }]);
});

test('partition folders give the columns that the file lacks', async (context) => {
  const root = tempFolder(context);
  const parts = { 'locale=de/city=K%C3%B6ln/plan=x': A, 'locale=en/city=__HIVE_DEFAULT_PARTITION__/plan=y': B };
  for (const [folder, target] of Object.entries(parts)) {
    mkdirSync(join(root, folder), { recursive: true });
    writeFileSync(join(root, folder, 'part=0.parquet'), parquet({ token: [target], plan: ['pro'] }));
  }
  const options = { keep: ['city', 'plan', 'part'], require: ['city'], roles: { locale: true } };
  expect((await collect({ files: [`${root}/**/*.parquet`] }, options)).map(({ fields }) => fields)).toEqual([
    { $locale: 'de', city: 'Köln', plan: 'pro' },
    { $locale: 'en', plan: 'pro' },
  ]);
});
