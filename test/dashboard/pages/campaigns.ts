import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { lost, until } from '../../support/harness.js';
import { open } from '../rig.js';

export function campaignsTests() {
  test('pauses, resumes, slows and cancels a campaign', async (context) => {
    const { page, emulator, service, problems, launch, field, button, see, go } = await open(context);
    const tokens = makeTokens(5000);
    const arrived = () => tokens.length - lost(emulator, tokens).length;
    await launch(tokens, { id: 'sale 50% & more+', rate: 30 });
    await go('sale 50% & more+');
    await button('Pause').dblclick();
    await see(/^Paused$/);
    await until(async () => {
      const before = arrived();
      await sleep(700);
      return arrived() === before;
    });
    const whilePaused = arrived();
    await button('Resume').click();
    await until(() => arrived() > whilePaused);

    await field('New rate, a second').fill('12');
    await button('Set rate').click();
    await see('It is capped at 12/s.');
    await button('Cancel').click();
    await page.keyboard.press('Escape');
    expect(await service.status('sale 50% & more+')).toMatchObject({ state: 'running', rate: 12 });
    await button('Cancel').click();
    await button('Cancel the campaign').click();
    const ended = await service.wait('sale 50% & more+');
    expect(ended).toMatchObject({ state: 'cancelled', accepted: arrived(), cancelled: 5000 - arrived() });
    expect(problems).toEqual([]);
  });
}
