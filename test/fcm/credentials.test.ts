import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { decodeJwt } from 'jose';
import { generate } from 'selfsigned';
import { afterAll, afterEach, describe, expect, vi } from 'vitest';
import { makeServiceAccount, startEmulator } from '../../src/emulator/index.js';
import { BearerKeeper } from '../../src/fcm/bearer.js';
import { identify } from '../../src/fcm/credentials.js';
import { connectFcm, type FcmOptions, probe } from '../../src/fcm/index.js';
import { readKey } from '../../src/fcm/key.js';
import { bodyFor, refusals, test, until } from './rig.js';

const key = makeServiceAccount('http://127.0.0.1:1', 'from-key');
const json = JSON.stringify(key, null, 2);
const folder = mkdtempSync(join(tmpdir(), 'pushpace-keys-'));
afterAll(() => rmSync(folder, { recursive: true }));

const subjectToken = saved('subject.jwt', 'subject');

function saved(name: string, content: string | Buffer): string {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

describe('a key', () => {
  test.for(
    Object.entries({
      'as a file': saved('plain.json', json),
      'as a file with a BOM and CRLF': saved('bom.json', `\uFEFF${json.replaceAll('\n', '\r\n')}`),
      'as a UTF-16 file': saved('utf16.json', Buffer.from(`\uFEFF${json}`, 'utf16le')),
      'as a file of base64': saved('key.b64', btoa(json)),
      'as JSON': json,
      'as JSON in quotes': `'${json}'`,
      'as JSON inside a JSON string': JSON.stringify(json),
      'as JSON with real line breaks in the private key': json.replaceAll('\\n', '\n'),
      'as JSON with every line break escaped': json.replaceAll('\n', '\\n'),
      'as wrapped base64': btoa(json).replace(/.{76}/g, '$&\n'),
      'as an object with a literal \\n': { ...key, private_key: key.private_key.replaceAll('\n', '\\n') },
      'in camelCase': { projectId: key.project_id, clientEmail: key.client_email, privateKey: key.private_key },
    }),
  )('is read %s', async ([, given]) => {
    const { project_id, client_email, private_key } = key;
    expect(await readKey(given, 'It')).toMatchObject({ project_id, client_email, private_key });
  });

  test.for<[string, string | object]>([
    ['google-services.json', saved('google-services.json', '{"project_info":{},"client":[]}')],
    ['legacy server key', `AAAAabcdefg:APA91b${'s3cret'.repeat(22)}`],
    ['API key', `AIza${'s3cret'.repeat(6)}`],
    ['only a private key', key.private_key],
    ['cut off', '{'],
    ['cut off', json.slice(0, 900)],
    ['cut off', btoa(json).slice(0, 900)],
    ['cut off or damaged', { ...key, private_key: '-----BEGIN PRIVATE KEY-----' }],
    ['not valid JSON', json.replace('",', '"')],
    ['neither a readable file', btoa(json).slice(50)],
    ['no such file', join(folder, 'missing.json')],
    ['too large', saved('large.json', ' '.repeat(100_000))],
    ['does not hold a JSON key', saved('empty.json', '')],
    ['must use https', { ...key, token_uri: 'http://tokens.invalid/token' }],
  ])('is refused as "%s" without being shown', async ([words, given]) => {
    const error = await readKey(given, 'It').catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'invalid-input', message: expect.stringContaining(words) });
    expect(error.message).not.toMatch(/s3cret|MII|[\w+/]{50}/);
  });
});

