import { expect, test } from 'vitest';
import { dropAudience, findAudience, listAudiences, saveAudience } from '../../../src/store/audiences/audiences.js';

export function testAudiences({ open }) {
  test('a saved audience outlives its name for as long as a campaign needs it', async (context) => {
    const { db, scope, ...store } = await open(context);
    const [used, unused] = [await store.audience(600), await store.audience(50_000)];
    await saveAudience(scope, used, 'all', { total: 600 });
    await store.campaign(600, { from: used });
    await saveAudience(scope, unused, 'all', { total: 50_000 });
    expect(await listAudiences(scope)).toMatchObject([{ id: unused, name: 'all', summary: { total: 50_000 } }]);
    const fullBytes = await db.dialect.sizeBytes();
    expect(fullBytes).toBeGreaterThan(50_000 * 'token-10000'.length);

    for (const audience of [used, unused]) await dropAudience(scope, audience);
    await expect(findAudience(scope, 'all')).rejects.toMatchObject({ code: 'not-found' });
    await expect(store.campaign(1, { from: unused })).rejects.toMatchObject({ code: 'not-found' });
    expect(await store.count('blocks')).toBe(2);
    expect(await db.dialect.sizeBytes()).toBeLessThan(fullBytes - 50_000 * 'token-10000'.length);
  });
}
