import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { seriousViolations } from '../axe.js';
import { open } from '../rig.js';

export function erasureTests() {
  test('shows what is kept of a person, and erases it once that is confirmed', async (context) => {
    const { page, service, problems, launch, button, see, visit } = await open(context);
    const rows = makeTokens(3).map((token, n) => ({ token, user_id: n < 2 ? 'user-7' : 'user-8', name: 'Ada' }));
    await service.addAudience('fans', { rows });
    await launch(rows, { id: 'sale', at: new Date(Date.now() + 3_600_000).toISOString() });
    await visit('person?who=user-7');
    await see(/In the saved audience fans, .* row 2/);

    await button('Erase them').click();
    await see(/2 devices\. Rows in 1 campaign\. Rows in 1 saved audience: fans\. 2 pending messages/);
    expect(await seriousViolations(page)).toEqual([]);
    await button('Change nothing').click();
    expect((await service.lookup('user-7')).messages).toHaveLength(2);

    await button('Erase them').click();
    await button('Erase for good').click();
    await see('They are in no saved audience');
    await see(/^Erased\. 2 devices/);
    expect(await service.status('sale')).toMatchObject({ cancelled: 2, pending: 1 });
    expect(problems).toEqual([]);
  });
}
