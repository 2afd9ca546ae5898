import { utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { hello, lost, until } from '../../support/harness.js';
import { seriousViolations } from '../axe.js';
import { csv, inAYear, markup, open } from '../rig.js';

export function composeTests() {
  test('uploads, plans and sends once, then gives the results and the dead tokens', async (context) => {
    const titles = new Set();
    const hook = ({ message }) => void titles.add(message.notification.title);
    const { page, emulator, service, problems, field, button, see, go, download } = await open(context, {
      fcm: { hook },
    });
    expect(page.url()).not.toContain('key');
    const tokens = makeTokens(200);
    const rows = [...tokens, tokens[0], 'dead-1', 'dead-2'].map((token) => `${token},Ada`);
    await go('Send');
    await field('Audience files').setInputFiles(csv(`${markup}.csv`, ['token,name', ...rows]));
    await field('Title').fill('A first draft');
    await button('Preview the plan').click();
    await button('Send to 202 recipients').waitFor();
    await see('1 repeating an earlier row');

    await field('Title').fill('Hello {{ name }}');
    await button('Send to 202 recipients').waitFor({ state: 'detached' });
    await button('Preview the plan').click();
    await page.locator('.phone').getByText('Hello Ada').waitFor();
    expect(titles.size).toBe(0);
    await button('Send to 202 recipients').evaluate((send) => [send.click(), send.click()]);
    await see(/^Finished$/);
    expect([lost(emulator, tokens), emulator.ledger.duplicates, [...titles]]).toEqual([[], 0, ['Hello Ada']]);
    expect(await service.campaigns()).toHaveLength(1);

    expect(await download()).toHaveLength(1 + rows.length);
    await field('Outcome').selectOption('dead');
    await field('Format').selectOption('ndjson');
    expect((await download()).map((line) => JSON.parse(line).target)).toEqual(['dead-1', 'dead-2']);
    await field('Token or user id').fill('dead-2');
    await button('Look up').click();
    await see('UNREGISTERED');
    await see(`${markup}.csv, row`);

    await go('Dead tokens');
    await see('Known to be dead');
    const exported = await download();
    expect(exported).toHaveLength(3);
    await field('Tokens, one on each line').fill(exported[1]);
    await button('Clear these').click();
    await see('Cleared 1 token.');
    await button('Clear all').click();
    await button('Forget them all').click();
    await page.getByRole('definition').getByText('0', { exact: true }).waitFor();
    await go('Audit log');
    await see('cleared: 1, all: yes');
    await see('cleared: 1, listed: 1');
    expect(problems).toEqual([]);
  });

  test("keeps the form, tries it on one device with a row's values, and sends one like it", async (context) => {
    const arrived = [];
    const { page, service, problems, field, button, see, go } = await open(context, {
      at: 'send',
      fcm: { hook: ({ message }) => void arrived.push(message) },
    });
    const [mine, theirs] = makeTokens(2);
    const fans = csv('fans.csv', ['token,First Name', `${theirs},Ada`]);
    const phone = page.locator('.phone');
    await field('Title').fill('Hi {{ name }}');
    await field('Token of a test device').fill(mine);
    await button('Send a test').click();
    await see("The message needs a row's “name”. Choose the audience first.");
    await field('Audience files').setInputFiles(fans);
    await field('Title').fill('Hi ');
    await button('Insert First Name').click();
    await field('Category').fill('offers');

    await field('JSON').check();
    const written = JSON.parse(await field('Message JSON').inputValue());
    expect(written).toEqual({ notification: { title: "Hi {{ ['First Name'] }}" } });
    const apns = { payload: { aps: { alert: { title: 'For Apple' } } } };
    await field('Message JSON').fill(JSON.stringify({ ...written, apns }));
    await field('Simple').check();
    await field('Body').fill('The sale is on');
    await see('Also sent, and shown only under JSON: apns.');
    await field('iPhone').check();
    expect(await phone.textContent()).toContain('For AppleThe sale is on');

    await go('Usage');
    await go('Send');
    await button('Send a test').click();
    await see('FCM accepted the test, with the values of fans.csv, row 2.');
    expect(arrived).toMatchObject([{ token: mine, notification: { title: 'Hi Ada', body: 'The sale is on' }, apns }]);
    expect(await phone.textContent()).toContain('Hi Ada');
    expect(await service.campaigns()).toEqual([]);

    await page.reload();
    await button('Preview the plan').click();
    await see('Choose fans.csv again.');
    await field('Audience files').setInputFiles(fans);
    await button('Preview the plan').click();
    await button('Send to 1 recipient').click();
    await see('Send one like this');
    await go('Send');
    expect(await field('Body').inputValue()).toBe('The sale is on');
    await field('Body').fill('Half a thought');
    await field('Category').fill('');
    await page.goBack();
    // The page is still loading its parts, which move the link.
    await page.getByRole('link', { name: 'Send one like this' }).press('Enter');
    await see('category and replace key are those of');
    expect(JSON.parse(await field('Message JSON').inputValue()).notification.body).toBe('The sale is on');
    expect(await field('Category').inputValue()).toBe('offers');
    await button('Bring back what was here').click();
    expect(await field('Body').inputValue()).toBe('Half a thought');

    await field('JSON').check();
    const activity = { live_activity_token: "{{ ['First Name'] }}", payload: { aps: { event: 'update' } } };
    await field('Message JSON').fill(JSON.stringify({ apns: activity }));
    await button('Send a test').click();
    await see("A test would update that row's own Live Activity");
    await field('Message JSON').fill(JSON.stringify(hello));
    await field('Token of a test device').fill('dead-1');
    await button('Send a test').click();
    await see(/The test ended as dead \(UNREGISTERED/);
    await button('Sign out').click();
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
    expect(problems).toEqual([]);
  });

  test('never plans from an older copy of a file that has changed', async (context) => {
    const { page, folder, emulator, field, button, see } = await open(context, { at: 'send' });
    const tokens = makeTokens(10);
    const path = join(folder, 'fans.csv');
    await writeFile(path, tokens.join('\n'));
    await utimes(path, 1e9, 1e9);
    await field('Title').fill('Hello');
    await field('Audience files').setInputFiles(path);
    await button('Preview the plan').click();
    await button('Send to 10 recipients').waitFor();
    await writeFile(path, tokens.slice(0, 5).join('\n'));
    await button('Preview the plan').click();
    await see('fans.csv has changed or gone since it was chosen.');
    await field('Audience files').setInputFiles(path);
    await button('Preview the plan').click();
    await button('Send to 5 recipients').waitFor();

    // The browser's own dialog cannot be driven, so it gives a real handle from the page's private folder.
    const write = (lines) =>
      page.evaluate(async (text) => {
        const handle = await (await navigator.storage.getDirectory()).getFileHandle('fans.csv', { create: true });
        await new Blob([text]).stream().pipeTo(await handle.createWritable());
        window.showOpenFilePicker = async () => [handle];
      }, lines.join('\n'));
    await write(tokens);
    await button('Remove fans.csv').click();
    await field('Audience files').click();
    await button('Remove fans.csv').waitFor();
    await button('Preview the plan').click();
    await button('Send to 10 recipients').waitFor();
    await write(tokens.slice(0, 3));
    await button('Preview the plan').click();
    await button('Send to 3 recipients').click();
    await until(() => lost(emulator, tokens).length <= 7);
    await see('3 recipients');
    expect(lost(emulator, tokens)).toEqual(tokens.slice(3));
  });

  test("picks columns, shows zones and locales, and puts errors at their fields in the page's words", async (context) => {
    const { page, service, field, button, see, row } = await open(context, {
      at: 'send',
    });
    const tokens = makeTokens(8);
    const people = ['Europe/Paris,fr,pro', 'Europe/Paris,ko,pro', 'Asia/Tokyo,fr,pro', 'Asia/Tokyo,fr,free'];
    const lines = people.map((person, at) => `${tokens[at]},${tokens[at + 4]},${person}`);
    const titled = (title) => ({ notification: { title } });
    const toggle = (name) => page.locator('summary', { hasText: name }).click();
    async function expectFault(name, text) {
      await button('Preview the plan').click();
      await page.locator('.fault').getByText(text).waitFor();
      expect(await field(name).evaluate((control) => control === document.activeElement)).toBe(true);
    }
    await field('Audience files').setInputFiles(csv('fans.csv', ['old,new,whereabouts,locale,plan', ...lines]));
    await field('JSON').check();
    await field('Message JSON').fill('{ "data": ');
    await expectFault('Message JSON', 'The message is not valid JSON');
    await field('Message JSON').fill(
      JSON.stringify({ ...hello, locales: { fr: titled('Salut'), de: titled('Hallo') } }),
    );
    await expectFault('Target column', 'Pick one with “Target column”');
    await page.getByRole('combobox', { name: 'Target column' }).selectOption('new');
    await field('Start at').fill('2020-03-01T09:00');
    await expectFault('Start at', '“Start at”: Mar 1, 2020 09:00 is in the past');
    await field('Start at').fill('');

    await toggle('Rate, results');
    await field('At most, a second').fill('-1');
    await toggle('Rate, results');
    await button('Preview the plan').click();
    expect(await field('At most, a second').isVisible()).toBe(true);
    await field('At most, a second').fill('0');
    await expectFault('At most, a second', /^“At most, a second”: /);
    await field('At most, a second').fill('');

    const year = inAYear().getFullYear() + 1;
    await toggle('local time');
    await field('Local time of day').fill('09:00');
    await field('Local date').fill(`${year}-01-15`);
    await expectFault('Zone column', 'Name the column with “Zone column”');
    await field('Zone column').selectOption('whereabouts');
    await toggle('Filters');
    await button('Add a filter').click();
    await field('Only rows where').selectOption('plan');
    await field('Value').fill('pro');
    await button('Preview the plan').click();
    expect(await row('Europe/Paris').textContent()).toBe(`Europe/Paris2Jan 15, ${year} 09:00Jan 15, ${year} 17:00`);
    expect(await row('The default text').textContent()).toBe('The default text 1 ko1');
    await see('1 not matching the filter');
    expect(await page.locator('.phone').textContent()).toContain('Salut');
    await field('Show and test in').selectOption('de');
    await page.locator('.phone').getByText('Hallo').waitFor();
    expect(await seriousViolations(page)).toEqual([]);
    await button('Schedule for 3 recipients').click();
    await see(/^Scheduled$/);
    expect(await service.campaigns()).toMatchObject([{ pending: 3, startsAtMs: Date.UTC(year, 0, 15) }]);
  });

  test('filters by exactly the value and the column that were chosen', async (context) => {
    const { field, button, page } = await open(context, { at: 'send' });
    const cities = ['"Washington, DC",9,4.2', '"Washington, DC",1,4.10', 'Washington,9,4.10', 'DC,9,4.2'];
    const lines = makeTokens(4).map((token, at) => `${token},${cities[at]}`);
    await field('Audience files').setInputFiles(csv('fans.csv', ['token,City,Spend (>30d),Version', ...lines]));
    await field('Title').fill('Hello');
    await page.locator('summary', { hasText: 'Filters' }).click();
    await button('Add a filter').click();
    await field('Only rows where').selectOption('Spend (>30d)');
    await field('Test').selectOption('is at least');
    await field('Value').fill('5');
    await button('Add a filter').click();
    await field('And').selectOption('City');
    await field('Value').last().fill('Washington, DC');
    await button('Preview the plan').click();
    await button('Send to 1 recipient').waitFor();
    await field('Test').last().selectOption('is one of');
    await button('Preview the plan').click();
    await button('Send to 2 recipients').waitFor();
    await field('Only rows where').selectOption('Version');
    await field('Value').first().fill('4.10');
    await button('Preview the plan').click();
    await page.getByRole('alert').getByText('write the bound as 4.10.0 for a version').waitFor();
    await field('Value').first().fill('4.10.0');
    await button('Preview the plan').click();
    await button('Send to 1 recipient').waitFor();
  });
}
