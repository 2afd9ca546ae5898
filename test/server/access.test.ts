import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { hello } from '../support/harness.js';
import { adminKey, callerOf, sendKey, serverFor } from './support.js';

const nameOf = ({ method, url }) => `${method} ${url}`;
const probes = ['GET', 'HEAD', 'OPTIONS'].flatMap((method) => [`${method} /healthz`, `${method} /readyz`]);
const open = ['GET /', 'GET /app.js', 'GET /app.css', ...probes];
const forSenders = [
  'POST /v1/projects/:project/messages:send',
  'POST /api/messages',
  'POST /api/messages/batch',
  'GET /api/messages/:id',
  'POST /api/rollout/on-new-path',
  'GET /api/thin/status',
  'POST /api/thin/sends',
  'POST /api/thin/events',
  'POST /api/thin/withdrawals',
];

const forCampaigns = Object.entries({
  GET: 'thin/status whoami projects overview history openapi.json audiences caps categories campaigns uploads/:id/columns campaigns/:id drafts/:id/standing',
  POST: 'thin/events uploads plans drafts drafts/:id/launch campaigns downloads',
  DELETE: 'uploads/:id drafts/:id',
  PATCH: 'campaigns/:id',
})
  .flatMap(([method, paths]) => paths.split(' ').map((path) => `${method} /api/${path}`))
  .concat(
    ['approval', 'audience', 'message', 'problems', 'recipient', 'results'].map(
      (part) => `GET /api/campaigns/:id/${part}`,
    ),
  )
  .concat(
    ['approve', 'pause', 'resume', 'cancel', 'amend', 'amend/plan'].map((verb) => `POST /api/campaigns/:id/${verb}`),
  );

describe.concurrent('who may do what', () => {
  test('every route, with no key, a wrong key and each kind of key', async (context) => {
    const { server, call } = await serverFor(context, { metricsKeys: ['key-for-prometheus'] });
    context.expect(server.routes.length).toBeGreaterThan(40);
    async function admitted(authorization, refusal) {
      const names = [];
      for (const route of server.routes) {
        const path = route.url.replace(/\/:project/, '/demo-project').replace(/\/:\w+/, '/x');
        const { status } = await call(route.method, path, /GET|HEAD/.test(route.method) ? undefined : {}, {
          authorization,
        });
        context.expect(status, nameOf(route)).toBeLessThan(500);
        if (status !== refusal) names.push(nameOf(route));
      }
      return names.sort();
    }
    for (const authorization of [null, 'Bearer wrong', `Bearer ${adminKey}x`, 'Bearer ', `Basic ${adminKey}`])
      context.expect(await admitted(authorization, 401)).toEqual(open.toSorted());
    context.expect(await admitted(`Bearer ${sendKey}`, 403)).toEqual([...open, ...forSenders].sort());
    context.expect(await admitted('Bearer key-for-prometheus', 403)).toEqual([...open, 'GET /metrics'].sort());
    const { key } = (await call('POST', '/api/keys', { name: 'cms', scope: 'campaigns' })).json;
    context.expect(await admitted(`Bearer ${key}`, 403)).toEqual([...open, ...forCampaigns].sort());
    // A download address allows no more than the key that asked for it.
    const { url } = (await callerOf(server.url, key)('POST', '/api/downloads', { path: '/api/suppressions/export' }))
      .json;
    context.expect((await call('GET', url, undefined, { authorization: null })).status).toBe(403);
    for (const refusal of [401, 403])
      context.expect(await admitted(`bearer ${adminKey}`, refusal)).toHaveLength(server.routes.length);
  });

  test('the OpenAPI document and the manual have every route', async (context) => {
    const { server, call } = await serverFor(context);
    const { paths } = (await call('GET', '/api/openapi.json')).json;
    const manual = readFileSync(new URL('../../docs/server.md', import.meta.url), 'utf8');
    for (const { method, url } of server.routes.filter(({ url }) => /^\/(api|v1)\/(?!openapi)/.test(url))) {
      context.expect(paths[url.replace(/\/:(\w+)/g, '/{$1}')]?.[method.toLowerCase()]?.summary, url).toBeTruthy();
      context.expect(manual).toContain(url.split('/').at(-1).replace(/^:.*/, ''));
    }
  });

  test('refuses other sites and other host names, and sets a strict content policy', async (context) => {
    const { expect } = context;
    const { server, call } = await serverFor(context, { allowedHosts: ['Push.example'] });
    const statusWith = async (headers) => {
      const request = http.get(`${server.url}/api/projects`, {
        headers: { authorization: `Bearer ${adminKey}`, ...headers },
      });
      const [response] = await once(request, 'response');
      expect(response.resume().headers).not.toHaveProperty('access-control-allow-origin');
      return response.statusCode;
    };
    for (const headers of [
      { origin: 'https://elsewhere.example' },
      { origin: 'null' },
      { 'sec-fetch-site': 'cross-site' },
      { host: 'elsewhere.example' },
    ])
      expect(await statusWith(headers)).toBe(403);
    for (const headers of [
      { origin: server.url },
      { host: 'push.example:8080' },
      { host: 'localhost' },
      { host: '[::1]:80' },
    ])
      expect(await statusWith(headers)).toBe(200);
    expect((await call('PATCH', '/api/settings', '{"paused":true}', { 'content-type': 'text/plain' })).status).toBe(
      400,
    );
    const { headers } = await call('GET', '/');
    expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'(?!.*unsafe)/);
    expect(headers.get('set-cookie')).toBeNull();
  });

  test('a download address works once, for its own path alone, and markup stays text', async (context) => {
    const { expect } = context;
    const { call, run } = await serverFor(context);
    const id = 'a<img src=x onerror="alert(1)"> é';
    await run({ id, message: hello, to: { rows: ['abc'] } });
    const path = `/api/campaigns/${encodeURIComponent(id)}`;
    const shown = await call('GET', path);
    expect([shown.json.id, shown.headers.get('x-content-type-options')]).toEqual([id, 'nosniff']);

    const { url } = (await call('POST', '/api/downloads', { path: `${path}/results?format=csv` })).json;
    const get = (address) => call('GET', address, undefined, { authorization: null });
    expect((await get(`/api/dead-tokens?${url.split('?')[1]}`)).status).toBe(401);
    const file = await get(url);
    expect(file.text).toContain('abc,accepted');
    expect(file.headers.get('content-disposition')).toMatch(/^attachment; filename="[\w.-]+"$/);
    expect((await get(url)).status).toBe(401);
    expect((await call('POST', '/api/downloads', { path: '/api/overview' })).status).toBe(400);
  });

  test('no request can name a file on the server', async (context) => {
    const { call, folder, emulator } = await serverFor(context);
    const file = join(folder, 'private.txt');
    writeFileSync(file, 'private-token\n');
    const rows = { rows: ['abc'] };
    for (const request of [
      { to: { files: [file] } },
      { to: { ...rows, files: [file] } },
      { to: { uploads: [file] } },
      { to: rows, exclude: [file] },
    ]) {
      for (const path of ['/api/plans', '/api/drafts', '/api/campaigns'])
        context.expect((await call('POST', path, { message: hello, ...request })).status).toBeOneOf([400, 404]);
    }
    context.expect((await call('PUT', '/api/audiences/x', { from: { files: [file] } })).status).toBe(400);
    context.expect(emulator.ledger.requests).toBe(0);
  });
});
