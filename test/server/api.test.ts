import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { limits } from '../../src/server/limits.js';
import { emulatorFor, hello, lost, until } from '../support/harness.js';
import { serverFor } from './support.js';

const singlesOf = async (call) => (await call('GET', '/api/overview')).json.singles;

describe.concurrent('the REST API', () => {
  test('takes a message, tells its fate, and honours Idempotency-Key', async (context) => {
    const { expect } = context;
    const { call, emulator } = await serverFor(context);
    const post = (token, rest, headers) => call('POST', '/api/messages', { message: { token }, ...rest }, headers);
    const key = { 'idempotency-key': 'k' };
    const first = await post('a', {}, key);
    expect(first).toMatchObject({ status: 202, json: { repeat: false, outcome: 'pending' } });
    await until(async () => (await call('GET', `/api/messages/${first.json.id}`)).json.outcome === 'accepted');
    expect(await post('a', {}, key)).toMatchObject({
      status: 200,
      json: { id: first.json.id, repeat: true, outcome: 'accepted' },
    });
    expect(await post('b', {}, key)).toMatchObject({ status: 409, json: { error: { code: 'conflict' } } });
    expect((await post('dead-1', { wait: true })).json).toMatchObject({ outcome: 'dead', reason: 'UNREGISTERED' });
    expect((await post('a', { priorty: 'urgent' })).json.error.message).toContain('priorty');
    expect((await call('GET', '/api/messages/9999-0')).json.error.code).toBe('not-found');
    expect(emulator.ledger.deliveries).toBe(1);
  });

  test('answers for each message of a batch, and a repeated batch adds nothing', async (context) => {
    const { call, emulator } = await serverFor(context);
    const messages = [
      { token: 'a' },
      {},
      { message: { token: 'b' }, priority: 'urgent' },
      { message: { token: 'c' }, dryRun: true },
      null,
    ];
    const post = () => call('POST', '/api/messages/batch', { messages }, { 'idempotency-key': 'k' });
    const [first, second] = [await post(), await post()];
    context.expect(first.json).toMatchObject({ taken: 3, refused: 2 });
    context
      .expect(second.json.results.map((result) => result.error?.code ?? result.repeat))
      .toEqual([true, 'invalid-input', true, false, 'invalid-input']);
    await until(async () => (await singlesOf(call)).pending === 0);
    context.expect(['a', 'b', 'c'].map((token) => emulator.ledger.deliveriesTo(token))).toEqual([1, 1, 0]);
    const tooMany = { message: hello, tokens: Array(limits.batchMessages + 1).fill('a') };
    context.expect((await call('POST', '/api/messages/batch', tooMany)).status).toBe(400);
  });

  test('posted far faster than FCM drains, work is either taken for good or refused with 429', async (context) => {
    const { expect } = context;
    const settings = { quotaPerMinute: 60_000, maxBacklog: 1500 };
    const { call, emulator } = await serverFor(context, { settings, fcm: { dead: 0.1 } });
    const [taken, refused] = [[], []];
    const all = makeTokens(501 * 20);
    for (let wave = 0; wave < 4; wave++) {
      const batches = Array.from({ length: 5 }, () => all.splice(0, 501));
      for (const tokens of batches) {
        const { status, headers, json } = await call('POST', '/api/messages/batch', { message: hello, tokens });
        if (status === 202) expect(json.taken).toBe(501);
        else expect([status, headers.get('retry-after'), json.error.code]).toEqual([429, '10', 'backlog-full']);
        (status === 202 ? taken : refused).push(...tokens);
      }
    }
    expect(Math.min(taken.length, refused.length)).toBeGreaterThan(0);
    await until(async () => (await singlesOf(call)).pending === 0);
    const { total, accepted, dead } = await singlesOf(call);
    expect([total, accepted + dead, emulator.ledger.requests]).toEqual(Array(3).fill(taken.length));
    expect(lost(emulator, taken)).toEqual([]);
  });

  test('refuses campaigns when the store is over its limit, and single sends once their own room is full too', async (context) => {
    const { call, run } = await serverFor(context, { settings: { maxStoreGigabytes: 0.001 } });
    await run({ message: hello, to: { rows: makeTokens(4000) } }).catch(() => {});
    const overLimit = [429, context.expect.stringContaining('over its limit')];
    const refusal = ({ status, json }) => [status, json.error?.message];
    context
      .expect(refusal(await call('POST', '/api/campaigns', { message: hello, to: { rows: ['abc'] } })))
      .toEqual(overLimit);
    const batch = await call('POST', '/api/messages/batch', { message: hello, tokens: makeTokens(100) });
    context.expect(batch.json.taken).toBe(100);
    await context.expect
      .poll(async () => refusal(await call('POST', '/api/messages', { message: { token: 'a' } })), {
        interval: 200,
      })
      .toEqual(overLimit);
  });

  test('runs a campaign from uploads, and names them in its results and errors', async (context) => {
    const { expect } = context;
    const { call, upload, run, emulator, folder } = await serverFor(context);
    const [left, ...tokens] = makeTokens(300);
    const uploads = [await upload('fans.csv.gz', gzipSync(`token\n${[left, ...tokens, 'dead-1'].join('\n')}`))];
    const request = { message: hello, to: { uploads }, exclude: [await upload('stop.txt', left)] };
    expect((await call('POST', '/api/plans', request)).json).toMatchObject({ total: 301, sendable: 300 });
    expect(emulator.ledger.requests).toBe(0);

    const { id } = await run(request);
    expect(lost(emulator, [left, ...tokens])).toEqual([left]);
    const { text } = await call('GET', `/api/campaigns/${id}/results?outcome=dead,skipped`);
    const records = text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(records.map(({ outcome, file, row }) => `${outcome} ${file} ${row}`).sort()).toEqual([
      'dead fans.csv.gz 302',
      'skipped fans.csv.gz 2',
    ]);
    expect((await call('GET', `/api/campaigns/${id}/recipient?target=${tokens[0]}`)).json).toMatchObject([
      { outcome: 'accepted' },
    ]);
    expect((await call('GET', '/api/campaigns/none/results')).json.error.code).toBe('not-found');

    const broken = await call('POST', '/api/plans', {
      ...request,
      exclude: [await upload('broken.json', '[{"token":')],
    });
    expect(broken.json.error.message).toContain('broken.json');
    expect(broken.text).not.toContain(folder);
  });

  test('a repeated campaign request makes no second campaign, and does not undo a pause', async (context) => {
    const { expect } = context;
    const { call } = await serverFor(context);
    const post = (rows) =>
      call('POST', '/api/campaigns', { message: hello, to: { rows }, rate: 1 }, { 'idempotency-key': 'k' });
    const tokens = makeTokens(100);
    const first = await post(tokens);
    expect(first.status).toBe(201);
    await call('POST', `/api/campaigns/${first.json.status.id}/pause`);
    expect(await post(tokens)).toMatchObject({ status: 200, json: { resumed: true, status: { state: 'paused' } } });
    expect((await post(['other'])).status).toBe(409);
    expect((await call('GET', '/api/campaigns?state=paused,running')).json).toHaveLength(1);
  });

  test('answers a repeated batch though the backlog has no room for it', async (context) => {
    const { call } = await serverFor(context, { settings: { maxBacklog: 3 } });
    await call('PATCH', '/api/settings', { paused: true });
    const post = (key) =>
      call('POST', '/api/messages/batch', { message: hello, tokens: ['a', 'b'] }, { 'idempotency-key': key });
    const replies = [await post('first'), await post('first'), await post('second')];
    context.expect(replies.map(({ status }) => status)).toEqual([202, 202, 429]);
    context.expect(replies[1].json.results).toMatchObject([{ repeat: true }, { repeat: true }]);
  });

  test('takes back the blackouts that it gave', async (context) => {
    const { call } = await serverFor(context);
    const final = { name: 'Final', from: '2040-01-01T20:00Z', to: '2040-01-01T22:00Z', share: 0.1 };
    const { blackouts } = (await call('PATCH', '/api/settings', { blackouts: [final] })).json;
    const { json } = await call('PATCH', '/api/settings', { blackouts: [...blackouts, final] });
    context.expect(json.blackouts).toEqual([...blackouts, ...blackouts]);
  });

  test('keeps projects apart, each with its own quota and settings', async (context) => {
    const { expect } = context;
    const projects = [
      { projectId: 'one', quotaPerMinute: 6000 },
      { projectId: 'two', quotaPerMinute: 12_000 },
    ];
    const { call, emulator } = await serverFor(context, { projects, fcm: { ledger: 'full' } });
    await Promise.all(
      ['one', 'two'].map((name) => call('POST', `/v1/projects/${name}/messages:send`, { message: { token: name } })),
    );
    expect(emulator.ledger.log.map(({ project, target }) => `${project} ${target}`).sort()).toEqual([
      'one one',
      'two two',
    ]);
    const quotaOf = async (query) => (await call('GET', `/api/overview${query}`)).json.quotaPerMinute;
    expect([await quotaOf(''), await quotaOf('?project=two')]).toEqual([6000, 12_000]);
    await call('PATCH', '/api/settings?project=two', { quotaPerMinute: 600 });
    await until(async () => (await quotaOf('?project=two')) === 600);
    expect(await quotaOf('')).toBe(6000);
    for (const query of ['?project=three', '?projct=two'])
      expect((await call('GET', `/api/overview${query}`)).status).toBe(400);
  });

  test('charts and measures what was sent', async (context) => {
    const { expect } = context;
    const { call, run } = await serverFor(context, { settings: { quietWindows: true, region: 'eu' } });
    await until(async () => (await call('GET', '/metrics')).text.includes('pushpace_fcm_requests_total{'));
    await run({ message: hello, to: { rows: [...makeTokens(99), 'dead-1'] } });
    await call('POST', '/api/rollout/start', {
      plan: (await call('POST', '/api/rollout/plan', { targetRps: 100 })).json,
    });
    const metrics = await until(async () => {
      const { text } = await call('GET', '/metrics');
      return (
        text.includes('pushpace_fcm_requests_total{project="demo-project"} 100\n') &&
        text.includes('pushpace_rollout_step{') &&
        text
      );
    });
    expect(metrics).toContain('pushpace_fcm_refusals_total{project="demo-project",reason="UNREGISTERED"} 1\n');
    expect(metrics).toContain('pushpace_fcm_latency_seconds_bucket{project="demo-project",le="+Inf"} 100\n');
    expect(metrics).toContain('pushpace_workers{project="demo-project",region="eu"} 1\n');
    const rules = readFileSync(new URL('../../docs/alerts.yml', import.meta.url), 'utf8');
    for (const [name] of rules.matchAll(/pushpace_\w+/g))
      expect(metrics).toContain(`# TYPE ${name.replace(/_bucket$/, '')} `);

    const { points, quietWindows } = (await call('GET', '/api/history')).json;
    expect(points.flatMap(({ refusals }) => Object.entries(refusals))).toEqual([['UNREGISTERED', 1]]);
    expect(points.some(({ sent, p95Ms }) => sent > 0 && p95Ms > 0)).toBe(true);
    expect(quietWindows.length).toBeOneOf([4, 5]);
    expect((await call('GET', `/api/history?since=${points[0].atMs}`)).json.points[0]).toEqual(points[1]);
  });

  test('a rollout may use only the routes in the config', async (context) => {
    const { expect } = context;
    const [allowed, other] = [await emulatorFor(context), await emulatorFor(context)];
    const { call, send } = await serverFor(context, { routes: { next: { endpoint: allowed.url } } });
    const quick = { use: 'move', targetRps: 100, steps: [100], rampHours: 0, soakHours: 1, allowUnsafe: true };
    const plan = (await call('POST', '/api/rollout/plan', { ...quick, route: 'next' })).json;
    for (const route of [
      'other',
      'constructor',
      { endpoint: other.url },
      { ...plan.route, proxy: other.url },
      { credentials: 'key.json' },
    ])
      expect((await call('POST', '/api/rollout/start', { plan: { ...plan, route } })).json.error.message).toContain(
        '"routes"',
      );
    expect((await call('GET', '/api/rollout')).json).toBeNull();

    expect((await call('POST', '/api/rollout/start', { plan })).status).toBe(200);
    const tokens = makeTokens(2000);
    await until(async () => (await send(tokens.pop())) && allowed.ledger.deliveries > 0);
    expect((await call('POST', '/api/rollout/on-new-path', { keys: ['a'] })).json).toEqual({ onNewPath: [true] });
    expect((await call('POST', '/api/rollout/clear')).status).toBe(409);
    expect((await call('POST', '/api/rollout/abort')).json.phase).toBe('aborted');
    expect((await call('POST', '/api/rollout/clear')).status).toBe(204);
    expect(other.ledger.requests).toBe(0);
  });
});
