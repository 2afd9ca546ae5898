import fc from 'fast-check';
import { expect, test } from 'vitest';
import { besideOtherSender } from '../../bench/checks/shared-quota.js';
import { CampaignGuard } from '../../src/policy/campaign-guard.js';
import { DeviceLimit } from '../../src/policy/device-limit.js';
import { Gate } from '../../src/policy/gate.js';
import { govern } from '../../src/policy/governor.js';
import { byClass, trafficClasses } from '../../src/policy/lanes.js';
import { blackoutAt, quietUntilMs } from '../../src/policy/quiet.js';
import { envelopeOf } from '../../src/policy/ramp.js';
import { retryDelayMs } from '../../src/policy/retry.js';
import { Scheduler } from '../../src/policy/scheduler.js';
import { allot } from '../../src/policy/shares.js';

const holds = (...property) => fc.assert(fc.property(...property), { seed: 1, numRuns: 100 });
const int = (min, max) => fc.integer({ min, max });
const fraction = int(0, 1000).map((thousandths) => thousandths / 1000);
const many = (item, minLength = 50) => fc.array(item, { minLength, maxLength: 2 * minLength });

test('the gate passes no more than its rate and its burst in any span, and wastes none when kept busy', () => {
  holds(int(1, 20_000), int(2, 500), many(int(0, 300)), (rate, burst, gapsMs) => {
    const gate = new Gate();
    gate.set(rate, burst, 0);
    let [nowMs, total, minLead] = [0, 0, 0];
    for (const gapMs of gapsMs) {
      nowMs += gapMs;
      const earned = (rate * nowMs) / 1000;
      minLead = Math.min(minLead, total - earned);
      const count = gate.available(nowMs);
      gate.spend(count);
      total += count;
      expect(total - earned - minLead).toBeLessThanOrEqual(burst + 1e-6);
      expect(count).toBeGreaterThanOrEqual(Math.floor(Math.min(burst, (rate * gapMs) / 1000) - 1e-6));
    }
  });
});

test('a new gate is full, so that a small send goes at once', () => {
  const gate = new Gate();
  expect(gate.available(900)).toBe(0);
  gate.set(95, 475, 1000);
  expect(gate.available(1000)).toBe(475);
});

test('a retry waits at least 10 s doubled, what FCM asked, and 60 s for a bare 429', () => {
  const retryAfter = fc.option(int(0, 1e6), { nil: undefined });
  holds(
    int(1, 2000),
    fc.constantFrom(429, 500, 503),
    retryAfter,
    fraction,
    (attempts, status, retryAfterMs, jitter) => {
      const backoffMs = Math.min(600_000, 10_000 * 2 ** (attempts - 1));
      const minMs = Math.max(backoffMs, retryAfterMs ?? (status === 429 ? 60_000 : 0));
      const delayMs = retryDelayMs(attempts, { status, retryAfterMs }, jitter);
      expect(delayMs).toBeGreaterThanOrEqual(minMs);
      expect(delayMs).toBeLessThanOrEqual(minMs * 1.5);
    },
  );
});

test('quiet windows are the two minutes either side of each quarter hour', () => {
  holds(int(0, 3e6), int(0, 899), (quarters, second) => {
    const quarterMs = quarters * 900_000;
    const endMs = second < 120 ? quarterMs + 120_000 : second >= 780 ? quarterMs + 1_020_000 : undefined;
    expect(quietUntilMs(quarterMs + second * 1000)).toBe(endMs);
  });
});

test('the strictest blackout in force wins', () => {
  holds(fc.array(fc.tuple(int(0, 20), int(1, 20), fraction)), int(0, 40), (spans, second) => {
    const blackouts = spans.map(([from, length, share]) => ({
      fromMs: from * 1000,
      toMs: (from + length) * 1000,
      share,
    }));
    const shares = spans.filter(([from, length]) => second >= from && second < from + length).map((span) => span[2]);
    expect(blackoutAt(blackouts, second * 1000)?.share ?? 1).toBe(Math.min(1, ...shares));
  });
});

