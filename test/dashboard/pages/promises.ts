// What a plan and a campaign's page say is what the emulator gets.
import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { hello, until } from '../../support/harness.js';
import { inAYear, open } from '../rig.js';

export function promisesTests() {
  test('refuses an audience that was replaced, moves a scheduled campaign, and calls a broadcast one', async (context) => {
    const arrived = [];
    const hook = ({ message }) => void arrived.push(message);
    const { page, service, field, button, see, go, visit } = await open(context, { fcm: { hook } });
    const [old, ...tokens] = makeTokens(3);
    const year = inAYear().getFullYear() + 1;
    const states = async () => (await service.campaigns()).map(({ state }) => state);
    await service.addAudience('fans', { rows: [old] });
    await visit('send?saved=fans');
    await field('Title').fill('Goal');
    await field('Replace key').fill('match-42');
    await field('Campaign name').fill('first');
    await field('Start at').fill(`${year}-01-10T09:00`);
    await button('Preview the plan').click();
    await button('Schedule for 1 recipient').waitFor();
    await service.addAudience('fans', { rows: tokens });
    await button('Schedule for 1 recipient').click();
    await see('Nothing was launched, because the audience "fans" has been replaced');
    await button('Schedule for 2 recipients').click();
    await page.getByRole('region', { name: 'Details' }).getByText('match-42').waitFor();

    await go('Send');
    await field('Campaign name').fill('second');
    await field('Start at').fill('');
    await button('Preview the plan').click();
    await see(`“first” still stands. From Jan 10, ${year} 09:00, it gives this message to 2 recipients`);
    await button('Send both').waitFor();
    expect(await button('Send to 2 recipients').count()).toBe(0);
    await button('Cancel it, and plan this instead').click();
    await see('“first” has yet to reach 2 recipients, and never will.');
    await button('Cancel the campaign').click();
    await button('Send to 2 recipients').click();
    await context.expect.poll(states).toEqual(['finished', 'cancelled']);
    expect(arrived.map(({ token }) => token).sort()).toEqual(tokens.toSorted());
    expect(await service.status('second')).toMatchObject({ replaceKey: 'match-42' });

    await visit('send?new');
    await field('In the message').check();
    await field('JSON').check();
    await field('Message JSON').fill(JSON.stringify({ ...hello, topic: 'news' }));
    await button('Preview the plan').click();
    await button('Send to everyone in the topic “news”').click();
    await page.getByRole('heading', { name: 'To everyone in the topic “news”' }).waitFor();
    await see(/^Finished$/);
    expect(arrived.at(-1).topic).toBe('news');
    await button('Correct it').click();
    await field('Corrected message, as JSON').fill('{ "topic": "news", "notification": { "title": "Hi" } }');
    await page.getByLabel('Replace what was sent').check();
    await button('Preview the correction').click();
    await page.getByText('Everyone', { exact: true }).waitFor();
  });

  test("a campaign's page has its audience, its zones, why a person waits, its corrections and its expiry", async (context) => {
    const { page, service, launch, restart, field, button, see, visit, row } = await open(context);
    const card = (name) => page.getByRole('region', { name, exact: true });
    const year = inAYear().getFullYear() + 1;
    const zones = ['Europe/Paris', 'Asia/Tokyo'];
    const rows = makeTokens(10).map((token, at) => ({ token, user_id: `user-${at}`, zone: zones[at % 2], age: at }));
    await service.addAudience('fans', { rows });
    await launch([], { id: 'morning', to: { saved: 'fans' }, atLocal: `${year}-01-15T09:00` });
    await visit('campaigns/morning');
    expect(await row('Europe/Paris').textContent()).toBe(`Europe/Paris5Jan 15, ${year} 09:00Jan 15, ${year} 17:00`);
    await field('Token or user id').fill('user-0');
    await button('Look up').click();
    await see(`It is scheduled for later. It waits until Jan 15, ${year} 17:00.`);
    await button('Pause').click();
    await see('Its campaign is paused.');

    await launch([], {
      id: 'young',
      to: { saved: 'fans' },
      where: ['age<4'],
      message: { notification: { title: 'Slae' } },
    });
    await service.wait('young');
    await launch(makeTokens(500), { id: 'slow', rate: 2 });
    await until(async () => (await service.status('slow')).accepted > 0);
    await service.setControls({ paused: true });
    await visit('campaigns/young');
    await card('To 4 recipients').getByText('100% accepted').waitFor();
    await card('Audience').getByText('The saved audience “fans”').waitFor();
    await card('Audience').getByText('age<4').waitFor();
    await button('Correct it').click();
    await service.amend('young', { notification: { title: 'Sale' } }, { replaceSent: true });
    await field('Corrected message, as JSON').fill('{ "notification": { "title": "Sael" } }');
    await page.getByLabel('Replace what was sent').check();
    await button('Preview the correction').click();
    await page
      .getByRole('alert')
      .getByText(/version/)
      .waitFor();
    await card('Corrections').getByText('young-correction-1').waitFor();
    await card('Corrections').getByText('Held: All paused').waitFor();
    await card('Corrections').getByText('0 of 4 who had an older message').waitFor();

    await service.amend('slow', { notification: { title: 'Hi' } }, { replaceSent: true });
    await visit('campaigns/slow');
    await button('Cancel').click();
    await see(/Its correction stops too, which leaves \d+ recipients? with the old message/);
    await button('Cancel it, but finish the correction').click();
    await page.locator('.badge', { hasText: 'Cancelled' }).waitFor();
    expect(await service.status('slow-correction-1')).toMatchObject({ state: 'running' });

    await launch(makeTokens(1), { id: 'brief', keepResults: '1s', message: { data: { a: 'b' } } });
    await service.cancel('brief');
    await visit('campaigns/brief');
    await button('Download').waitFor();
    // The page has yet to hear that the results are gone.
    const status = await service.status('brief');
    await page.route('**/api/campaigns/brief?*', (route) => route.fulfill({ json: status }));
    await until(() => Date.now() > status.activeAtMs + 1000);
    const restarted = await restart();
    await until(async () => (await restarted.status('brief')).rowsRemoved);
    await button('Download').click();
    await card('Results').getByText('have been removed. Only its totals are kept').waitFor();
    await page.unrouteAll();
    await see('The time for which its results are kept is up.');
    expect(await button('Download').count()).toBe(0);
  });
}
