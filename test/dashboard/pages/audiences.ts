import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { csv, open } from '../rig.js';

export function audiencesTests() {
  test('saves, replaces, sends to and removes an audience, and sends to the rows of a campaign', async (context) => {
    const { page, emulator, service, field, button, see, go, row } = await open(context, { at: 'audiences' });
    const tokens = makeTokens(5);
    const fans = (count) => csv('fans.csv', ['token,name', ...tokens.slice(0, count).map((token) => `${token},Ada`)]);
    await field('Audience files').setInputFiles(fans(5));
    await field('Name').fill('fans');
    await button('Save the audience').click();
    await see('Saved “fans”, with 5 recipients.');
    await field('Audience files').setInputFiles(fans(2));
    await field('Name').fill('fans');
    await button('Replace the audience').click();
    await see('If the export is complete, add “Replace even if much smaller”');
    await page.getByLabel('Replace even if much smaller').check();
    await button('Replace the audience').click();
    await row('fans').getByRole('cell', { name: '2', exact: true }).waitFor();

    await go('Send to fans');
    await button('Insert name').click();
    await field('Campaign name').fill('first');
    await button('Preview the plan').click();
    await button('Send to 2 recipients').click();
    await go('Send one like this');
    await service.wait('first');
    await see('are those of first');
    await field('Title').fill('A second word');
    await field('Campaign').check();
    await field('Its rows that ended as').selectOption('accepted');
    await field('Campaign name').fill('second');
    await button('Preview the plan').click();
    await button('Send to 2 recipients').click();
    await see('Send one like this');
    await service.wait('second');
    expect(tokens.map((token) => emulator.ledger.deliveriesTo(token))).toEqual([2, 2, 0, 0, 0]);

    await go('Audiences');
    await button('Remove fans').click();
    await button('Remove the audience').click();
    await see('None is saved yet.');
    expect(await service.audiences()).toEqual([]);
  });
}
