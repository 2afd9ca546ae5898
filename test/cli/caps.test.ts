import { expect, test } from 'vitest';
import { rigFor, send } from './rig.js';

test('caps are set, listed and removed, and show in a plan and a lookup', async (context) => {
  const { run, tokens, emulator } = await rigFor(context, 5);
  await run(`${send} --id sale --category offers`);
  const cap = { category: 'offers', max: 1, perMs: 86_400_000 };
  expect((await run('caps set --category offers --max 1 --per 24h')).json).toEqual({ cap });
  expect((await run('caps list')).json).toEqual({ caps: [cap] });

  await run(['suppress', 'add', tokens[4]]);
  const again = await run(`${send} --id reminder --category offers`);
  expect(again).toMatchObject({ code: 0, json: { accepted: 0, skipped: 5 } });
  expect(again.stderr).toContain('about 4 of them would be over a frequency cap');
  expect(again.stderr).toMatch(/skipped +5 +1 suppressed, 4 capped/);
  expect(emulator.ledger.deliveries).toBe(5);
  expect((await run(['lookup', tokens[0]])).json.allowances).toMatchObject([{ usedBy: [{ campaign: 'sale' }] }]);
  expect((await run('caps remove --category offers')).json).toEqual({ removed: [cap] });
});