test('workers never hold more than the rate and its standing share, and settle on using all of it', () => {
  const demand = fc.record(byClass(() => fraction));
  holds(int(1, 8), many(fc.tuple(fc.nat(), demand), 20), (size, renewals) => {
    const workers = Array.from({ length: size }, () => ({ share: 0, demand: byClass(() => 0) }));
    const total = () => workers.reduce((sum, { share }) => sum + share, 0);
    const renew = (me) => {
      me.share = allot(me.demand, workers.toSpliced(workers.indexOf(me), 1)).share;
      expect(me.share).toBeGreaterThan(0);
      expect(total()).toBeLessThanOrEqual(1.02);
    };
    for (const [index, wanted] of renewals) renew(Object.assign(workers[index % size], { demand: wanted }));
    for (let round = 0; round < 3; round++) workers.forEach(renew);
    expect(total()).toBeCloseTo(1, 6);
  });
});

test('the scheduler favours higher ranks, gives each class its minimum, shares evenly and rations retries', () => {
  const kind = fc.record({ of: fc.constantFrom(...trafficClasses), retries: fc.boolean() });
  holds(fc.array(kind, { minLength: 1, maxLength: 6 }), int(1, 100), (campaigns, budget) => {
    const contenders = campaigns.flatMap((campaign) => {
      const contender = (retry) => ({ campaign, trafficClass: campaign.of.name, retry, sent: 0, ready: () => 1e9 });
      return campaign.retries ? [contender(false), contender(true)] : [contender(false)];
    });
    const sent = (which) => contenders.filter(which).reduce((sum, one) => sum + one.sent, 0);
    const scheduler = new Scheduler();
    const turns = Array.from({ length: 1000 }, () => {
      const { contender, requests } = scheduler.next(contenders, budget, false);
      contender.sent += requests;
      return requests;
    });
    expect(turns.every((requests) => requests >= 1 && requests <= budget)).toBe(true);
    const total = sent(() => true);
    expect(sent(({ retry }) => retry)).toBeLessThanOrEqual(total * 0.2);
    const classes = [...new Set(campaigns.map(({ of }) => of))];
    const top = Math.min(...classes.map(({ rank }) => rank));
    const keptForLower = classes.reduce((sum, { rank, minShare }) => sum + (rank > top ? minShare : 0), 0);
    expect(sent(({ campaign }) => campaign.of.rank === top) / total).toBeGreaterThan(0.99 - keptForLower);
    for (const campaign of campaigns) {
      const inClass = sent((one) => one.campaign.of === campaign.of);
      expect(inClass / total).toBeGreaterThan(campaign.of.minShare - 0.011);
      const even = inClass / campaigns.filter(({ of }) => of === campaign.of).length;
      expect(Math.abs(sent((one) => one.campaign === campaign) - even)).toBeLessThanOrEqual(budget);
    }
  });
});

test('the campaign guard halts at 45 of 50 in a row, and loses no suspect', () => {
  holds(int(50, 100), many(int(0, 99), 100), (badPercent, rolls) => {
    const bad = rolls.map((roll) => roll < badPercent);
    const [guard, released] = [new CampaignGuard(), []];
    const haltedAt = bad.findIndex((isBad, at) => guard.note(at, isBad ? at : undefined, (one) => released.push(one)));
    expect(haltedAt).toBe(
      bad.findIndex((_, at) => at >= 49 && bad.slice(at - 49, at + 1).filter(Boolean).length >= 45),
    );
    const seen = haltedAt < 0 ? bad : bad.slice(0, haltedAt + 1);
    expect([...released, ...guard.takeSuspects()]).toEqual(seen.flatMap((isBad, at) => (isBad ? at : [])));
  });
});

test('late answers about a good file do not clear the bad one that follows it', () => {
  holds(fc.shuffledSubarray([...Array(200).keys()], { minLength: 200 }), (mixed) => {
    const [guard, released] = [new CampaignGuard(), []];
    const ids = [...mixed, ...Array.from({ length: 50 }, (_, at) => 200 + at)];
    expect(ids.some((id) => guard.note(id, id < 100 ? undefined : id, (one) => released.push(one)))).toBe(true);
    expect(released).toEqual([]);
  });
});

