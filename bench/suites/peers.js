import { costs, rate, runContender, withinMemory } from '../lib/contenders.js';
import { expectFigures } from '../lib/expect.js';
import { perSecond } from '../lib/figures.js';
import { campaignFiles, lifted, sendAll, settingsFor } from '../lib/product.js';
import { startSink } from '../lib/sink.js';

export const about = `the whole send command, store on and limit lifted, beside other senders.
  pushpace is timed from process start to exit, reading its file and recording each result. The others get fewer tokens,
  already in memory, as some need gigabytes for a million, and are timed only while they send.`;

const sendingRate = 'messages/s while sending';
const minLead = { 'firebase-admin': 2.8, 'fcm-v1-http2': 1.9 };
const sameBody = (bodyBytes) => expectFigures({ bodyBytes }, { bodyBytes: 400 });

const peer = (name, program, size, job) => ({
  name,
  size,
  runs: 3,
  async run(scope, options) {
    const ran = await runContender(scope, program, { size: options.size, ...job });
    sameBody(ran.bodyBytes);
    return costs(options.size, ran);
  },
});

const pushpace = {
  name: 'pushpace',
  size: 1_000_000,
  runs: 3,
  async run(scope, { size }) {
    const sink = await startSink(scope);
    const sent = await sendAll(scope, await settingsFor(scope, sink, lifted), await campaignFiles(scope, size), size);
    const { firstAt, lastAt, bodyBytes } = await sink.expect(size);
    sameBody(bodyBytes);
    return {
      ...costs(size, sent),
      [sendingRate]: perSecond(size, lastAt - firstAt),
      's to the first message': (firstAt - sent.startedAt) / 1000,
    };
  },
  targets: (ours, others) => [
    withinMemory(ours),
    ...peers.map(({ name }) => ({
      what: `whole command over ${name}`,
      value: ours[rate] / others[name]?.[rate],
      atLeast: minLead[name],
    })),
    ...peers.map(({ name }) => ({ what: `sending over ${name}`, value: ours[sendingRate] / others[name]?.[rate] })),
  ],
};

const peers = [
  peer('firebase-admin', 'firebase-admin', 60_000),
  peer('fcm-v1-http2', 'fcm-v1-http2', 100_000),
  peer('bare-one-thread', 'bare', 100_000, { threads: 1 }),
  peer('bare-two-threads', 'bare', 200_000, { threads: 2 }),
  // The ceiling: the same loop with the change that pushpace makes to AsyncResource.bind in its threads.
  peer('bare-two-threads-quick-bind', 'bare', 200_000, { threads: 2, quickBind: true }),
];

export const cases = [...peers, pushpace];