describe('connecting', () => {
  afterEach(() => void vi.unstubAllEnvs());
  // No transport is opened here, so no host is dialled.
  const connect = (options: Partial<FcmOptions>) =>
    connectFcm({ endpoint: 'https://fcm.invalid', threads: 0, timeoutMs: 15_000, ...options });

  test('takes the project from the option, then the key, then the environment', async () => {
    vi.stubEnv('GOOGLE_CLOUD_PROJECT', 'from-env');
    expect((await connect({ credentials: key, projectId: 'given' })).projectId).toBe('given');
    expect((await connect({ credentials: key })).projectId).toBe('from-key');
    expect((await connect({ credentials: { ...key, project_id: undefined } })).projectId).toBe('from-env');
    await expect(connect({ credentials: key, projectId: 'a/../b' })).rejects.toThrow('project id');
  });

  test('finds the key itself in GOOGLE_APPLICATION_CREDENTIALS', async () => {
    vi.stubEnv('GOOGLE_APPLICATION_CREDENTIALS', btoa(json));
    const { projectId, using } = await connect({});
    expect(projectId).toBe('from-key');
    expect(using.credentials).toBe(`service account ${key.client_email}, from GOOGLE_APPLICATION_CREDENTIALS`);
  });

  test('neither looks for nor sends credentials to a loopback endpoint', async ({ rig }) => {
    vi.stubEnv('GOOGLE_APPLICATION_CREDENTIALS', 'not a key');
    const fcm = await rig.emulator({ ledger: 'full' });
    await (await rig.driver(fcm)).send(1);
    expect(fcm.ledger.log[0]?.project).toBe('demo-project');
    expect(fcm.ledger.log[0]?.headers).not.toHaveProperty('authorization');
  });

  test('names the quota project when the Admin SDK would', async () => {
    const getAccessToken = async () => ({ access_token: 'token', expires_in: 3600 });
    const quotaProjectOf = async (credentials) => {
      const { fetchToken } = await identify(credentials, {});
      return (await fetchToken(new AbortController().signal)).headers['x-goog-user-project'];
    };
    vi.stubEnv('GOOGLE_CLOUD_QUOTA_PROJECT', '');
    expect(await quotaProjectOf({ getAccessToken })).toBeUndefined();
    expect(await quotaProjectOf({ getAccessToken, getQuotaProjectId: () => 'own' })).toBe('own');
    vi.stubEnv('GOOGLE_CLOUD_QUOTA_PROJECT', 'billed');
    expect(await quotaProjectOf({ getAccessToken, getQuotaProjectId: () => 'own' })).toBe('billed');
  });

  test('keeps a token off plain HTTP to another host', async () => {
    await expect(connect({ endpoint: 'http://fcm.invalid', credentials: key })).rejects.toThrow('plain HTTP');
    const viaProxy = { endpoint: 'http://127.0.0.1:1', credentials: key, proxy: 'proxy.invalid:3128' };
    await expect(connect(viaProxy)).rejects.toThrow('plain HTTP');
  });

  test('follows HTTPS_PROXY and NO_PROXY', async () => {
    for (const name of Object.keys(process.env)) if (/proxy$/i.test(name)) vi.stubEnv(name, '');
    vi.stubEnv('HTTPS_PROXY', 'proxy.invalid:3128');
    expect((await connect({ credentials: key })).using.proxy).toBe('http://proxy.invalid:3128');
    vi.stubEnv('NO_PROXY', 'fcm.invalid');
    expect((await connect({ credentials: key })).using.proxy).toBeUndefined();
  });
});

