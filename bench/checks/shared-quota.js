// How much of the quota we get beside another sender, from the pacing policy alone against a model of FCM's bucket. It
// is quick enough to try every case; `simulations.js` confirms some with the real engine. Exits 1 on a miss.
//   node bench/checks/shared-quota.js [refill times for each case = 60]
import { fileURLToPath } from 'node:url';
import { govern } from '../../dist/policy/governor.js';
import { emptySample } from '../../dist/policy/throttle.js';

const quotaPerMinute = 600_000;
const renewMs = 500;
const startMs = Date.UTC(2027, 2, 1);

/**
 * Sends all that the policy allows, and returns the part of what the other sender left that was used, and how many
 * times the quota ran out. `otherShareAt` gives the other sender's share in each quota minute.
 */
export function besideOtherSender({ otherShareAt, refillMs, minutes = 30, retryAfter = false }) {
  const bucket = { minute: undefined, used: 0 };
  const totals = { accepted: 0, left: 0, refusals: 0 };
  let pace;
  for (let atMs = 0; atMs < minutes * 60_000; ) {
    const minute = Math.floor((atMs - refillMs) / 60_000);
    const refillsInMs = refillMs + (minute + 1) * 60_000 - atMs;
    const othersPerMs = (otherShareAt(minute) * quotaPerMinute) / 60_000;
    if (minute !== bucket.minute) Object.assign(bucket, { minute, used: othersPerMs * (60_000 - refillsInMs) });

    const oursPerMs = (pace?.rate ?? 0) / 1000;
    const emptyInMs = oursPerMs > 0 ? Math.max(0, quotaPerMinute - bucket.used) / (oursPerMs + othersPerMs) : Infinity;
    const stepMs = Math.min(renewMs, refillsInMs, Math.ceil(emptyInMs));
    const isRefused = emptyInMs <= stepMs;
    const waitMs = retryAfter ? Math.ceil((refillsInMs - stepMs) / 1000) * 1000 : 60_000;
    atMs += stepMs;
    bucket.used += (oursPerMs + othersPerMs) * stepMs;
    totals.accepted += oursPerMs * stepMs;
    totals.left += (quotaPerMinute / 60_000 - othersPerMs) * stepMs;
    if (isRefused) totals.refusals++;
    pace = govern(pace, {
      nowMs: startMs + atMs,
      quotaPerMinute,
      rampMs: 60_000,
      usedShare: 1,
      sent: oursPerMs * stepMs,
      samples: { old: emptySample() },
      quotaExceeded: isRefused ? { waitMs } : undefined,
      leaseMs: 5000,
    });
  }
  return { used: totals.accepted / totals.left, refusals: totals.refusals };
}

const steady = (share) => ({ otherShareAt: () => share });
/** Up to a fifth more or less in each minute. */
const wavering = (share) => ({ otherShareAt: (minute) => share * (1 + 0.2 * Math.sin(minute * minute)) });

/** Each with the least that we must get. That is 80% beside a steady sender, and the rest guard against getting worse. */
const cases = [
  ...Array.from({ length: 23 }, (_, at) => 5 + at * 2.5).map((percent) => [`${percent}%`, steady(percent / 100), 0.8]),
  ['10%, Retry-After', { ...steady(0.1), retryAfter: true }, 0.85],
  ['60%, Retry-After', { ...steady(0.6), retryAfter: true }, 0.85],
  ['80%', steady(0.8), 0.7],
  ['10%, wavering', wavering(0.1), 0.65],
  ['40%, wavering', wavering(0.4), 0.65],
  ['40%, from minute 10', { otherShareAt: (minute) => (minute >= 10 ? 0.4 : 0) }, 0.7],
  ['one burst, in minute 10', { otherShareAt: (minute) => (minute === 10 ? 0.9 : 0) }, 0.8],
];

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const count = Number(process.argv[2] ?? 60);
  for (const [name, sender, minUsed] of cases) {
    const runs = Array.from({ length: count }, (_, at) =>
      besideOtherSender({ ...sender, refillMs: Math.floor(((at + 0.37) * 60_000) / count) }),
    );
    const worst = Math.min(...runs.map(({ used }) => used));
    const mean = runs.reduce((sum, { used }) => sum + used, 0) / count;
    const refusals = Math.max(...runs.map(({ refusals }) => refusals));
    const figures = `worst ${worst.toFixed(3)}, mean ${mean.toFixed(3)}, quota ran out up to ${refusals} times`;
    console.log(`${worst >= minUsed ? 'ok  ' : 'MISS'} other sender ${name}: ${figures}`);
    if (worst < minUsed) process.exitCode = 1;
  }
}
