import { describe, expect, test } from 'vitest';
import { onNewPath, quotaNeeded } from '../../src/policy/rollout/index.js';
import { checkPlan, makePlan } from '../../src/policy/rollout/plan.js';

describe('making a plan', () => {
  test("500,000 a second gives the guide's table", () => {
    expect(makePlan({ targetRps: 500_000 }).steps.map(Object.values)).toEqual([
      [1, 0, 5000, 1, 168],
      [5, 5000, 25_000, 2, 168],
      [10, 25_000, 50_000, 2, 168],
      [25, 50_000, 125_000, 3, 168],
      [50, 125_000, 250_000, 6, 168],
      [75, 250_000, 375_000, 6, 168],
      [100, 375_000, 500_000, 6, 168],
    ]);
  });

  test("growth starts from today's rate", () => {
    expect(makePlan({ fromRps: 1000, targetRps: 3000 }).steps[0]).toMatchObject({ fromRps: 1000, toRps: 1020 });
  });

  test('advises on contact, quota and notice only when they apply', () => {
    const advice = (targetRps: number, fromRps = 0) => makePlan({ targetRps, fromRps }).advice.join('\n');
    expect(advice(500_000)).toMatch(/Contact Firebase.*worldwide/);
    expect(advice(500_000)).toMatch(/before step 2 \(5%\)/);
    expect(advice(500_000)).toContain('31,578,948 at 100%');
    expect(advice(500_000)).toMatch(/30 days' above 18 million a minute \(from the 75% step\)/);
    expect(advice(30_000)).toContain('one continent');
    expect(advice(30_000)).toContain("15 days' notice.");
    expect(advice(30_000, 20_000)).not.toContain('continent');
    expect(advice(9500)).not.toContain('Contact');
    expect(advice(9501)).toContain('Contact');
    expect(quotaNeeded(9500)).toBe(600_000);
  });
});

describe('checking a plan file', () => {
  const saved = () => JSON.parse(JSON.stringify(makePlan({ targetRps: 1000 })));
  const withStep = (change: object) => ({
    ...saved(),
    steps: saved().steps.with(1, { ...saved().steps[1], ...change }),
  });

  test('a saved plan reads back the same', () => {
    expect(checkPlan(saved())).toEqual(saved());
  });

  test("finer steps need not land on the guide's", () => {
    expect(makePlan({ targetRps: 100, steps: [0.5, 1, 2, 4, 8, 16, 32, 55, 80, 100] }).steps).toHaveLength(10);
  });

  test.each([
    [withStep({ percent: 6, toRps: undefined }), /step 3, fromRps: is 50, but .* give 60/],
    [withStep({ rampHours: '2h' }), /step 2, rampHours: .*expected number/],
    [withStep({ soakHour: 30 }), /step 2: .*soakHour/],
    [withStep({ percent: 1 }), /step 2, percent: 1 must be above/],
    [{ ...saved(), steps: saved().steps.slice(0, 3) }, /last must be 100/],
    [{ ...saved(), fromRps: 1000 }, /must be above fromRps/],
    [{ ...saved(), use: 'move' }, /needs the new endpoint/],
    [{ ...saved(), route: { region: 'eu' } }, /only "move"/],
    [{ ...saved(), use: 'move', route: { endpoint: 'localhost:80' } }, /route.endpoint: expected an http/],
    [{ ...saved(), use: 'move', route: { credentials: '{"private_key":"x"}' } }, /not the key itself$/],
    [{ ...saved(), guards: { p95Ms: 450 } }, /guards.p95Ms: .*400, 500/],
    [null, /the plan: .*expected object/],
  ])('names mistake %#', (json, message) => {
    expect(() => checkPlan(json, { allowUnsafe: true })).toThrow(message);
  });

  test.each([
    [{ steps: [1, 5, 10, 50, 75, 100] }, /step 4 is too coarse: from 10% go to 25% at most/],
    [{ rampHours: 0.99 }, /rises in under an hour/],
    [{ soakHours: 23 }, /soaks for under a day/],
    [{ guards: { windowHours: 0.001 } }, /watch under an hour/],
  ])('refuses %j unless it is on purpose', (options, message) => {
    expect(() => makePlan({ targetRps: 1000, ...options })).toThrow(message);
    expect(makePlan({ targetRps: 1000, ...options, allowUnsafe: true }).advice.at(-1)).toMatch(/faster than/);
  });
});

describe('onNewPath', () => {
  const keys = Array.from({ length: 40_000 }, (_, index) => `user-${index}`);
  const chosen = (salt: string, share: number) => keys.filter((key) => onNewPath(salt, key, share));

  test('takes its share of near-identical keys, and only ever adds to them', () => {
    let before: string[] = [];
    for (const share of [0, 0.01, 0.05, 0.25, 0.5, 0.75, 1]) {
      const now = chosen('a', share);
      const deviation = Math.sqrt(keys.length * share * (1 - share));
      expect(Math.abs(now.length - keys.length * share)).toBeLessThanOrEqual(4 * deviation);
      expect(before.every((key) => onNewPath('a', key, share))).toBe(true);
      before = now;
    }
  });

  test('another salt picks an unrelated set', () => {
    const both = chosen('a', 0.5).filter((key) => onNewPath('b', key, 0.5));
    expect(both.length / keys.length).toBeCloseTo(0.25, 1.7);
  });

  test('picks the same recipients in every version', () => {
    expect(chosen('a', 0.01).slice(0, 4)).toMatchInlineSnapshot(`
      [
        "user-75",
        "user-143",
        "user-205",
        "user-252",
      ]
    `);
  });
});