test('a device gets at most 240 in any minute, and is refused only when it has had them lately', () => {
  const bursts = many(fc.tuple(int(0, 30_000), int(1, 150)), 5);
  holds(bursts, (steps) => {
    const [limit, sentMs] = [new DeviceLimit(), []];
    let nowMs = 1e6;
    const within = (spanMs) => sentMs.filter((ms) => ms > nowMs - spanMs).length;
    for (const [gapMs, count] of steps) {
      nowMs += gapMs;
      const taken = Array.from({ length: count }, () => limit.take('device', 1, nowMs) === 0).filter(Boolean);
      sentMs.push(...taken.map(() => nowMs));
      expect(within(60_000)).toBeLessThanOrEqual(240);
      if (taken.length < count) expect(within(70_000)).toBeGreaterThanOrEqual(240);
      expect(limit.take(`other ${nowMs}`, 1, nowMs)).toBe(0);
    }
  });
});

test('a device gets at most 5,000 in any hour', () => {
  const limit = new DeviceLimit();
  const sentMs = [];
  for (let nowMs = 0; nowMs < 3 * 3_600_000; nowMs += 300) if (limit.take('device', 1, nowMs) === 0) sentMs.push(nowMs);
  expect(sentMs.length).toBeGreaterThan(12_000);
  expect(sentMs.slice(5000).every((atMs, index) => atMs - sentMs[index] >= 3_600_000)).toBe(true);
});

test('beside another sender we use most of what it leaves, whenever the quota is refilled', () => {
  for (const share of [0.05, 0.1, 0.3, 0.6]) {
    for (const refillMs of [4321, 19_000, 33_500, 51_111]) {
      const { used, refusals } = besideOtherSender({ otherShareAt: () => share, refillMs });
      expect(used).toBeGreaterThan(0.8);
      expect(refusals).toBeLessThanOrEqual(3);
    }
  }
});

test('whatever FCM answers, the rate stays under the ceiling and the ramp, and cuts are 2 s apart', () => {
  const report = fc.record({
    gapMs: int(0, 1000),
    usedShare: fc.oneof(fc.constant(1), fraction),
    answered: int(0, 500),
    failed: fc.oneof(fc.constant(0), int(0, 500)),
    eachMs: int(10, 3000),
    waitMs: int(0, 50).map((roll) => (roll === 25 ? 3000 : undefined)),
  });
  holds(int(600, 6e6), many(report), (quotaPerMinute, reports) => {
    const { ceiling, floor, slope } = envelopeOf(quotaPerMinute, 60_000);
    let [pace, nowMs] = [undefined, 1e12];
    for (const { gapMs, usedShare, answered, failed, eachMs, waitMs } of reports) {
      const { rate = 0, lastCut } = pace?.routes.old ?? {};
      nowMs += gapMs;
      const sample = { answered, failed, latencyMs: answered * eachMs, aside: { answered: 0, failed: 0 } };
      const quotaExceeded = waitMs && { waitMs };
      const answers = { sent: answered + failed, samples: { old: sample }, quotaExceeded };
      // Through JSON, as it goes through the store.
      const stored = pace && JSON.parse(JSON.stringify(pace));
      pace = govern(stored, { nowMs, quotaPerMinute, rampMs: 60_000, usedShare, ...answers, leaseMs: 5000 });
      expect(pace.rate).toBeGreaterThanOrEqual(0);
      expect(pace.rate).toBeLessThanOrEqual(Math.min(ceiling, Math.max(floor, rate + (slope * gapMs) / 1000)) + 1e-6);
      if (quotaExceeded) expect(pace.rate).toBe(0);
      if (lastCut && pace.routes.old.lastCut.atMs !== lastCut.atMs)
        expect(nowMs - lastCut.atMs).toBeGreaterThanOrEqual(2000);
    }
  });
});
