import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { lost, until } from '../../support/harness.js';
import { inAYear, open } from '../rig.js';

export function campaignsTests() {
  test('pauses, resumes, slows and cancels a campaign', async (context) => {
    const { page, emulator, service, problems, launch, field, button, see, go } = await open(context, {
      ownWindow: {},
    });
    const tokens = makeTokens(5000);
    const arrived = () => tokens.length - lost(emulator, tokens).length;
    await launch(tokens, { id: 'sale 50% & more+', rate: 30 });
    await go('sale 50% & more+');
    await see('Its own rate');
    await button('Pause').dblclick();
    await see(/^Paused$/);
    await until(async () => {
      const before = arrived();
      await sleep(400);
      return arrived() === before;
    });
    const whilePaused = arrived();
    await button('Resume').click();
    await until(() => arrived() > whilePaused);

    await page.clock.install();
    await field('At most, a second').fill('12');
    await button('Set rate').click();
    await see('It is limited to 12/s.');
    await page.clock.fastForward('00:10');
    await page.getByText('It is limited to 12/s.').waitFor({ state: 'detached' });
    await button('Remove its limit').click();
    await see("from 12/s to the project's ceiling of 9,500/s");
    await button('Change nothing').click();
    await button('Cancel').click();
    await see('and never will');
    await page.keyboard.press('Escape');
    expect(await service.status('sale 50% & more+')).toMatchObject({ state: 'running', rate: 12 });
    await button('Cancel').click();
    await button('Cancel the campaign').click();
    const ended = await service.wait('sale 50% & more+');
    expect(ended).toMatchObject({ state: 'cancelled', accepted: arrived(), cancelled: 5000 - arrived() });
    expect(problems).toEqual([]);
  });

  test('shows a campaign that reached no one in red with its reason, keeps the filter, and deletes it', async (context) => {
    const { page, service, problems, launch, field, button, see, go, row } = await open(context, {
      fcm: { faults: [{ answer: 'sender-id-mismatch' }] },
    });
    await launch(makeTokens(3), { id: 'refused' });
    await service.wait('refused');
    await go('Campaigns');
    await field('Ended').click();
    await row('refused').getByText('SENDER_ID_MISMATCH').waitFor();
    expect(await row('refused').locator('.badge.bad').allTextContents()).toEqual(['Finished', '100% failed']);
    expect(await row('refused').textContent()).toContain('0% accepted');

    await go('refused');
    await see('Why some were not reached');
    await page.goBack();
    await row('refused').getByRole('link').waitFor();
    expect(await field('Ended').isChecked()).toBe(true);
    await go('refused');
    await button('Delete').click();
    await page.getByRole('dialog').getByText('Project shop').waitFor();
    await button('Delete the campaign').click();
    await see('Newest first');
    expect(await service.audit({ action: 'deleteCampaign' })).toMatchObject([{ subject: 'refused' }]);
    expect(problems.filter((text) => !text.includes('404'))).toEqual([]);
  });

  test('says on the list that a quota hold stops a campaign, and keeps a lookup up to date', async (context) => {
    const { page, service, launch, field, button, see, go, row, refresh } = await open(context, {
      fcm: { quotaPerMinute: 5 },
    });
    const tokens = makeTokens(2000);
    await launch(tokens, { id: 'held', rate: 50 });
    await go('Campaigns');
    await row('held').getByText('Held: Quota used up').waitFor();
    await page
      .getByRole('region', { name: 'Status' })
      .getByText(/quota is used up/)
      .waitFor();

    await go('held');
    await see('Expected end');
    await field('Token or user id').fill(tokens.at(-1));
    await button('Look up').click();
    const found = page.getByRole('region', { name: 'Look up one recipient' });
    await found.getByText('Pending').waitFor();
    await found.getByText(/quota is used up/).waitFor();
    await service.cancel('held');
    await service.wait('held');
    await refresh();
    await found.getByText('Cancelled').waitFor();
  });

  test('shows on the list an outage while it lasts, and the campaign that expired in it', async (context) => {
    const { emulator, service, launch, see, go, row, refresh } = await open(context, {
      at: 'campaigns',
      fcm: { faults: [{ answer: 'unavailable' }] },
    });
    await launch(makeTokens(1), { id: 'later', at: inAYear(), message: { data: { a: 'b' } } });
    await launch(makeTokens(2), { id: 'brief', expires: '1s', message: { data: { c: 'd' } } });
    await launch(makeTokens(5000), { id: 'now', rate: 100 });
    await until(async () => (await service.overview()).phase.kind === 'outage');
    await refresh();
    await row('now').getByText('Held: FCM outage').waitFor();
    await row('brief').locator('.badge.bad').getByText('100% expired').waitFor();

    emulator.model.update({ faults: [] });
    await service.cancel('now');
    await go('Overview');
    await see('What is left is scheduled for later');
  });

  test("shows a campaign's message, and replaces it on the phones that got it", async (context) => {
    const arrived = [];
    const hook = ({ message }) =>
      void arrived.push(`${message.notification.title} ${message.android.notification.tag}`);
    const { page, service, problems, launch, field, button, see, visit } = await open(context, { fcm: { hook } });
    await launch(makeTokens(1), { id: 'typo', message: { notification: { title: 'Slae' } } });
    await service.wait('typo');
    await visit('campaigns/typo');
    await button('Correct it').click();
    expect(await field('Corrected message, as JSON').inputValue()).toContain('"title": "Slae"');
    await field('Corrected message, as JSON').fill('{ "notification": { "title": "Sale" } }');
    await button('Preview the correction').click();
    await see('To correct what was sent, add “Replace what was sent”');
    await page.getByLabel('Replace what was sent').check();
    await button('Preview the correction').click();
    await button('Apply the correction').click();
    await see('is going to 1 recipient who had the old one');
    await see('The earlier version of');
    await until(() => arrived.length === 2);
    expect(arrived[1]).toBe(arrived[0].replace('Slae', 'Sale'));
    await button('Delete').click();
    await see('“typo” and its 1 correction go for good');
    expect(problems).toEqual([expect.stringContaining('409')]);
  });
}
