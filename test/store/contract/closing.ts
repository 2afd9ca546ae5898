import { expect, test } from 'vitest';
import { beginAudience, listAudiences } from '../../../src/store/audiences/audiences.js';

export function testClosing({ open }) {
  test('a call that outlasts the store is told that it is closed', async (context) => {
    const { scope } = await open(context);
    await scope.db.close();
    await expect(listAudiences(scope)).rejects.toMatchObject({ code: 'closed' });
    await expect(beginAudience(scope)).rejects.toMatchObject({ code: 'closed' });
  });
}
