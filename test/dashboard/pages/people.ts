import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { open } from '../rig.js';

export function peopleTests() {
  test("finds a person's messages, opts them out, and takes that back", async (context) => {
    const { page, emulator, service, problems, launch, field, button, see, go, row, download } = await open(context);
    const [token] = makeTokens(1);
    const send = async (id) => {
      await launch([{ token, user_id: 'user-7', name: 'Ada' }], {
        id,
        message: { notification: { title: `${id} for {{ name }}` } },
      });
      await service.wait(id);
    };
    await send('sale');
    await field('Find a person').fill(' user-7 ');
    await page.keyboard.press('Enter');
    await see('sale for Ada');
    await button('Opt them out').click();
    await see('Added 1 opt-out.');

    await send('news');
    expect(emulator.ledger.deliveriesTo(token)).toBe(1);
    await page.reload();
    await see('news for Ada');
    const [newest, oldest] = await page.getByRole('listitem').allTextContents();
    expect([newest, oldest]).toEqual([
      expect.stringMatching(/^Skipped news.*Opted out/),
      expect.stringMatching(/^Accepted sale/),
    ]);

    await go('Opt-outs');
    await row('user-7').waitFor();
    expect(await download()).toHaveLength(2);
    await button('Remove the opt-out of user-7').click();
    await button('Remove the opt-out').click();
    await see('There are none.');
    expect((await service.suppressions()).total).toBe(0);

    await service.suppress([token], { category: 'offers' });
    await page.reload();
    await see('In use: offers');
    await field('User ids or tokens, one on each line').fill('user-7');
    await page.getByLabel('Category', { exact: true }).fill('offer');
    await button('Opt them out').click();
    await see('The category "offer" is new, and "offers" is in use.');
    expect(problems).toEqual([]);
  });
}
