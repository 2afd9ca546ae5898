import { expect, test } from 'vitest';
import { countDead, forgetDead, knownDead, listDead } from '../../../src/store/people/dead.js';
import { bulkRetries, openStore } from '../support.js';

export function testDeadTokens({ create }) {
  test('any text can be committed, and a dead token comes back exactly, to its own project only', async (context) => {
    const location = await create(context);
    const { db, scope, ...store } = await openStore(context, location);
    const worker = await store.worker('a');
    const campaign = await store.campaign(1);
    const long = Array.from({ length: 4000 }, (_, n) => String.fromCharCode(0x4e00 + ((n * n) % 20_000))).join('');
    const targets = ['plain:token', 'nul\0', 'nul\ufffd', 'half\ud83d', 'half\ud83e', `'"\\`, `${long}1`, `${long}2`];
    await worker.commit({
      dead: [...targets, ...targets].map((target) => ({ target, id: target, reason: 'why\0', atMs: 5 })),
      moved: [
        {
          campaign,
          queue: bulkRetries,
          route: '',
          dueAt: 0,
          deadline: 4e12,
          rows: targets.map((target) => ({ target })),
        },
      ],
      halts: new Map([[campaign, 'bad\0\ud83d']]),
    });
    expect((await store.status(campaign)).state).toBe('halted');
    expect((await worker.claim(campaign, 1, bulkRetries))[0].rows.map(({ target }) => target)).toEqual(targets);
    expect(await knownDead(db.sql, scope, [...targets, 'nul', `${long}3`])).toEqual(new Set(targets));

    const listed = [];
    for (const _ of targets) listed.push(...(await listDead(scope, { after: listed.at(-1)?.target, limit: 1 })));
    expect(listed.map(({ target, id }) => [target, id]).sort()).toEqual(targets.map((text) => [text, text]).sort());
    expect(await listDead(scope, { sinceMs: 6, limit: 9 })).toEqual([]);
    expect(await countDead((await openStore(context, location, 'other')).scope)).toBe(0);
    expect(await forgetDead(scope, { targets: ['nul\0', `${long}1`, 'unheard-of'] })).toBe(2);
    expect(await forgetDead(scope, {})).toBe(targets.length - 2);
  });
}