describe.concurrent('access tokens', () => {
  test('are fetched once for a whole burst', async ({ rig }) => {
    const fcm = await rig.emulator({ requireBearer: true, tokenDelayMs: 300 });
    const driver = await rig.driver(fcm, { credentials: fcm.serviceAccount(), threads: 2 });
    expect(refusals(await driver.send(500))).toEqual([]);
    expect([fcm.oauth.requests, fcm.ledger.requests]).toEqual([1, 500]);
  });

  test('are renewed with no 401 when they are short-lived', async ({ rig }) => {
    const fcm = await rig.emulator({ requireBearer: true, tokenLifetimeSeconds: 60 });
    const driver = await rig.driver(fcm, { credentials: fcm.serviceAccount() });
    await driver.send(1);
    for (const issued of [2, 3]) {
      await rig.clock.skip(31_000);
      await until(() => fcm.oauth.issued === issued);
      await driver.send(1);
    }
    expect(Object.keys(fcm.ledger.byStatus)).toEqual(['200']);
  });

  test('are renewed once after a revocation, and the requests resent', async ({ rig }) => {
    const fcm = await rig.emulator({ requireBearer: true });
    const driver = await rig.driver(fcm, { credentials: fcm.serviceAccount(), threads: 1 });
    await driver.send(1);
    fcm.revokeAccessToken();
    expect(refusals(await driver.send(300))).toEqual([]);
    expect(fcm.oauth.requests).toBe(2);
    expect(fcm.ledger.summary()).toMatchObject({ deliveredTargets: 301, duplicates: 0 });
  });

  test("are the project's fault when a fresh one is refused too", async ({ rig }) => {
    const fcm = await rig.emulator({ requireBearer: true });
    const credentials = { getAccessToken: async () => ({ access_token: 'wrong', expires_in: 3600 }) };
    const driver = await rig.driver(fcm, { credentials, projectId: 'p' });
    expect(await driver.send(1)).toMatchObject([{ kind: 'project', status: 401 }]);
    expect(fcm.ledger.count(401)).toBe(2);
  });

  test('are not renewed over an APNs key', async ({ rig }) => {
    const fcm = await rig.emulator({ faults: [{ answer: 'third-party-auth-misleading' }] });
    const driver = await rig.driver(fcm, { credentials: fcm.serviceAccount() });
    expect(await driver.sendBodies([bodyFor('iphone')])).toMatchObject([{ kind: 'refused' }]);
    expect([fcm.oauth.requests, fcm.ledger.requests]).toEqual([1, 1]);
  });

  test('name both causes of invalid_grant, and send nothing', async ({ rig }) => {
    const fcm = await rig.emulator({ tokenFailure: 'invalid_grant' });
    expect(await probe((await rig.connect(fcm, { credentials: fcm.serviceAccount() })).open)).toMatchObject({
      kind: 'project',
      detail: expect.stringMatching(/Invalid JWT Signature.*deleted.*clock/),
    });
    expect(fcm.ledger.requests).toBe(0);
  });

  test('hold the work while the token endpoint is down', async ({ rig }) => {
    const fcm = await rig.emulator({ requireBearer: true, tokenFailure: 'unavailable' });
    const driver = await rig.driver(fcm, { credentials: fcm.serviceAccount() });
    const sent = driver.send(5);
    await until(() => driver.troubles.length > 0);
    expect([driver.transport.free(), fcm.ledger.requests]).toEqual([0, 0]);
    fcm.update({ tokenFailure: null });
    expect(refusals(await sent)).toEqual([]);
    expect(driver.troubles).toMatchObject([{ kind: 'unreachable' }, undefined]);
  });
});

