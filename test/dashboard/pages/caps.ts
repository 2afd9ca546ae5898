import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { seriousViolations } from '../axe.js';
import { open } from '../rig.js';

export function capsTests() {
  test('sets a cap, shows what used it, and removes it', async (context) => {
    const { page, emulator, service, problems, launch, field, button, see, go, row, visit } = await open(context);
    const [token] = makeTokens(1);
    const send = async (id) => {
      await launch([{ token, user_id: 'user-7' }], { id, category: 'offers' });
      await service.wait(id);
    };
    await send('sale');
    await go('Caps');
    await see('No cap is set.');
    await field('Category').fill('offers');
    await field('Most messages').fill('1');
    await field('In any period of').fill('24h');
    await button('Set cap').click();
    await see('Each person now gets at most 1 message of "offers" in 24h.');
    await row('offers').waitFor();
    expect(await seriousViolations(page)).toEqual([]);

    await send('reminder');
    await visit('person?who=user-7');
    await see('Over a frequency cap');
    await see(/user-7 has had 1 of at most 1 message.*Capped until/);

    await go('Caps');
    await button('Remove the cap of at most 1 message of "offers" in 24h').click();
    await button('Remove it').click();
    await see('No cap is set.');
    await send('last-call');
    expect(emulator.ledger.deliveriesTo(token)).toBe(2);
    expect(problems).toEqual([]);
  });
}
