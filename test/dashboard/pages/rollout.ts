import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { makePlan } from '../../../src/policy/rollout/plan.js';
import { until } from '../../support/harness.js';
import { open } from '../rig.js';

export function rolloutTests() {
  test('refuses to step from a step that a colleague has left behind the dialog, and keeps the limit until it is cleared', async (context) => {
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
    await see('Limit in force1/s');
    await button('Clear').click();
    await see('Its limit of 1/s is lifted');
    await button('Clear the rollout').click();
    await see('Start a rollout');

    await service.startRollout(makePlan({ targetRps: 1000, route: { region: 'west' } }));
    await refresh();
    await page.locator('.banner.bad').getByText('No worker in the new region').waitFor();
  });

  test('says where Advance and Step back land, and lands there', async (context) => {
    const { page, service, button, see, go } = await open(context);
    await go('Rollout');
    await page.locator('[name=targetRps]').fill('1000');
    await page.locator('[name=fromRps]').fill('0');
    await button('Preview the rollout').click();
    await button('Start the rollout').click();
    const dialog = page.getByRole('dialog');
    for (const [step, percent] of [
      [2, 5],
      [3, 10],
      [4, 25],
    ]) {
      await see(new RegExp(`^${step - 1} of 7$`));
      await button('Advance').click();
      expect(await dialog.textContent()).toMatch(
        new RegExp(`to step ${step} without.*to ${percent}% \\(step ${step} of 7\\)`),
      );
      await button('Advance now').click();
    }
    await see(/^4 of 7$/);
    await button('Step back').click();
    expect(await dialog.textContent()).toMatch(/from step 4 to the start\?.*Steps 1 to 3 are passed over/);
    const promised = await dialog.locator('q').textContent();
    await expect(service.steerRollout('back', { toStep: 3 })).rejects.toThrow('land on step 0 and not 3');
    await button('Step back now').click();
    await see(/^0 of 7$/);
    expect(await service.rollout()).toMatchObject({ description: promised, plan: { fromRps: 0 } });
  });

  test('explains a breach that outlasts the readings that began it', async (context) => {
    const { service, launch, see, go, row } = await open(context, { fcm: { latencyMs: 150 } });
    await service.startRollout(makePlan({ use: 'adopt', targetRps: 1000, guards: { p95Ms: 100 } }));
    await launch(makeTokens(20));
    await until(async () => (await service.rollout()).hold === 'breach');
    await go('Rollout');
    await row('p95 latency').getByText('Breached').waitFor();
    await see(/one good reading does not end it\. That takes 10 minutes with 34 requests.*100% slower/);
  });

  test("Usage states FCM's quota, and offers its report", async (context) => {
    const { page, service, button, see, go } = await open(context);
    await service.setControls({ quotaPerMinute: 600 });
    await go('Usage');
    const quota = /600,000 a minute \(FCM.{1,6}s default\), of which pushpace is set to use 600\./;
    await see(quota);
    const [file] = await Promise.all([page.waitForEvent('download'), button('Download the report').click()]);
    const html = await readFile(await file.path(), 'utf8');
    expect(file.suggestedFilename()).toBe('usage-shop.html');
    expect(html).toMatch(/FCM usage of shop.*<svg/s);
    expect(html).toMatch(quota);
  });
}
