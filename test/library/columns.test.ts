import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fromColumns, toColumns } from '../../src/client/thread/columns.js';

test('records are the same after crossing a thread by column, whichever properties each has or shares', () => {
  const request = fc.record(
    {
      target: fc.string(),
      message: fc.constantFrom('{}', '{"data":{}}'),
      lane: fc.constantFrom(0, 1),
      dryRun: fc.constantFrom(true, false, undefined),
      origin: fc.record({ client: fc.string(), number: fc.nat() }, { noNullPrototype: true }),
    },
    { requiredKeys: ['target'], noNullPrototype: true },
  );
  const survives = (requests) => {
    expect(fromColumns(structuredClone(toColumns(requests)))).toEqual(requests);
  };
  fc.assert(fc.property(fc.array(request, { maxLength: 5 }), survives), { seed: 1, numRuns: 300 });
});
