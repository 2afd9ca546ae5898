// Jobs that are run again on a store that an earlier release wrote.
import { describe, test } from 'vitest';
import { oldStores } from '../old-stores.js';

const message = { notification: { title: 'Hello {{ name }}' } };
const people = (prefix, count) => Array.from({ length: count }, (_, n) => ({ token: `${prefix}-${n}`, name: `N${n}` }));

for (const { name, present, restore } of oldStores(2)) {
  describe.skipIf(!present)(`a ${name} store of format 2`, () => {
    test('has its campaigns recognised, with their options, and still tells of their ends', async (context) => {
      const { expect } = context;
      const { service } = await (await restore(context)).openAfter(30);
      const run = async (rows, more) =>
        service.launch((await service.prepare({ message, to: { rows }, idColumn: 'none', ...more })).draft);
      const difference = { added: 1, removed: 0 };
      expect(await run(people('killed', 101))).toMatchObject({ status: { id: 'killed' }, difference });
      await expect(run(people('unnamed', 20))).rejects.toMatchObject({ reason: 'same-message', devices: 20 });
      expect(await run(people('finished', 4), { id: 'finished' })).toMatchObject({ status: { state: 'finished' } });

      const atLocal = new Date((await service.status('local')).startsAtMs).toISOString().slice(0, 16);
      const zoned = people('local', 4).map((row) => ({ ...row, timezone: 'UTC' }));
      expect(await run(zoned, { id: 'local', atLocal })).toMatchObject({ resumed: true });
      await expect(run(zoned, { id: 'local', atLocal: '2030-01-01T09:00' })).rejects.toMatchObject({
        reason: 'other-options',
        option: 'atLocal',
      });

      await service.cancel('local');
      const { events } = await service.takeWebhookBatch({ hook: 'hook', topic: 'campaign' }, 1000);
      expect(events.at(-1)).toMatchObject({ type: 'campaign.cancelled', data: { id: 'local', cancelled: 4 } });
    });
  });
}
