import fc from 'fast-check';
import { expect, test } from 'vitest';
import { batchesOf, recipientsOf } from '../../src/message/batch.js';
import { BlockPacker } from '../../src/store/audiences/block-packer.js';
import { rowsOf } from '../../src/store/audiences/blocks.js';
import { hashRows } from '../../src/store/people/row-digests.js';

const plainRecord = (model, requiredKeys = []) => fc.record(model, { requiredKeys, noNullPrototype: true });
const text = fc.string({ unit: fc.constantFrom('a', 'é', '\n', '\0', '\ud83d'), maxLength: 2 });
const value = fc.oneof(fc.constantFrom('a', 'aa', 'b\n'), fc.nat(1), fc.constant({ nested: ['a'] }));
const row = plainRecord(
  {
    kind: fc.constantFrom('token', 'topic'),
    target: text,
    row: fc.nat(3),
    userId: text,
    skip: fc.constant('empty'),
    fields: plainRecord({ name: value, city: value }).filter((fields) => Object.keys(fields).length > 0),
  },
  ['kind', 'target', 'row'],
);

test('a block that is filled with any rows of any batches gives those rows back', () => {
  const page = fc.array(fc.tuple(row, fc.boolean()), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(fc.array(page, { maxLength: 4 }), (pages) => {
      const chosen = pages.flat().flatMap(([one, isChosen]) => (isChosen ? [one] : []));
      fc.pre(chosen.length > 0);
      const packer = new BlockPacker();
      for (const rows of pages) {
        const [batch] = batchesOf(rows.map(([one]) => one));
        packer.add(
          batch,
          rows.flatMap(([, isChosen], slot) => (isChosen ? slot : [])),
        );
      }
      const { size, payload, targets, columns } = packer.pack(0, hashRows(chosen));
      const lines = columns.map((column) => column.payload).join('\n');
      expect(rowsOf({ heldSize: size, view: null, payload, targets, columns: lines })).toEqual(chosen);
      expect(`${payload}${targets}`).toSatisfy((stored) => stored.isWellFormed() && !stored.includes('\0'));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('rows that each have fields of their own take room in step with their number', () => {
  const rows = Array.from({ length: 4000 }, (_, at) => ({ target: `t${at}`, fields: { [`own${at}`]: 'x' } }));
  const batches = [...batchesOf(rows)];
  expect(batches.flatMap(recipientsOf)).toEqual(rows);
  expect(batches.reduce((cells, { size, values }) => cells + size * values.size, 0)).toBeLessThan(150 * rows.length);
});
