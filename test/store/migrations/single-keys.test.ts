import { describe, test } from 'vitest';
import { checkSingle } from '../../../src/client/singles.js';
import { pack } from '../../../src/store/rows/pack.js';
import { until } from '../../support/harness.js';
import { oldStores } from '../old-stores.js';

for (const { name, present, restore, run, singleIds } of oldStores(2)) {
  describe.skipIf(!present)(`a ${name} store of format 2`, () => {
    test("keeps its single sends' keys, replace keys and origins", async (context) => {
      const { expect } = context;
      const { store, ledger, openAfter } = await restore(context);
      const [block, slot] = singleIds['single-settled'].split('-').map(Number);
      const addresses = pack([{ number: 7, block, slot }]);
      await run(
        store,
        `insert into keys select distinct scope, 'oclient 0', ${block}, ${slot}, '${addresses}' from keys`,
      );
      const { service, send } = await openAfter(30);
      await service.start({ singlesOnly: true });

      await expect(send({ token: 'another' }, { key: 'settled' })).rejects.toMatchObject({ code: 'conflict' });
      const offeredAgain = { ...checkSingle({ token: 'any' }, {}), origin: { client: 'client', number: 7 } };
      expect(await service.submit([offeredAgain])).toMatchObject([{ id: singleIds['single-settled'] }]);
      await send({ token: 'single-replaced', data: { score: 'newest' } }, { replaceKey: 'score' });
      await until(async () => (await service.single(singleIds['single-replaced'])).reason === 'superseded');
      expect(ledger.log.map(({ message }) => message.data)).toEqual([{ score: 'newest' }]);
    });
  });
}
