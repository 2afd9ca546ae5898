import { expect, test } from 'vitest';
import {
  beginAudience,
  dropUnnamedAudience,
  findAudience,
  listAudiences,
  removeSavedAudience,
  saveAudience,
} from '../../../src/store/audiences/audiences.js';
import { packBlock } from '../../../src/store/audiences/block-packer.js';
import { listBlocks } from '../../../src/store/audiences/read-blocks.js';
import { readTargets } from '../../../src/store/audiences/read-targets.js';
import { addBlocks, insertOtherUserIds, replaceBlock } from '../../../src/store/audiences/write-blocks.js';
import { IndexWriter } from '../../../src/store/people/index-writer.js';

export function testAudiences({ open }) {
  test('the targets of chosen rows come back as they were, whatever they hold', async (context) => {
    const { db, scope } = await open(context);
    const audience = await beginAudience(scope);
    const blocks = [Array.from({ length: 12 }, (_, at) => `é${at}`), [''], ['', 'a', ''], ['two\nlines', 'b', '\0']];
    const rowOf = (target, row) => ({ kind: 'token', target, file: 0, row });
    const packed = blocks.map((targets) => packBlock({ cohort: 0, rows: targets.map(rowOf) }));
    await addBlocks(scope, new IndexWriter(scope, audience), packed);
    const ids = (await listBlocks(db.sql, [audience], 'all')).map(({ id }) => id);
    const wanted = [[2, 10, 11], [0], [0, 2], [0, 2]].map((slots, at) => ({ id: ids[at], slots }));
    expect(await readTargets(db, [...wanted, { id: ids[3] + 1, slots: [0] }])).toEqual([
      ['é2', 'é10', 'é11'],
      [''],
      ['', ''],
      ['two\nlines', '\0'],
    ]);
  });

  test("a load changes no block of another audience's, whose id a failover has given out again", async (context) => {
    const { db, scope, ...store } = await open(context);
    const [loading, other] = [await beginAudience(scope), await store.audience(3)];
    const [{ id }] = await listBlocks(db.sql, [other], 'all');
    const lost = { code: 'store-failed', message: expect.stringContaining('lost part of the audience') };
    await expect(replaceBlock(scope, new IndexWriter(scope, loading), id, [])).rejects.toMatchObject(lost);
    await expect(insertOtherUserIds(scope, loading, id, { 0: ['ann'] })).rejects.toMatchObject(lost);
    expect([await store.count('blocks'), await store.count('shared_devices')]).toEqual([1, 0]);
  });

  test('a saved audience outlives its name for as long as a campaign needs it', async (context) => {
    const { db, scope, ...store } = await open(context);
    const [used, unused] = [await store.audience(600), await store.audience(50_000)];
    await saveAudience(scope, used, 'all', { total: 600, cohorts: [{ count: 600 }] });
    await store.campaign(600, { from: used });
    await saveAudience(scope, unused, 'all', { total: 50_000, cohorts: [{ count: 50_000 }] });
    expect(await listAudiences(scope)).toMatchObject([{ id: unused, name: 'all', summary: { total: 50_000 } }]);
    const fullBytes = await db.dialect.sizeBytes();
    expect(fullBytes).toBeGreaterThan(50_000 * 'token-10000'.length);

    await dropUnnamedAudience(scope, used);
    await removeSavedAudience(scope, 'all');
    await expect(findAudience(scope, 'all')).rejects.toMatchObject({ code: 'not-found' });
    await expect(store.campaign(1, { from: unused })).rejects.toMatchObject({ code: 'not-found' });
    expect(await store.count('blocks')).toBe(2);
    expect(await db.dialect.sizeBytes()).toBeLessThan(fullBytes - 50_000 * 'token-10000'.length);
  });
}
