import { describe, expect, test, vi } from 'vitest';
import { VirtualTransport } from '../../src/simulator/transport.js';
import { near, rig, sharedStore } from './rig.js';

/** A ceiling of 380 a second. */
const settings = { ramp: '0s', quotaPerMinute: 24_000 };
const ceiling = 380;
const percentile = (sorted, share) => sorted[Math.ceil(sorted.length * share) - 1];

/** An urgent campaign at the ceiling, and the process that makes the single sends. */
async function breakingNews(context, where) {
  const fleet = where !== 'the only process';
  const store = fleet ? sharedStore(context) : undefined;
  const running = await rig(context, { ...settings, store });
  if (fleet) await running.open();
  const via = fleet ? await running.open({}, { singlesOnly: where === 'a process of their own' }) : running.service;
  await running.launch('news', 4000, { priority: 'urgent' });
  await running.until(3);
  return { ...running, via };
}

describe('beside an urgent campaign', () => {
  const aloneAndInAFleet = ['the only process', 'a process of their own'];

  test.for(aloneAndInAFleet)(
    'normal single sends at 15%% of the ceiling from %s wait under a second',
    async (where, context) => {
      const { stream, rate, via } = await breakingNews(context, where);
      expect(percentile(await stream('normal', 60, 10, via), 0.95)).toBeLessThan(1);
      expect(rate(8, 10)).toBeGreaterThan(ceiling * 0.9);
    },
  );

  test.for(aloneAndInAFleet)('urgent single sends from %s wait under 20 ms', async (where, context) => {
    const { stream, via } = await breakingNews(context, where);
    // The first send of a process waits for its first connection.
    await stream('urgent', 20, 4.5, via);
    expect(percentile(await stream('urgent', 20, 8, via), 0.99)).toBeLessThan(0.02);
  });

  test.for(['the only process', 'one of three workers'])(
    'a backlog of normal ones in %s gets a quarter of the rate',
    async (where, context) => {
      const { stream, rate, via } = await breakingNews(context, where);
      await stream('normal', 200, 8, via);
      near(rate(6, 8, 'normal'), ceiling / 4, 0.1);
    },
  );
});

test('a flood of urgent single sends leaves the other classes their shares', async (context) => {
  const { launch, send, until, rate } = await rig(context, settings);
  await launch('bulk', 1000);
  await send('normal', 1500);
  await send('urgent', 3000);
  await until(8);
  near(rate(2, 8), ceiling);
  near(rate(2, 8, 'normal'), ceiling / 4, 0.1);
  near(rate(2, 8, 'bulk'), ceiling / 20, 0.2);
});

test('single sends are protected when streams are what is short', async (context) => {
  const { launch, stream, until, rate } = await rig(context, settings, { fcm: { latencyMs: 400 } });
  // The pool never has more than 100 streams.
  const { want } = VirtualTransport.prototype;
  const spy = vi.spyOn(VirtualTransport.prototype, 'want').mockImplementation(function (requests) {
    want.call(this, Math.min(requests, 1));
    if (requests > 0) spy.mockImplementation(() => {});
  });
  context.onTestFinished(() => spy.mockRestore());
  await launch('news', 4000, { priority: 'urgent' });
  await until(3);
  expect(percentile(await stream('urgent', 5, 6), 0.99)).toBeLessThan(0.02);
  expect(percentile(await stream('normal', 40, 12), 0.95)).toBeLessThan(1);
  expect(rate(3, 12)).toBeLessThan(ceiling * 0.7);
});
