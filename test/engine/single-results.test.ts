// How soon callers hear their results, on a virtual clock.
import { expect, test } from 'vitest';
import { engineRig, named } from './rig.js';

/** Sends these at 950 a second. Gives the size of each group of results that were told together, and how long its first had waited. */
async function tellings(context, count) {
  const { service, clock, ledger, until } = await engineRig(context);
  await clock.run(service.start());
  const tokens = named('token', count);
  const told = [];
  service.listen(({ type, numbers }) => {
    if (type !== 'singles-settled') return;
    const arrivedAtMs = Math.min(...numbers.map((number) => ledger.attempts(tokens[number])[0].at));
    told.push({ size: numbers.length, waitedMs: clock.now() - arrivedAtMs });
  });
  const requests = tokens.map((target, number) => ({ kind: 'token', target, message: '{}', lane: 1, number }));
  await clock.run(service.sendSingles(requests));
  await until(() => told.reduce((sum, { size }) => sum + size, 0) === count);
  return told;
}

test('results in a long queue share commits, and wait at most 25 ms longer for it', async (context) => {
  const told = await tellings(context, 4000);
  const [whileLong, onceShort] = [told.slice(20, 30), told.slice(-30, -20)];
  const most = (some, figure) => Math.max(...some.map((telling) => telling[figure]));
  expect(most(whileLong, 'size')).toBeGreaterThan(2 * most(onceShort, 'size'));
  expect(most(whileLong, 'waitedMs')).toBeLessThanOrEqual(most(onceShort, 'waitedMs') + 25);
});
