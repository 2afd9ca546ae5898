import { expect, test } from 'vitest';
import { oldStores } from '../old-stores.js';

for (const { name, present, restore, run } of oldStores(2)) {
  test.skipIf(!present)(
    `keys in a ${name} store of format 2 count as whoever made them through a server`,
    async (context) => {
      const { store, openAfter } = await restore(context);
      const makers = { second: 'admin-key', a_third: 'second', cms: 'admin key', orphan: 'revoked' };
      for (const [order, [key, createdBy]] of Object.entries(makers).entries()) {
        const info = JSON.stringify({ scope: 'admin', denyTopics: false, createdAtMs: 4e12 + order, createdBy });
        await run(store, `insert into api_keys (name, digest, info) values ('${key}', '${key}', '${info}')`);
      }
      const { service } = await openAfter(30);
      await service.noteKeyUse('cms');
      const keys = await service.keys();
      expect(Object.fromEntries(keys.map((key) => [key.name, key.owner]))).toEqual({
        'admin-key': 'admin-key',
        'read-key': 'read-key',
        'send-key': 'send-key',
        second: 'admin-key',
        a_third: 'admin-key',
        cms: 'admin key',
        orphan: 'revoked',
      });
      expect(keys.filter(({ lastUsedAtMs }) => lastUsedAtMs)).toMatchObject([{ name: 'cms', scope: 'admin' }]);
    },
  );
}
