import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { hello, until } from '../support/harness.js';
import { everyForm, rig } from './rig.js';

describe.concurrent.for(everyForm)('a campaign that is asked for again $form', (form) => {
  test('is refused while one recipient is retrying, unless it has an id of its own', async (context) => {
    const { expect } = context;
    const tokens = makeTokens(21);
    const to = tokens.slice(0, 20);
    const faults = [{ answer: 'unavailable', targets: [tokens[0]], retryAfter: 600 }];
    const { sender, emulator } = await rig(context, form, { faults });
    const first = await sender.campaign({ id: 'goal-1', message: hello, to });
    await until(() => emulator.ledger.deliveries === 19);

    await expect(sender.campaign({ message: hello, to })).rejects.toMatchObject({
      code: 'conflict',
      reason: 'same-message',
      devices: 20,
      campaign: 'goal-1',
    });
    expect(await sender.campaign({ id: 'goal-1', message: hello, to: tokens })).toMatchObject({
      resumed: true,
      difference: { added: 1, removed: 0 },
    });
    const second = await sender.campaign({ id: 'goal-2', message: hello, to });
    await until(() => emulator.ledger.deliveries === 38);
    await Promise.all([first.cancel(), second.cancel()]);
  });
});
