import fc from 'fast-check';
import papa from 'papaparse';
import { expect, test } from 'vitest';
import { exportDeadTokens, exportResults } from '../../src/client/export.js';
import { A, read } from './support.js';

async function exported(encode, records, format) {
  async function* pages() {
    yield records;
  }
  let text = '';
  for await (const part of encode(pages(), format)) text += part;
  return text;
}

const result = (text) => ({ target: `-${A}`, kind: 'token', outcome: 'accepted', id: text, file: text, detail: text });
const dead = (text) => ({ target: `-${A}`, kind: 'token', id: text, reason: text, atMs: 0 });
const exports = [
  ['results', exportResults, result],
  ['dead tokens', exportDeadTokens, dead],
];

test.each(exports)('%s hold no control code, and NDJSON still gives the exact text', async (_, encode, record) => {
  const text = 'a\u001b[2J\u009b2J\u007f\u202e\r\u0007b';
  for (const format of ['csv', 'ndjson']) {
    expect(await exported(encode, [record(text)], format)).toMatch(/^[ -~\n]+$/);
  }
  expect(JSON.parse(await exported(encode, [record(text)], 'ndjson')).id).toBe(text);
});

test.each(exports)('%s hold no formula, wherever a spreadsheet splits the line', async (_, encode, record) => {
  const formulas = ['=1+1', ' =1+1', '\n=1+1', '\u00a0@SUM(1)', '\u200b-1', '＝1', 'a;=1+1', 'a\t+1', 'a\n=1'];
  const text = await exported(encode, formulas.map(record), 'csv');
  for (const cell of papa.parse(text).data.flat()) {
    for (const part of cell.split(/[;\t\n]/)) expect(part).not.toMatch(/^[\s\u200b]*[-=+@＝]/);
  }
});

test.each(exports)('%s read back as an audience with the same targets and ids', async (_, encode, record) => {
  const id = fc.string({ unit: fc.constantFrom(...'a=-+@;,"\n\t é'), minLength: 1 }).map((text) => `${text.trim()}1`);
  const property = fc.asyncProperty(id, fc.constantFrom('csv', 'ndjson'), async (text, format) => {
    expect(await read(await exported(encode, [record(text)], format))).toMatchObject([{ target: `-${A}`, id: text }]);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
