import { describe, test } from 'vitest';
import { systemClock } from '../../../src/runtime/clock.js';
import { Database } from '../../../src/store/database.js';
import { unpack } from '../../../src/store/rows/pack.js';
import { noDeadline } from '../../../src/store/schema.js';
import { oldStores } from '../old-stores.js';

for (const { name, present, run, restore } of oldStores(1)) {
  describe.skipIf(!present).concurrent(`a ${name} store of format 1`, () => {
    test('is given what live code expects of every campaign, pace and retry', async (context) => {
      const { expect } = context;
      const { store, openAfter } = await restore(context);
      const night = '"night":{"fromMinute":1320,"toMinute":420,"zone":"UTC"}';
      await run(
        store,
        `update campaigns set spec = replace(spec, '"expires":false', '"expires":true,${night}') where name in ('paused', 'halted');
        update blocks set payload = replace(payload, '"columns":{', '"columns":{"zone":{"same":"Asia/Tokyo"},')
          where audience = (select audience from campaigns where name = 'paused');
        update blocks set payload = replace(payload, '"path":{"same":0}', '"path":{"same":1}')`,
      );
      await (await openAfter(30)).service.close();

      const db = await Database.open(store, systemClock);
      context.onTestFinished(() => db.close());
      const campaigns = await db.sql.selectFrom('campaigns').selectAll().execute();
      const stored = (id, part) => JSON.parse(campaigns.find((campaign) => campaign.name === id)[part]);
      expect(stored('finished', 'spec').cohorts).toEqual([{ queue: 8, deadlineMs: noDeadline }]);
      expect(stored('paused', 'spec')).toMatchObject({
        cohorts: [{ queue: 8, deadlineMs: stored('paused', 'header').deadlineMs }],
        night: { cohortZones: ['Asia/Tokyo'] },
      });
      expect(stored('halted', 'spec').night.cohortZones).toEqual(['UTC']);

      const { pace } = await db.sql.selectFrom('scopes').select('pace').executeTakeFirst();
      expect(JSON.parse(pace)).toMatchObject({ routes: {}, quota: { holdUntilMs: 0 } });

      const blocks = await db.sql.selectFrom('blocks').select('payload').where('audience', 'is', null).execute();
      const retry = blocks.flatMap(({ payload }) => unpack(payload)).find(({ target }) => target === 'retrying-3');
      expect(retry).toMatchObject({ route: 1, attempts: 1 });
      expect(retry).not.toHaveProperty('path');
    });
  });
}
