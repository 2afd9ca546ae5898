import { expect, test } from 'vitest';
import { emulatorFor, hello } from '../support/harness.js';
import { forms, senderFor } from './rig.js';

for (const { form, thin } of forms) {
  test(`a sender ${form} sets a cap, and a send over it resolves as skipped`, async (context) => {
    const emulator = await emulatorFor(context);
    const sender = await senderFor(context, emulator, { thin });
    const send = () => sender.send({ ...hello, token: 'phone' }, { userId: 'ann', category: 'offers' });
    const { cap } = await sender.caps.set({ max: 1, per: '1h' });
    expect(await sender.caps.list()).toEqual([cap]);
    expect(await send()).toMatchObject({ outcome: 'accepted' });
    expect(await send()).toMatchObject({ outcome: 'skipped', reason: 'capped', attempts: 0 });
    expect(await sender.caps.remove({ per: '1h' })).toEqual([cap]);
    expect(await send()).toMatchObject({ outcome: 'accepted' });
    expect(emulator.ledger.deliveries).toBe(2);
  });
}
