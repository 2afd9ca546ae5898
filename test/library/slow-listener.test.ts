import { expect, test } from 'vitest';
import { checkSingle, SingleSends } from '../../src/client/singles.js';
import { resolveSettings } from '../../src/contract/settings.js';
import { makeTokens } from '../../src/emulator/index.js';
import { openService } from '../../src/service/index.js';
import { emulatorFor, hello } from '../support/harness.js';
import { quick } from './rig.js';

test('campaigns wait for a listener that is far behind, and single sends do not', async (context) => {
  const emulator = await emulatorFor(context);
  let undelivered = 1_000_000;
  const settings = resolveSettings({ options: { endpoint: emulator.url, threads: 0, ...quick } });
  const service = await openService(settings, { undeliveredEvents: () => undelivered });
  context.onTestFinished(() => service.close());
  const singles = new SingleSends(service);
  const { draft } = await service.prepare({ message: hello, to: { rows: makeTokens(50) } });
  const { status } = await service.launch(draft);
  await service.start();

  for (const token of ['a', 'b', 'c'])
    await new Promise((resolve) => singles.add(checkSingle({ token }, {}), 'settled', resolve));
  expect(emulator.ledger.deliveries).toBe(3);
  undelivered = 0;
  expect(await service.wait(status.id)).toMatchObject({ state: 'finished', accepted: 50 });
});
