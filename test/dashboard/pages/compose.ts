import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { lost } from '../../support/harness.js';
import { markup, open } from '../rig.js';

const csv = (name, lines) => ({ name, mimeType: 'text/csv', buffer: Buffer.from(lines.join('\n')) });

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
    await see('Skipped: duplicate');

    await field('Title').fill('Hello {{ name }}');
    await button('Send to 202 recipients').waitFor({ state: 'detached' });
    await button('Preview the plan').click();
    await see('"title": "Hello Ada"');
    expect(titles.size).toBe(0);
    await button('Send to 202 recipients').evaluate((send) => [send.click(), send.click()]);
    await see(/^Finished$/);
    expect([lost(emulator, tokens), emulator.ledger.duplicates, [...titles]]).toEqual([[], 0, ['Hello Ada']]);
    expect(await service.campaigns()).toHaveLength(1);

    expect(await download()).toHaveLength(1 + rows.length);
    await field('Outcome').selectOption('dead');
    await field('Format').selectOption('ndjson');
    expect((await download()).map((line) => JSON.parse(line).target)).toEqual(['dead-1', 'dead-2']);
    await field('Token or other target').fill('dead-2');
    await button('Look up').click();
    await see('UNREGISTERED');
    await see(`${markup}.csv, row`);

    await go('Dead tokens');
    await see('Known to be dead');
    expect(await download()).toHaveLength(3);
    await field('Tokens, one on each line').fill('dead-1');
    await button('Clear these').click();
    await see('Cleared 1 token.');
    await button('Clear all').click();
    await button('Forget them all').click();
    await page.getByRole('definition').getByText('0', { exact: true }).waitFor();
    expect(problems).toEqual([]);
  });

  test('says what is wrong with a message, and sends JSON to a saved audience', async (context) => {
    const { service, emulator, field, button, see, go } = await open(context);
    const tokens = makeTokens(5);
    await service.addAudience('testers', { rows: tokens });
    await go('Send');
    await field('Saved').check();
    await field('Saved audience').selectOption('testers');
    await field('JSON').check();
    await field('Message JSON').fill('{ "data": ');
    await button('Preview the plan').click();
    await see('The message is not valid JSON');
    await field('Message JSON').fill('{ "data": { "a": "{{ nickname }}" } }');
    await button('Preview the plan').click();
    await see(/nickname.*(Skip incomplete rows|column)/);
    await field('Message JSON').fill('{ "data": { "a": "b" } }');
    await button('Preview the plan').click();
    await button('Send to 5 recipients').dblclick();
    await see(/^Finished$/);
    expect(tokens.map((token) => emulator.ledger.deliveriesTo(token))).toEqual([1, 1, 1, 1, 1]);
  });
}
