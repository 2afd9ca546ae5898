import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, describe, expect, test } from 'vitest';
import { readAudience, readJsonFile } from '../../src/audience/index.js';
import { recipientsOf } from '../../src/message/batch.js';
import { A, B, collect, read, token, workbook } from './support.js';

const folder = mkdtempSync(join(tmpdir(), 'pushpace-audience-'));
afterAll(() => rmSync(folder, { recursive: true }));

function save(name: string, content: string | Uint8Array): string {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

function endless(start: string | Buffer, unit: string | Buffer) {
  const chunk = Buffer.alloc(unit.length * Math.ceil(65_536 / unit.length), unit);
  const state = { pulledBytes: 0, closed: false };
  async function* bytes() {
    try {
      yield Buffer.from(start);
      for (; state.pulledBytes < 20_000_000; state.pulledBytes += chunk.length) yield chunk;
      throw new Error('read too far');
    } finally {
      state.closed = true;
    }
  }
  return { state, source: { name: 'input', bytes: bytes() } };
}

test('globs give each file once, in order, whatever its format', async () => {
  const paths = [save('part-1.csv', `token\n${A}\n`), save('part-2', ''), save('part-3.gz', gzipSync(`["${B}"]`))];
  const audience = readAudience({ files: [join(folder, 'part-*'), paths[0]] }, {});
  const rows = [];
  for await (const batch of audience.batches) rows.push(...recipientsOf(batch));
  expect(audience.files).toEqual(paths);
  expect(rows).toMatchObject([
    { target: A, file: 0, row: 2 },
    { target: B, file: 2, row: 1 },
  ]);
});

test.each([
  ['none-*.csv', /No file matches/],
  ['none.csv', /none.csv: no such file/],
  ['.', /is a directory/],
])('refuses the path %s', async (name, message) => {
  await expect(collect({ files: [join(folder, name)] })).rejects.toThrow(message);
});

test('input is pulled only as batches are taken, and closed when the reader leaves', async () => {
  const { state, source } = endless('token\n', `${A}\n`);
  for await (const _ of readAudience(source, {}).batches) break;
  expect(state.pulledBytes).toBeLessThan(500_000);
  await expect.poll(() => state.closed).toBe(true);
});

describe('refusals', () => {
  const many = Array.from({ length: 2000 }, (_, at) => token(at)).join('\n');

  test.each([
    ['a truncated gzip', gzipSync(many).subarray(0, 200_000), /input: the gzip data is cut short at byte 200,000/],
    ['an unclosed quote', `token,name\n${A},a\n${B},"b\n${A},c\n`, /input, line 3: a quote is not closed/],
    ['a quote closed by a later one', `token,name\n${A},"a\n${B},"b"\n`, /input, line 2: a quote/],
    ['joined files that differ', `token,name\n${A},a\ntoken,city\n${B},b\n`, /line 3 is a header with other columns/],
    ['shifted cells', `name,token\nDoe, Jo,${A}\n`, /line 2 has 3 cells/],
    ['a broken record', `{"token":"${A}"}\n{"token":${B}}\n`, /input, line 2: .* not valid JSON/],
    ['a truncated array', `[\n"${A}",\n"${B}"`, /item 3: the JSON array is never closed/],
    ['a missing comma', `["${A}" "${B}"]`, /item 2: not valid JSON/],
    ['a record with endless targets', JSON.stringify({ tokens: Array(300_000).fill('a') }), /too many targets/],
    ['Parquet that is cut short', 'PAR1\0\0\0\0', /not a readable Parquet/],
    ['a truncated workbook', workbook({ a: '' }).subarray(0, 300), /not a readable xlsx/],
    ['a workbook bomb', workbook({ a: ' '.repeat(41_000_000) }), /too large a workbook/],
    [
      'a far-off cell',
      workbook({ a: '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>' }),
      /too large a workbook/,
    ],
  ])('%s', async (_, content, message) => {
    const error = await read(content).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'invalid-input', message: expect.stringMatching(message) });
    expect(error.message).not.toContain(B);
  });

  test.each([
    ['line', '', 'a', /line 1 is longer than/],
    ['row of cells', '', ',', /line 1 is longer than/],
    ['quoted cell', 'token,name\nt,"', 'a\n', /line 2: a quote is not closed/],
    ['run of blank lines', '', '\n', /blank lines/],
    ['run of blank lines after a token', `${A}\n`, '\r\n', /blank lines/],
    ['run of empty cells', 'token,name\n', ',\n', /blank lines/],
    ['JSON string', '{"token":"', 'a', /never closed/],
    ['JSON comment', '[#', 'a', /never closed/],
    ['nesting', '', '[', /nested over 64/],
    ['gzip bomb', '', gzipSync('a\n'.repeat(5_000_000)), /gzip bomb/],
  ])('an endless %s', async (_, start, unit, message) => {
    await expect(collect(endless(start, unit).source)).rejects.toThrow(message);
  });
});

describe('readJsonFile', () => {
  test('reads UTF-16, comments and trailing commas', async () => {
    const path = save('message.json', Buffer.from('\ufeff{\r\n// greeting\r\n"title": "Café",\r\n}', 'utf16le'));
    expect(await readJsonFile(path)).toEqual({ title: 'Café' });
  });

  test.each([
    ['{\n  "a": 1\n  "b": 2\n}', /bad.json, line 3, column 3: not valid JSON: comma expected/],
    ['{ “a”: 1 }', /column 3: .*straight double quotes/],
    ['{"a":1,"a":2}', /"a" is given twice/],
    ['{"__proto__":{}}', /not allowed/],
    ['', /is empty/],
    [Buffer.from('{\n"a": "Café"}', 'latin1'), /line 2 is not UTF-8/],
    ['['.repeat(100_000), /nested over 64/],
    [`"${'a'.repeat(1_100_000)}"`, /too long/],
  ])('refuses bad file %#', async (content, message) => {
    await expect(readJsonFile(save('bad.json', content))).rejects.toThrow(message);
  });
});
