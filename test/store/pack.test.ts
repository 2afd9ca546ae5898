import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pack, unpack } from '../../src/store/rows/pack.js';
import { intoBlocks } from '../../src/store/rows/row.js';
import { rowsOf } from './support.js';

test('any records come back as they were, from text that any database can hold', () => {
  const text = fc.string({ unit: fc.constantFrom('a', '/', '"', '\\', '\0', '\ud83d', 'é'), maxLength: 4 });
  const fields = {
    slot: fc.nat(2),
    target: text,
    maybeSent: fc.boolean(),
    fields: fc.record({ name: text }, { noNullPrototype: true }),
  };
  const messageId = fc.oneof(
    text,
    text.map((id) => `projects/demo/messages/${id}`),
  );
  const records = fc.array(fc.record({ ...fields, messageId }, { requiredKeys: [], noNullPrototype: true }), {
    maxLength: 4,
  });
  fc.assert(
    fc.property(records, (list) => {
      const payload = pack(list);
      expect(unpack(payload)).toEqual(list);
      expect(payload.isWellFormed() && !payload.includes('\0')).toBe(true);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test('what records share is written once', () => {
  const results = Array.from({ length: 500 }, (_, slot) => ({
    slot,
    outcome: 'accepted',
    messageId: `projects/demo/messages/${slot}`,
  }));
  expect(pack(results).length).toBeLessThan(500 * 7);
});

test('a block ends at 500 rows, or sooner when its messages are large', () => {
  const sizes = (rows) => [...intoBlocks(rows)].map(({ length }) => length);
  const message = 'm'.repeat(4000);
  expect(sizes(rowsOf(600).map((row) => ({ ...row, message })))).toEqual([500, 100]);
  expect(sizes(rowsOf(300).map((row) => ({ ...row, message: message + row.row })))).toEqual([250, 50]);
});
