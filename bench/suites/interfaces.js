import { openAsBlob } from 'node:fs';
import { costs, rate, withinMemory } from '../lib/contenders.js';
import { perSecond } from '../lib/figures.js';
import { apiKey, campaignFiles, lifted, runProgram, sendAll, settingsFor, startServer } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { cpuMicrosOf, memoryOf } from '../lib/watch.js';
import { messages, writeAudience } from '../lib/workload.js';

export const about = `every way in, with the limit lifted, changing one thing at a time.
  Timed from hand-over (for the command, from process start) until as many requests have arrived as there are
  recipients. Retries come 10 s later: they are checked, but not timed. PostgreSQL's own CPU time is not counted.`;

const sendingRate = 'messages/s while sending';

const variants = {
  plain: {},
  postgres: { store: 'postgres' },
  personalised: { kind: 'personalised' },
  '4kb': { kind: '4kb' },
  latency: { latencyMs: 70 },
  errors: { failEvery: 20 },
};

/** The costs are the server's, from when it is ready until it has recorded every result. */
async function throughServer(scope, settings, handOver) {
  const server = await startServer(scope, settings);
  const cpuBefore = cpuMicrosOf(server.pid);
  const { startedAt } = await handOver(server);
  await server.drained();
  return { startedAt, cpuMicros: cpuMicrosOf(server.pid) - cpuBefore, peakMb: memoryOf(server.pid).peakMb };
}

const load = (scope, { settings, ...job }) =>
  throughServer(scope, settings, ({ url }) => runProgram(scope, 'load', { ...job, url, apiKey }));

const interfaces = {
  cli: async (scope, { settings, size, kind }) =>
    sendAll(scope, settings, await campaignFiles(scope, size, kind), size),
  campaign: (scope, job) => runProgram(scope, 'campaign', job),
  singles: (scope, job) => runProgram(scope, 'singles', job),
  admin: (scope, job) => runProgram(scope, 'multicast', job),
  batches: (scope, job) => load(scope, { ...job, route: 'batches', callers: 4 }),
  compatible: (scope, job) => load(scope, { ...job, route: 'compatible' }),
  async 'rest-campaign'(scope, { settings, size, kind }) {
    const file = await openAsBlob(await writeAudience(scope, size, { wide: kind === 'personalised' }), {
      type: 'text/csv',
    });
    return throughServer(scope, settings, async ({ api, finished }) => {
      const startedAt = Date.now();
      const upload = await api('/api/uploads?name=audience.csv', file);
      const { status } = await api('/api/campaigns', { message: messages[kind], to: { uploads: [upload.id] } });
      await finished(status.id);
      return { startedAt };
    });
  },
};

async function run(scope, send, size, { store, kind = 'plain', latencyMs, failEvery }) {
  const sink = await startSink(scope, { size, latencyMs, failEvery });
  const settings = await settingsFor(scope, sink, { ...lifted, store });
  // A caller whose message is being retried waits for it, so there is one more for each of those.
  const callers = Math.min(size, 1000 + (failEvery ? Math.ceil(size / failEvery) : 0));
  const sent = await send(scope, { settings, size, kind, callers });
  const { firstAt, markAt } = await sink.expect(size);
  const wallMs = markAt - sent.startedAt;
  return { ms: wallMs, ...costs(size, { ...sent, wallMs }), [sendingRate]: perSecond(size, markAt - firstAt) };
}

function plainTargets(name, ours, campaign) {
  const targets = [withinMemory(ours)];
  if (name === 'compatible') targets.push({ what: sendingRate, value: ours[sendingRate], atLeast: 15_000 });
  if (['singles', 'admin', 'batches'].includes(name))
    targets.push({ what: "rate over a campaign's", value: ours[sendingRate] / campaign?.[sendingRate], atLeast: 0.85 });
  return targets;
}

function targets(name, variant, size, ours, others) {
  if (size < 100_000) return [];
  if (variant === 'plain') return plainTargets(name, ours, others[`campaign/${size}/plain`]);
  const plain = others[`${name}/${size}/plain`];
  const isCampaign = name === 'cli' || name.endsWith('campaign');
  return [
    { what: 'rate over plain', value: ours[rate] / plain?.[rate] },
    {
      what: 'rate while sending over plain',
      value: ours[sendingRate] / plain?.[sendingRate],
      atLeast: variant === 'personalised' && isCampaign ? 0.8 : undefined,
    },
  ];
}

export const cases = [100, 100_000].flatMap((size) =>
  Object.entries(interfaces).flatMap(([name, send]) =>
    Object.entries(variants).map(([variant, changes]) => ({
      name: `${name}/${size}/${variant}`,
      size,
      run: (scope, options) => run(scope, send, options.size, changes),
      targets: (ours, others) => targets(name, variant, size, ours, others),
    })),
  ),
);
