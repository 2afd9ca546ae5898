import { expect, test } from 'vitest';
import { maxStreams, Sizing } from '../../src/fcm/sizing.js';

interface World {
  latencyMs: number;
  /** Requests a second that the gate, the sending threads and the server each allow. */
  pace?: number;
  cpu?: number;
  server?: number;
  /** How busy the thread that feeds them is. */
  feeder?: number;
}

/** Runs a queue that obeys Little's law, and returns the mean rate and the highest limit of the last half. */
function run(
  sizing: Sizing,
  { latencyMs, pace = 1e9, cpu = 30_000, server = 1e9, feeder = 0 }: World,
  fromMs = 0,
  forMs = 60_000,
) {
  const rates: number[] = [];
  let limit = 0;
  for (let now = fromMs; now < fromMs + forMs; now += 50) {
    const rate = Math.min(pace, cpu, server, (sizing.limit / latencyMs) * 1000);
    const inFlight = rate === pace ? (rate * latencyMs) / 1000 : sizing.limit;
    sizing.noteDemand(inFlight, pace / 20);
    sizing.noteAnswers(rate / 20, inFlight * 50, now);
    if (sizing.isRoundOver(now)) sizing.endRound(rate / cpu, feeder, now);
    sizing.streams(now);
    if (now < fromMs + forMs / 2) continue;
    rates.push(rate);
    limit = Math.max(limit, sizing.limit);
  }
  return { rate: rates.reduce((sum, rate) => sum + rate) / rates.length, limit };
}

test.for([70, 500, 2000])('holds a pace of 10,000 a second at %i ms', (latencyMs) => {
  const sizing = new Sizing();
  expect(run(sizing, { latencyMs, pace: 10_000 }).rate).toBe(10_000);
  expect(sizing.streams(60_000)).toBeGreaterThan(latencyMs * 10 * 1.2);
  expect(sizing.streams(60_000)).toBeLessThan(latencyMs * 10 * 2.5);
});

test('follows latency that jumps, and lets the streams go afterwards', () => {
  const sizing = new Sizing();
  run(sizing, { latencyMs: 70, pace: 10_000 });
  expect(run(sizing, { latencyMs: 2000, pace: 10_000 }, 60_000, 30_000).rate).toBe(10_000);
  run(sizing, { latencyMs: 70, pace: 100 }, 90_000);
  expect(sizing.streams(150_000)).toBe(500);
  sizing.streams(170_000);
  expect(sizing.streams(300_000)).toBe(0);
});

test.for([1, 70])('unpaced at %i ms, fills the CPU with few more streams than that takes', (latencyMs) => {
  const { rate, limit } = run(new Sizing(), { latencyMs });
  expect(rate).toBeGreaterThan(28_500);
  expect(limit).toBeLessThanOrEqual(Math.max(800, latencyMs * 30 * 1.2));
});

test('does not keep growing into the queue of a slow server', () => {
  const { rate, limit } = run(new Sizing(), { latencyMs: 10, server: 5000 }, 0, 600_000);
  expect(rate).toBe(5000);
  expect(limit).toBeLessThan(4000);
});

test('rises in small steps while the feeding thread is busy, and still holds the pace', () => {
  const world = { latencyMs: 10, server: 5000 };
  expect(run(new Sizing(), { ...world, feeder: 0.8 }).limit).toBeLessThan(0.85 * run(new Sizing(), world).limit);
  expect(run(new Sizing(), { latencyMs: 1000, pace: 10_000, feeder: 1 }).rate).toBe(10_000);
});

test('stops at the maximum', () => {
  expect(run(new Sizing(), { latencyMs: 5000 }).limit).toBe(maxStreams);
});
