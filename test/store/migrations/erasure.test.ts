import { describe, test } from 'vitest';
import { collect } from '../../service/people/erasure-rig.js';
import { oldStores } from '../old-stores.js';

for (const { name, present, restore, run } of oldStores(2)) {
  describe.skipIf(!present)(`a ${name} store of format 2`, () => {
    test("erases a person from unfinished work, and a dead token by its row's id", async (context) => {
      const { expect } = context;
      const { store, openAfter } = await restore(context);
      await run(store, "update dead set row_id = 'Gone@example.com'");
      const { service } = await openAfter(30);
      const erased = await service.erase(['user-member-0', 'user-paused-59', 'gone@example.com']);
      expect(erased).toMatchObject({ unknown: 0, savedAudiences: ['members'] });
      expect(await collect(service.deadTokens())).toEqual([]);
      expect(await service.status('paused')).toMatchObject({ state: 'paused', total: 60, cancelled: 1 });
      expect(await service.lookup('member-0')).toMatchObject({ messages: [], savedRows: [] });
    });
  });
}
