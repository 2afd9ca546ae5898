import { startJudge } from '../lib/emulator.js';
import { expectFigures } from '../lib/expect.js';
import { sum } from '../lib/figures.js';
import { campaignFiles, command, sendAll, settingsFor } from '../lib/product.js';

export const about = 'the default ramp and ceiling, timed at the emulator from the first request to the last.';

const rampSeconds = 60;

/** A straight rise from 1% of the ceiling, then level. */
function idealSeconds(size, quotaPerMinute) {
  const ceiling = (quotaPerMinute * 0.95) / 60;
  const floor = ceiling / 100;
  const slope = (ceiling - floor) / rampSeconds;
  const inRamp = Math.min(size, ((floor + ceiling) / 2) * rampSeconds);
  return (Math.sqrt(floor ** 2 + 2 * slope * inRamp) - floor) / slope + (size - inRamp) / ceiling;
}

async function run(scope, { size, quotaPerMinute, latencyMs }) {
  const judge = await startJudge(scope, { quotaPerMinute, latencyMs });
  const settings = await settingsFor(scope, judge, { quotaPerMinute });
  const files = await campaignFiles(scope, size);
  const { output: plan } = await command(scope, settings, 'plan', ...files).finish();
  const sent = await sendAll(scope, settings, files, size);

  const { firstAt, lastAt, perSecond, peakPerSecond, deliveredTargets, duplicates } = judge.ledger.summary();
  expectFigures(
    { deliveredTargets, duplicates, '429s': judge.ledger.count(429) },
    { deliveredTargets: size, duplicates: 0, '429s': 0 },
  );
  const level = perSecond.slice(rampSeconds, -1);
  return {
    s: (lastAt - firstAt) / 1000,
    's ideal': idealSeconds(size, quotaPerMinute),
    's forecast': (plan.endMs - plan.startMs) / 1000,
    's to 90% of the peak': perSecond.findIndex((count) => count >= 0.9 * peakPerSecond),
    '% of the quota after the ramp': (100 * 60 * sum(level)) / level.length / quotaPerMinute,
    'cores on average': sent.cpuMicros / 1000 / sent.wallMs,
    'CPU µs a message': sent.cpuMicros / size,
    'MB peak': sent.peakMb,
  };
}

const percentOff = (figures, label) => 100 * Math.abs(figures.s / figures[label] - 1);
const forecast = (figures) => ({ what: '% off the forecast', value: percentOff(figures, 's forecast'), atMost: 3 });

export const cases = [
  {
    name: 'small-quota',
    size: 150_000,
    quotaPerMinute: 60_000,
    latencyMs: 0,
    run,
    targets: (figures) => [
      { what: 's to 90% of the peak', value: figures['s to 90% of the peak'], atLeast: 50 },
      { what: '% of the quota after the ramp', value: figures['% of the quota after the ramp'], atLeast: 93 },
      forecast(figures),
    ],
  },
  {
    name: 'default-quota',
    size: 1_000_000,
    quotaPerMinute: 600_000,
    latencyMs: 70,
    run,
    targets: (figures) => [
      { what: '% off the ideal', value: percentOff(figures, 's ideal'), atMost: 5 },
      forecast(figures),
    ],
  },
];
