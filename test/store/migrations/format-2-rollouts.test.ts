import { describe, test } from 'vitest';
import { transition } from '../../../src/policy/rollout/index.js';
import { makePlan } from '../../../src/policy/rollout/plan.js';
import { oldStores } from '../old-stores.js';

const plan = makePlan({ fromRps: 20, targetRps: 100 });
const started = transition(undefined, plan, 'start', 0);

for (const { name, present, restore, run } of oldStores(2)) {
  describe.skipIf(!present).concurrent(`a ${name} store of format 2`, () => {
    test.for([
      ['abort', undefined],
      ['pause', 20],
    ])(
      "keeps a rollout's limit as it was after %s, and judges usage by FCM's quota",
      async ([command, limit], context) => {
        const { store, openAfter } = await restore(context);
        const body = JSON.stringify({ plan, salt: 's', state: transition(started, plan, command, 0) });
        await run(store, `insert into documents values (1, 'rollout', '${body.replaceAll("'", "''")}')`);
        const { service } = await openAfter(30);
        context.expect((await service.rollout())?.ceilingRps).toBe(limit);
        context.expect(await service.usage()).toMatchObject({ quotaAtPeak: 600_000, pacedToPerMinute: 120_000 });
      },
    );
  });
}
