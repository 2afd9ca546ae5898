import { expect, test } from 'vitest';
import { actingAs } from '../../../src/client/acting-as.js';
import { newPage, open } from '../rig.js';

export function settingsTests() {
  test("changes the chosen project's settings and rollout, and no other's", async (context) => {
    const { server, page, problems, field, button, see, go } = await open(context, {
      projects: ['shop', 'news'],
    });
    const [shop, news] = server.services;
    await field('Project').selectOption('news');
    await go('Settings');
    await field('New quota, a minute').fill('12000');
    await page.waitForResponse(/api\/overview/);
    await page.keyboard.press('Enter');
    await see('12,000 a minute');
    await field('Name').fill('Cup final');
    await field('From').fill('2099-06-01T09:00');
    await field('To').fill('2099-06-01T11:00');
    await field('Bulk may use, %').fill('25');
    await button('Add blackout').click();
    await see('25% of the ceiling');
    expect((await news.overview()).controls).toMatchObject({
      quotaPerMinute: 12_000,
      blackouts: [{ name: 'Cup final', fromMs: Date.parse('2099-06-01T00:00Z'), share: 0.25 }],
    });
    await button('Remove Cup final').click();
    await see('It no longer holds back bulk from Jun 1, 2099 09:00 to Jun 1, 2099 11:00.');
    await button('Remove the blackout').click();
    await see('No blackout is set.');
    await button('Remove the quota set here').click();
    await see('from 12,000 to 600,000 a minute (the default), and the ceiling from 190/s to 9,500/s');
    expect((await news.overview()).controls.quotaPerMinute).toBe(12_000);
    await button('Use 600,000 a minute').click();
    await context.expect.poll(() => news.overview()).toMatchObject({ quotaPerMinute: 600_000, ceiling: 9500 });

    const actor = 'oncall.engineer@example.com';
    await actingAs(news, { name: actor, owner: actor }).setControls({ paused: true });
    await news.setControls({ paused: false });
    await go('Audit log');
    await see('removed blackouts: name: Cup final');
    expect(await page.getByText(actor).evaluate((name) => name.getClientRects().length)).toBe(1);
    await field('Action').selectOption('Paused');
    await button('Filter').click();
    await context.expect.poll(() => page.locator('tbody b').allTextContents()).toEqual(['Paused everything']);

    await go('Rollout');
    await field('Target, requests a second').fill('0');
    await button('Preview the rollout').click();
    await see('“Target, requests a second”: must be above 0');
    await field('Target, requests a second').fill('500000');
    await page.getByText('Steps and guards').click();
    await field('Error limit, %').fill('100');
    await page.getByText('Steps and guards').click();
    await button('Preview the rollout').click();
    await page.locator('.fault').getByText('“Error limit, %”: must be below 100').waitFor();
    await field('Error limit, %').fill('');
    await button('Preview the rollout').click();
    await see('375,000/s');
    await button('Start the rollout').click();
    await button('Pause').click();
    await see(/^Paused at/);
    await button('Advance').click();
    await button('Advance now').click();
    await see(/^2 of 7$/);
    await button('Abort').click();
    await button('Abort the rollout').click();
    await see(/^Aborted/);
    expect((await news.rollout()).history.map(({ type }) => type)).toEqual([
      'started',
      'paused',
      'advanced',
      'aborted',
    ]);
    await button('Clear').click();
    await button('Clear the rollout').click();
    await see('Start a rollout');
    expect(await shop.overview()).toMatchObject({ controls: { quotaPerMinute: null }, rollout: undefined });
    expect(problems).toEqual([expect.stringContaining('400'), expect.stringContaining('400')]);
  });

  test('follows Back to the project that the address names, and names it in exports', async (context) => {
    const { server, page, field, button, see, go } = await open(context, { projects: ['shop', 'news'] });
    await go('Settings');
    expect(page.url()).toBe(`${server.url}/?project=shop#/settings`);
    await field('Project').selectOption('news');
    await see('Quota of news');
    await page.goBack();
    await see('Quota of shop');
    await field('New quota, a minute').fill('12000');
    await button('Set quota').click();
    await see('The quota of shop is saved.');
    const quotas = await Promise.all(
      server.services.map(async (one) => (await one.overview()).controls.quotaPerMinute),
    );
    expect(quotas).toEqual([12_000, null]);

    await go('Dead tokens');
    await field('Tokens, one on each line').fill('target,id,reason,time');
    await button('Clear these').click();
    await page.getByRole('alert').getByText('Nothing was cleared').waitFor();
    const [file] = await Promise.all([page.waitForEvent('download'), button('Download').click()]);
    expect(file.suggestedFilename()).toBe('shop-dead-tokens.csv');
    expect(await server.services[0].audit({ action: 'export' })).toHaveLength(1);

    await server.services[0].suppress(Array.from({ length: 200 }, (_, at) => `user-${at}`));
    await go('Opt-outs');
    await go('Older ones');
    await page.getByRole('link', { name: 'user-0', exact: true }).waitFor();
    expect(await page.evaluate(() => scrollY)).toBe(0);
  });

  test("gives a blackout's year and state, and keeps one that a colleague adds at the same moment", async (context) => {
    const { page, service, field, button, see, go, row } = await open(context);
    await go('Settings');
    await page.route('**/api/settings*', async (route) => {
      if (route.request().method() === 'PATCH')
        await service.setControls({
          addBlackouts: [{ name: 'Theirs', from: '2020-01-01T00:00+09:00', to: '2020-01-02T00:00+09:00' }],
        });
      await route.continue();
    });
    await field('Name').fill('Mine');
    await field('From').fill('2020-06-01T09:00');
    await field('To').fill('2020-06-01T11:00');
    await button('Add blackout').click();
    await see(/That would have ended .* ago/);
    await field('From').fill('2099-06-01T09:00');
    await field('To').fill('2099-06-01T11:00');
    await button('Add blackout').click();
    expect(await row('Mine').textContent()).toMatch(/Begins in .*Jun 1, 2099 09:00.*Held/);
    expect(await row('Theirs').textContent()).toBe('TheirsEndedJan 1, 2020 00:00Jan 2, 2020 00:00-Remove');
  });

  test('makes a key that shows once, records who did, gives a read key no controls, and revokes it', async (context) => {
    const { server, page, service, field, button, see, go, row } = await open(context);
    await go('Settings');
    await field('Key name').fill('on-call');
    await field('It may').selectOption('read');
    await button('Make key').click();
    const key = await page.locator('.secret').textContent();
    await button('I have copied it').click();
    await row('on-call').getByText('Read everything').waitFor();
    expect(await page.content()).not.toContain(key);
    await go('Audit log');
    await row('Made a key').getByRole('link', { name: 'on-call' }).click();
    await see('Show the newest of all');
    expect(await field('Subject').inputValue()).toBe('on-call');

    const { page: reader } = await newPage(context, server.url);
    await reader.goto(`${server.url}/#key=${key}`);
    await reader.getByRole('link', { name: 'Settings' }).click();
    await reader.getByText('No blackout is set.').waitFor();
    expect(await reader.getByRole('main').getByRole('button').count()).toBe(0);

    await go('Settings');
    await button('Revoke on-call').click();
    await button('Revoke the key').click();
    await reader.getByText('The server no longer accepts the key.').waitFor();
    expect(await service.keys()).toEqual([]);
  });
}
