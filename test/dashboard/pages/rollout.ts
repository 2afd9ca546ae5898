import { expect, test } from 'vitest';
import { makePlan } from '../../../src/policy/rollout/plan.js';
import { open } from '../rig.js';

export function rolloutTests() {
  test('refuses to step from a step that a colleague has left behind the dialog, and shows no limit once it is over', async (context) => {
    const { page, service, button, see, go, refresh } = await open(context);
    await service.startRollout(makePlan({ targetRps: 1000 }));
    await service.steerRollout('advance');
    await go('Rollout');
    await refresh();
    await see(/^2 of 7$/);
    await button('Step back').click();
    expect(await page.getByRole('dialog').getByRole('button').allTextContents()).toEqual([
      'Change nothing',
      'Step back now',
    ]);
    await service.steerRollout('advance');
    await refresh();
    await see(/^3 of 7$/);
    await button('Step back now').click();
    await see('The rollout is no longer at step 2, so nothing was changed.');
    expect((await service.rollout()).step).toBe(3);

    await service.steerRollout('abort');
    await refresh();
    await see('Limit in forceNone');

    await service.startRollout(makePlan({ targetRps: 1000, route: { region: 'west' } }));
    await refresh();
    await page.locator('.banner.bad').getByText('No worker in the new region').waitFor();
  });
}
