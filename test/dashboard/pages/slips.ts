// Slips of the hand on the Send page, none of which may send what was not meant.
import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { csv, open } from '../rig.js';

export function slipsTests() {
  test('a double click, a half-typed start, two files of one name and a leftover file send nothing unmeant', async (context) => {
    const { page, emulator, service, field, button, see, go } = await open(context, { at: 'send' });
    const [mine, ...tokens] = makeTokens(6);
    const deliveries = () => tokens.map((token) => emulator.ledger.deliveriesTo(token));
    const files = () => page.locator('.files li').allTextContents();
    await field('Title').fill('Hello');
    await field('Token of a test device').fill(mine);
    // The first click's test is over by the time of the second.
    await button('Send a test').click();
    await see('FCM accepted the test');
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    await field('Audience files').setInputFiles(csv('fans.csv', tokens.slice(0, 4)));
    await page.getByText('Filters and exclusions').click();
    await field('Leave out the people in').setInputFiles(csv('export.csv', [tokens[0]]));
    await field('Leave out the people in').setInputFiles(csv('export.csv', [tokens[1]]));
    await context.expect.poll(files).toHaveLength(3);
    await button('Preview the plan').click();
    await button('Send to 2 recipients').waitFor();

    await field('Start at').pressSequentially('03');
    await button('Send to 2 recipients').waitFor({ state: 'detached' });
    await button('Preview the plan').click();
    expect(await page.locator('input:invalid:focus').getAttribute('name')).toBe('at');
    await page.keyboard.press('Backspace');
    await button('Preview the plan').click();
    await button('Send to 2 recipients').click();
    await see(/^Finished$/);
    expect([deliveries(), emulator.ledger.deliveriesTo(mine)]).toEqual([[0, 0, 1, 1, 0], 1]);

    await go('Send');
    await see('From the last campaign');
    await field('Audience files').setInputFiles(csv('others.csv', [tokens[4]]));
    await context.expect
      .poll(files)
      .toEqual(['others', 'export', 'export'].map((name) => expect.stringContaining(name)));
    await go('Campaigns');
    await go('New campaign');
    await see('The form has been emptied for a new campaign.');
    expect([await files(), await field('Title').inputValue()]).toEqual([[], '']);
    await button('Bring back what was here').click();
    expect(await files()).toHaveLength(3);
    expect(await service.campaigns()).toHaveLength(1);
  });

  test('puts an error at the part of the message that has it, and advises only fields that are there', async (context) => {
    const { page, service, field, button, see, visit } = await open(context);
    const tokens = makeTokens(2);
    const faultAt = async (name, text) => {
      await button('Preview the plan').click();
      await page.locator('.fault').getByText(text).waitFor();
      expect(
        await page.locator('[aria-invalid]').evaluateAll((all) => all.map(({ labels }) => labels[0].textContent)),
      ).toEqual(name ? [name] : []);
    };
    await service.addAudience('fans', { rows: tokens.map((token, at) => ({ token, nickname: `Zoé-${at}` })) });
    await visit('send?saved=fans');
    await field('Title').fill('Hello');
    await field('Body').fill('{{ name');
    await faultAt('Body', 'notification.body is not a valid Liquid template');
    await field('Body').fill('');
    await field('Title').fill(' ');
    await faultAt(undefined, 'The notification is blank');
    await field('Title').fill('Hello');

    const leaveOut = async (file) => {
      for (const remove of await button('Remove out.csv').all()) await remove.click();
      await field('Leave out the people in').setInputFiles(file);
    };
    await page.getByText('Filters and exclusions').click();
    await leaveOut(csv('out.csv', ['colour,size', 'red,9', 'blue,10']));
    await faultAt('Leave out the people in', 'Give the list one column');
    await leaveOut({ ...csv('out.csv', []), buffer: Buffer.from('nickname\nZoé-0\n12345', 'latin1') });
    await button('Preview the plan').click();
    await see('give its “Encoding”');
    await page.locator('summary', { hasText: 'Columns' }).click();
    await field('Encoding').selectOption('windows-1252');
    await faultAt('User id column', 'with “User id column”');
    expect(await field('User id column').textContent()).toContain('none (go by targets alone)');
    await field('User id column').selectOption('nickname');
    await button('Preview the plan').click();
    await button('Send to 1 recipient').waitFor();
    await see('first at out.csv:');
  });
}
