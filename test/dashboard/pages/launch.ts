import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { hello } from '../../support/harness.js';
import { inAYear, open } from '../rig.js';

/** The Send page, filled in with `hello` for a saved audience of three. */
async function openFilledIn(context) {
  const rig = await open(context);
  const tokens = makeTokens(3);
  await rig.service.addAudience('fans', { rows: tokens });
  await rig.visit('send?saved=fans');
  await rig.field('Title').fill(hello.notification.title);
  await rig.field('Body').fill(hello.notification.body);
  const deliveries = () => tokens.map((token) => rig.emulator.ledger.deliveriesTo(token));
  return { ...rig, tokens, deliveries };
}

export function launchTests() {
  test('asks again when a plan no longer holds, and says of a repeat what it would send', async (context) => {
    const { page, service, tokens, deliveries, launch, field, button, see, go } = await openFilledIn(context);
    const plan = page.getByRole('region', { name: '4. Plan' });
    await service.setControls({ paused: true });
    await button('Preview the plan').click();
    await button('Send to 3 recipients').waitFor();
    const { id } = (await launch(tokens)).status;
    await service.pause(id, { interrupted: true });
    await button('Send to 3 recipients').click();
    await see(/Nothing was launched, because the campaign .* has started or changed .* This is the plan now/);
    expect(await plan.textContent()).toContain(`This is the unfinished campaign ${id}, with 3 recipients pending`);
    await button('Carry on with 3 recipients').waitFor();

    await service.resume(id);
    await service.setControls({ paused: false });
    await service.wait(id);
    await button('Preview the plan').click();
    await plan.getByText(/has this message for 3 devices/).waitFor();
    await button('Leave out those it reaches').click();
    await see('There is no one to send to.');
    await page.getByText('Filters and exclusions').click();
    await button(`Remove ${id}`).click();
    await field('Leave out earlier campaigns').selectOption(id);
    await button(`Remove ${id}`).click();
    await button('Preview the plan').click();
    await button('Send to them again').click();
    expect(deliveries()).toEqual([1, 1, 1]);
    await button('Send to 3 recipients').dblclick();
    await see('Send one like this');
    await go('Send');
    expect(await page.getByLabel('Send again').isChecked()).toBe(false);
    for (const campaign of await service.campaigns()) await service.wait(campaign.id);
    expect(deliveries()).toEqual([2, 2, 2]);

    await launch([...tokens.slice(1), ...makeTokens(5).slice(3)], {
      id: 'named',
      at: new Date(inAYear().setSeconds(0, 0)),
    });
    await service.pause('named', { interrupted: true });
    await field('Campaign name').fill('named');
    await button('Preview the plan').click();
    await see('was started with another “Start at”');
    await field('Start at').fill(
      new Date((await service.status('named')).startsAtMs + 9 * 3_600_000).toISOString().slice(0, 16),
    );
    await button('Preview the plan').click();
    await button('Carry on with 4 recipients').waitFor();
    expect(await plan.textContent()).toMatch(/Not sent1new or changed.*Still in it2/);
  });

  test('says whether a launch went, after its answer is lost and the server restarts', async (context) => {
    const { page, deliveries, restart, button, see, refresh } = await openFilledIn(context);
    const [drafted] = await Promise.all([page.waitForResponse('**/api/drafts?*'), button('Preview the plan').click()]);
    await button('Send to 3 recipients').waitFor();
    await (await restart()).discard((await drafted.json()).draft);
    await button('Send to 3 recipients').click();
    await see('Nothing was sent, because that plan had lapsed. This is the plan now');

    await page.route('**/launch?*', (route) => route.abort(), { times: 1 });
    await button('Send to 3 recipients').click();
    await see('It did not start, and nothing was sent.');
    expect(deliveries()).toEqual([0, 0, 0]);

    await page.route('**/api/drafts/**', async (route) => {
      if (route.request().method() === 'GET') return route.continue();
      if (route.request().method() === 'POST') await route.fetch();
      await route.abort();
    });
    await button('Preview the plan').click();
    await button('Send to 3 recipients').click();
    await see('The server did not say whether the campaign started.');
    const service = await restart();
    await page.reload();
    await see('The server did not say whether the campaign started.');
    await page.unrouteAll();
    await refresh();
    const [{ id }, ...others] = await service.campaigns();
    await see(`It did start, as ${id}.`);
    await service.wait(id);
    expect([deliveries(), others]).toEqual([[1, 1, 1], []]);
  });
}
