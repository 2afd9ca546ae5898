import assert from 'node:assert/strict';
import { startJudge, streamsPerConnection, usualFaults } from '../lib/emulator.js';
import { expectFigures } from '../lib/expect.js';
import { sum } from '../lib/figures.js';
import { callAtRate } from '../lib/job.js';
import { settingsFor, startServer } from '../lib/product.js';
import { flatMemory, watch } from '../lib/watch.js';
import { messages, sendPath, tokenAt } from '../lib/workload.js';

export const about = 'pushpace serve with its defaults, under about 400 mixed messages a second and steady faults.';

async function run(scope, { seconds }) {
  const judge = await startJudge(scope, { ...usualFaults, goawayEvery: 2000, cutEvery: 20_000 });
  const { emulator, ledger } = judge;
  const server = await startServer(scope, await settingsFor(scope, judge));
  const { api, request } = server;
  const memory = watch(scope, server);

  let handedOver = 0;
  const nextToken = () => tokenAt(handedOver++);
  const nextTokens = (length) => Array.from({ length }, nextToken);
  const nextMessage = () => ({ token: nextToken(), ...messages.plain });
  const count = (tokens, test) => sum(tokens.map((token) => Number(test(token))));
  const isGone = (token) => ['dead', 'malformed'].includes(emulator.fateOf(token));

  async function compatible() {
    const message = nextMessage();
    const response = await request(sendPath, { message });
    const body = await response.text();
    // A refusal that takes over 10 s is answered 200, as queued.
    assert.ok(response.ok || (response.status < 500 && !emulator.isLive(message.token)), body);
  }

  async function batch() {
    assert.equal((await api('/api/messages/batch', { message: messages.plain, tokens: nextTokens(100) })).taken, 100);
  }

  async function campaign() {
    const rows = nextTokens(Math.min(6000, 200 * seconds));
    const { status } = await api('/api/campaigns', { message: messages.plain, to: { rows } });
    expectFigures(await server.finished(status.id), {
      total: rows.length,
      accepted: count(rows, (token) => ledger.deliveriesTo(token) > 0),
      dead: count(rows, isGone),
    });
  }

  const dashboard = () => Promise.all(['overview', 'campaigns', 'history'].map((path) => api(`/api/${path}`)));
  const traffic = [
    [80, compatible],
    [20, () => api('/api/messages', { message: nextMessage(), priority: 'urgent' })],
    [1, batch],
    [1 / 30, campaign],
    [1, dashboard],
  ];
  await Promise.all(traffic.map(([rate, call]) => callAtRate({ rate, seconds }, call)));
  const watched = memory();
  await server.drained();

  const tokens = Array.from({ length: handedOver }, (_, index) => tokenAt(index));
  const figures = {
    messages: handedOver,
    'reached the emulator': ledger.targets,
    lost: count(tokens, (token) => emulator.isLive(token) && ledger.deliveriesTo(token) === 0),
    duplicates: ledger.duplicates,
    '429s': ledger.count(429),
    'dead tokens listed': (await api('/api/dead-tokens/count')).count,
    ...watched,
  };
  return expectFigures(figures, {
    'reached the emulator': handedOver,
    lost: 0,
    duplicates: { atMost: emulator.connections.cuts * streamsPerConnection },
    '429s': 0,
    'dead tokens listed': count(tokens, isGone),
  });
}

const targets = (figures) => [
  flatMemory(figures),
  {
    what: 'sockets and files in the last quarter over the second',
    value: figures['sockets and files late'] / figures['sockets and files early'],
    atMost: 1.5,
  },
];

export const cases = [{ name: 'mixed', seconds: 1200, run, targets }];