describe.concurrent.for(['workload identity', 'impersonation'])('signing in by %s', (kind) => {
  /** A token exchange and an impersonation endpoint, on a certificate that only `ca` makes trusted. */
  async function google(rig, answers = true) {
    const extensions = [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }];
    const pems = await generate([{ name: 'commonName', value: 'sts' }], {
      keyType: 'ec',
      algorithm: 'sha256',
      extensions,
    });
    const asked = [];
    const server = https.createServer({ key: pems.private, cert: pems.cert }, (request, response) => {
      asked.push(request.url);
      if (!answers) return;
      const expireTime = new Date(Date.now() + 3600_000).toISOString();
      response.setHeader('content-type', 'application/json');
      response.end(
        JSON.stringify({ access_token: 'exchanged', expires_in: 3600, accessToken: 'borrowed', expireTime }),
      );
    });
    const url = (await rig.listen(server)).url.replace('http', 'https');
    const workload = {
      type: 'external_account',
      audience: 'pool',
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      token_url: `${url}/sts`,
      credential_source: { file: subjectToken },
    };
    const impersonation = {
      type: 'impersonated_service_account',
      source_credentials: workload,
      endpoint: url,
      service_account_impersonation_url: `${url}/sender:generateAccessToken`,
    };
    return { ca: pems.cert, asked, credentials: kind === 'impersonation' ? impersonation : workload };
  }

  test('trusts the ca and goes through the proxy', async ({ rig }) => {
    const { ca, asked, credentials } = await google(rig);
    const { url: proxy, targets } = await rig.proxy();
    const { headers } = await (await identify(credentials, { ca, proxy })).fetchToken(new AbortController().signal);
    expect(headers.authorization).toBe(kind === 'impersonation' ? 'Bearer borrowed' : 'Bearer exchanged');
    expect(asked).toHaveLength(kind === 'impersonation' ? 2 : 1);
    expect(targets).toHaveLength(asked.length);
  });

  test('can be given up when the exchange hangs', async ({ rig }) => {
    const { ca, asked, credentials } = await google(rig, false);
    const stop = new AbortController();
    const fetching = (await identify(credentials, { ca, proxy: '' })).fetchToken(stop.signal).catch(() => 'given up');
    await until(() => asked.length > 0);
    stop.abort();
    expect(await fetching).toBe('given up');
  });
});

test('a token request can be given up at any moment', async () => {
  const emulator = await startEmulator({ tokenFailure: 'hang' });
  const { fetchToken } = await identify(emulator.serviceAccount(), {});
  for (const afterMs of [0, 200]) {
    const stop = new AbortController();
    const fetching = fetchToken(stop.signal);
    setTimeout(() => stop.abort(), afterMs);
    await expect(fetching).rejects.toThrow();
  }
  await emulator.close();
});

test('a token stays in use while its renewal hangs, until it is about to expire', async ({ onTestFinished }) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const fetchToken = vi.fn().mockResolvedValueOnce({ headers: {}, expiresInMs: 3600_000 });
  fetchToken.mockReturnValue(new Promise(() => {}));
  const keeper = new BearerKeeper(fetchToken, () => {});
  keeper.start();
  await vi.advanceTimersByTimeAsync(3580_000);
  expect([keeper.bearer?.serial, keeper.trouble]).toEqual([1, undefined]);
  expect(fetchToken.mock.calls.length).toBeGreaterThan(10);
  await vi.advanceTimersByTimeAsync(15_000);
  expect([keeper.bearer, keeper.trouble?.kind]).toEqual([undefined, 'unreachable']);
  keeper.stop();
  expect(vi.getTimerCount()).toBe(0);
});

test.for(['a key', 'workload identity'])(
  'impersonation from %s asks for a scope that IAM takes',
  async (source, { rig }) => {
    const scopes = [];
    const { url } = await rig.listen(
      http.createServer(async (request, response) => {
        const body = await text(request);
        const form = new URLSearchParams(body);
        const claims = form.has('assertion') ? decodeJwt(form.get('assertion')) : undefined;
        scopes.push(
          String(claims?.scope ?? form.get('scope') ?? JSON.parse(body).scope)
            .split('/')
            .at(-1),
        );
        const expireTime = new Date(Date.now() + 3600_000).toISOString();
        response.setHeader('content-type', 'application/json');
        response.end(JSON.stringify({ access_token: 'own', expires_in: 3600, accessToken: 'borrowed', expireTime }));
      }),
    );
    const workload = {
      type: 'external_account',
      audience: 'pool',
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      token_url: `${url}/sts`,
      credential_source: { file: subjectToken },
    };
    const credentials = {
      type: 'impersonated_service_account',
      source_credentials: source === 'a key' ? key : workload,
      token_uri: `${url}/token`,
      endpoint: url,
      service_account_impersonation_url: `${url}/sender:generateAccessToken`,
    };
    const { headers } = await (await identify(credentials, {})).fetchToken(new AbortController().signal);
    expect([headers.authorization, scopes]).toEqual(['Bearer borrowed', ['cloud-platform', 'firebase.messaging']]);
  },
);
