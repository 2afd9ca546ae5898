import { costs, rate, withinMemory } from '../lib/contenders.js';
import { expectFigures } from '../lib/expect.js';
import { campaignFiles, command, lifted, settingsFor } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { messages, tokenAt } from '../lib/workload.js';

export const about = '`send`, start-up included, with no suppressions and with as many as it has recipients.';

/** One recipient in this many has opted out. The rest of the suppressions are for other people. */
const optedOutEvery = 100;

/** Returns how many of the first `size` tokens are suppressed. */
async function addSuppressions(scope, settings, size) {
  const whoAt = (index) => tokenAt(index % optedOutEvery === 1 ? index : size + index);
  const file = scope.write('opt-outs.txt', Array.from({ length: size }, (_, index) => whoAt(index)).join('\n'));
  const { output } = await command(scope, settings, 'suppress', 'add', '--file', file).finish();
  expectFigures(output, { added: size });
  return Math.ceil((size - 1) / optedOutEvery);
}

async function sendMany(scope, { size, store, suppressing }) {
  const sink = await startSink(scope);
  const settings = await settingsFor(scope, sink, { ...lifted, store });
  const skipped = suppressing ? await addSuppressions(scope, settings, size) : 0;
  const sent = await command(scope, settings, 'send', ...(await campaignFiles(scope, size)), '--yes').finish();
  expectFigures(sent.output, { accepted: size - skipped, skipped });
  await sink.expect(size - skipped);

  const message = scope.write('one.json', { token: tokenAt(0), ...messages.plain });
  const one = await command(scope, settings, 'send', message).finish();
  expectFigures(one.output, { accepted: 1 });
  return { ...costs(size - skipped, sent), 'ms for one message': one.wallMs, 'MB for one message': one.peakMb };
}

const onStore = (store) => [
  { name: `${store}/none`, size: 1_000_000, runs: 3, store, run: sendMany },
  {
    name: `${store}/suppressing`,
    size: 1_000_000,
    runs: 3,
    store,
    suppressing: true,
    run: sendMany,
    targets(ours, others) {
      const over = (figure) => ours[figure] / others[`${store}/none`]?.[figure];
      return [
        { what: 'rate over that with none', value: over(rate), atLeast: 0.95 },
        withinMemory(ours),
        { what: "one message's time over that with none", value: over('ms for one message'), atMost: 1.1 },
      ];
    },
  },
];

export const cases = [...onStore('sqlite'), ...onStore('postgres')];
