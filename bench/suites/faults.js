import { countResults, startJudge, streamsPerConnection, usualFaults } from '../lib/emulator.js';
import { expectFigures } from '../lib/expect.js';
import { campaignFiles, command, lifted, settingsFor } from '../lib/product.js';

export const about = "4% passing errors, 5% final refusals, GOAWAYs and cut sockets, judged at the emulator's ledger.";

const isEarly = ({ at }, index, attempts) => index > 0 && at - attempts[index - 1].at < 10_000 * 2 ** (index - 1);
const isFinal = ({ status }) => status >= 400 && status < 500;

async function run(scope, { size }) {
  const { quotaPerMinute } = lifted;
  const cutEvery = Math.min(50_000, Math.ceil(size / 2.5));
  const judge = await startJudge(scope, { ...usualFaults, quotaPerMinute, goawayEvery: 350, cutEvery });
  const { emulator, ledger } = judge;
  const results = scope.path('results.ndjson');
  const args = [...(await campaignFiles(scope, size)), '--results', results, '--yes'];
  // Tokens of another project end as failed, for which the exit code is 1.
  const sent = await command(scope, await settingsFor(scope, judge, lifted), 'send', ...args).finish([0, 1]);

  const refusedThenRetried = ({ target }) => ledger.attempts(target).slice(0, -1).some(isFinal);
  const counts = await countResults(results, {
    results: () => true,
    'live not accepted': ({ target, outcome }) =>
      emulator.isLive(target) && (outcome !== 'accepted' || ledger.deliveriesTo(target) === 0),
    'live called dead': ({ target, outcome }) => outcome === 'dead' && emulator.isLive(target),
    'refused called accepted': ({ target, outcome }) => outcome === 'accepted' && !emulator.isLive(target),
    'early retries': ({ target }) => ledger.attempts(target).some(isEarly),
    'final refusals retried': (result) => !result.maybeSent && refusedThenRetried(result),
    // The ledger has the refusal even when a cut kept it from the sender, which must then ask again.
    'refusals lost in a cut': (result) => result.maybeSent && refusedThenRetried(result),
    'duplicates not marked maybeSent': ({ target, maybeSent }) => !maybeSent && ledger.deliveriesTo(target) > 1,
  });
  const { cuts, goaways } = emulator.connections;
  const figures = {
    requests: ledger.requests,
    GOAWAYs: goaways,
    cuts,
    targets: ledger.targets,
    ...counts,
    duplicates: ledger.duplicates,
    s: sent.wallMs / 1000,
    'MB peak': sent.peakMb,
  };
  const cutStreams = { atMost: cuts * streamsPerConnection };
  return expectFigures(figures, {
    ...Object.fromEntries(Object.keys(counts).map((label) => [label, 0])),
    results: size,
    targets: size,
    cuts: { atLeast: 1 },
    'refusals lost in a cut': cutStreams,
    duplicates: cutStreams,
  });
}

export const cases = [{ name: 'mixed', size: 1_000_000, run }];
