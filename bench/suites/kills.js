import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../../dist/emulator/index.js';
import { countResults, startJudge } from '../lib/emulator.js';
import { expectFigures } from '../lib/expect.js';
import { median } from '../lib/figures.js';
import { campaignFiles, command, settingsFor } from '../lib/product.js';

export const about = 'SIGKILL at twenty seeded points (fewer under 100,000), each followed by the same command.';

const quotaPerMinute = 120_000;
const latencyMs = 70;
const ceiling = (quotaPerMinute * 0.95) / 60;
/** What one crash may leave unrecorded: 250 ms of results, and the requests in flight. */
const boundPerKill = Math.ceil((ceiling * (250 + latencyMs)) / 1000);
/** Lets the emulator read what the killed process had already written. */
const drainMs = 100;

/** Counts of requests, short of the end because rows that become unknown may never arrive. */
function killPoints(size) {
  const random = seededRandom(1);
  const length = Math.min(20, Math.ceil(size / 5000));
  return Array.from({ length }, () => Math.ceil(random() * size * 0.7)).sort((a, b) => a - b);
}

async function run(scope, { size, atMostOnce }) {
  const judge = await startJudge(scope, { quotaPerMinute, latencyMs });
  const { ledger } = judge;
  const settings = await settingsFor(scope, judge, { quotaPerMinute, ramp: '0s' });
  const results = scope.path('results.ndjson');
  const args = [...(await campaignFiles(scope, size)), '--results', results, '--yes'];
  if (atMostOnce) args.push('--at-most-once');

  const startsMs = [];
  async function startSending() {
    const before = ledger.requests;
    const sender = command(scope, settings, 'send', ...args);
    await sender.until('sending to start', () => ledger.requests > before, { everyMs: 5 });
    startsMs.push(Date.now() - sender.startedAt);
    return sender;
  }

  const points = killPoints(size);
  for (const point of points) {
    const sender = await startSending();
    await sender.until(`request ${point}`, () => ledger.requests >= point, { seconds: 600, everyMs: 2 });
    sender.kill('SIGKILL');
    await sender.exited;
    await sleep(drainMs);
  }
  await (await startSending()).finish(atMostOnce ? [0, 1] : [0]);

  const counts = await countResults(results, {
    results: () => true,
    lost: ({ target, outcome }) =>
      outcome !== 'unknown' && (outcome !== 'accepted' || ledger.deliveriesTo(target) === 0),
    unknown: ({ outcome }) => outcome === 'unknown',
    'duplicates not marked maybeSent': ({ target, maybeSent }) => !maybeSent && ledger.deliveriesTo(target) > 1,
  });
  const figures = {
    kills: points.length,
    ...counts,
    duplicates: ledger.duplicates,
    's to resume at p50': median(startsMs.slice(1)) / 1000,
    's to resume at worst': Math.max(...startsMs.slice(1)) / 1000,
  };
  return expectFigures(figures, {
    results: size,
    lost: 0,
    [atMostOnce ? 'duplicates' : 'unknown']: 0,
    'duplicates not marked maybeSent': 0,
  });
}

// The bound is a target because a busy machine has more in flight than the stated latency implies.
const targets = (figures) => [
  {
    what: 'duplicates or unknown a kill',
    value: (figures.duplicates + figures.unknown) / figures.kills,
    atMost: boundPerKill,
  },
  { what: 's to resume at worst', value: figures['s to resume at worst'], atMost: 15 },
];

export const cases = [
  { name: 'at-least-once', size: 100_000, run, targets },
  { name: 'at-most-once', size: 100_000, atMostOnce: true, run, targets },
];
