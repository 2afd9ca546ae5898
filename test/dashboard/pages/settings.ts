import { expect, test } from 'vitest';
import { open } from '../rig.js';

export function settingsTests() {
  test("changes the chosen project's settings and rollout, and no other's", async (context) => {
    const { server, page, problems, field, button, see, go } = await open(context, {
      projects: ['shop', 'news'],
      browser: { timezoneId: 'Asia/Tokyo' },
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
    await see('No blackout is set.');

    await go('Rollout');
    await field('Target, requests a second').fill('500000');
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
    expect(problems).toEqual([]);
  });
}
