import { expectFigures } from '../lib/expect.js';
import { median, percentile, perSecond } from '../lib/figures.js';
import { runProgram, settingsFor } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { writeAudience } from '../lib/workload.js';

export const about =
  '200 urgent sends a second beside a bulk campaign at the default ceiling, from hand-over to arrival.';

const ceiling = 9500;
const settleMs = 2000;

export const cases = [
  {
    name: 'beside-bulk',
    seconds: 30,
    async run(scope, { seconds }) {
      const sink = await startSink(scope, { stamped: true });
      const settings = await settingsFor(scope, sink, { ramp: '0s' });
      const bulkSize = ceiling * (seconds + (2 * settleMs) / 1000);
      const bulkFile = await writeAudience(scope, bulkSize);
      const job = { settings, bulkFile, bulkSize, rate: 200, seconds, settleMs };
      const { urgent, bulk } = await runProgram(scope, 'urgent', job);
      const { count, firstAt, lastAt, waitsMs } = await sink.expect(urgent + bulk);
      expectFigures({ stamped: waitsMs.length }, { stamped: urgent });
      return {
        'ms at p50': median(waitsMs),
        'ms at p99': percentile(waitsMs, 0.99),
        'ms at worst': percentile(waitsMs, 1),
        'messages/s in all': perSecond(count, lastAt - firstAt),
      };
    },
    targets: (figures) => [
      { what: 'ms at p99', value: figures['ms at p99'], atMost: 20 },
      { what: 'share of the ceiling in use', value: figures['messages/s in all'] / ceiling, atLeast: 0.9 },
    ],
  },
];
