import assert from 'node:assert/strict';
import { startCli, startNode } from '../lib/processes.js';
import { sendAll, settingsFor } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { messageAt } from '../lib/workload.js';

export const about = 'from process start to exit.';

const extra = 'ms more than bare node';

export const cases = [
  {
    name: 'help',
    runs: 9,
    async run(scope) {
      const bare = await startNode(scope, [scope.write('empty.mjs', '')]).finish();
      const help = await startCli(scope, ['--help']).finish();
      assert.match(help.output, /Usage: pushpace/);
      return { ms: help.wallMs, [extra]: help.wallMs - bare.wallMs };
    },
    targets: (figures) => [{ what: extra, value: figures[extra], atMost: 150 }],
  },
  {
    name: 'one-message',
    runs: 5,
    async run(scope) {
      const sink = await startSink(scope);
      const settings = await settingsFor(scope, sink);
      const send = (index) => sendAll(scope, settings, [scope.write('message.json', messageAt(index))], 1);
      const first = await send(0);
      const second = await send(1);
      const { lastAt } = await sink.expect(2);
      return {
        'ms with a new store': first.wallMs,
        'ms with a used store': second.wallMs,
        'ms of that to the wire': lastAt - second.startedAt,
        'MB peak': second.peakMb,
      };
    },
  },
];
