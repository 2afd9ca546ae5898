import { once } from 'node:events';
import http from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { resolveSettings } from '../../src/contract/settings.js';
import { startServer } from '../../src/server/index.js';
import { startCli } from '../support/cli.js';
import { emulatorFor, tempFolder } from '../support/harness.js';
import { hasPostgres, query, sharedPostgres } from '../support/postgres.js';
import { Sqlite } from '../support/sqlite.js';
import { checkReply } from './replies.js';

export const adminKey = 'admin-key-for-the-tests';
export const sendKey = 'send-only-key-for-the-tests';
export const sendPath = '/v1/projects/demo-project/messages:send';

/** `call(method, path, body, headers)` resolves with `{ status, headers, text, json }`. A null header is left out. */
export const callerOf =
  (url, key = adminKey) =>
  async (method, path, body = undefined, headers = {}) => {
    const all = { authorization: `Bearer ${key}`, 'content-type': 'application/json', ...headers };
    const response = await fetch(url + path, {
      method,
      headers: Object.entries(all).filter(([, value]) => value !== null),
      body: typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = method !== 'HEAD' && response.headers.get('content-type')?.startsWith('application/json');
    const json = isJson ? JSON.parse(text) : undefined;
    if (isJson) checkReply(method, path, response.status, json);
    return { status: response.status, headers: response.headers, text, json };
  };

/** An emulator, and a server in this process that sends to it. */
export async function serverFor(context, { fcm = {}, settings = {}, projects = [{}], ...given } = {}) {
  const emulator = await emulatorFor(context, fcm);
  const folder = tempFolder(context);
  const shared = {
    endpoint: emulator.url,
    store: join(folder, 'store.db'),
    ramp: '0s',
    quietWindows: false,
    threads: 0,
  };
  const options = {
    settings: projects.map((own) => resolveSettings({ options: { ...shared, ...settings, ...own } })),
    port: 0,
    apiKey: adminKey,
    sendKeys: [sendKey],
    uploadFolder: join(folder, 'uploads'),
    logLevel: 'silent',
    ...given,
  };
  const server = await startServer(options);
  context.onTestFinished(() => server.close());
  const call = callerOf(server.url);
  return {
    emulator,
    folder,
    server,
    options,
    call,
    send: (token, headers = {}, rest = {}) => call('POST', sendPath, { message: { token, ...rest } }, headers),
    upload: async (name, content) =>
      (await call('POST', `/api/uploads?name=${encodeURIComponent(name)}`, content, { 'content-type': 'text/csv' }))
        .json.id,
    /** Starts a campaign and waits for its end. */
    async run(body) {
      const { json, text } = await call('POST', '/api/campaigns', body);
      if (!json.status) throw new Error(text);
      return server.services[0].wait(json.status.id);
    },
  };
}

/** What makes a new store of each kind that is installed, by its name. Call it at the top of a file. */
export const bothStores = () => ({
  SQLite: (context) => join(tempFolder(context), 'store.db'),
  ...(hasPostgres() && { PostgreSQL: sharedPostgres().newStore }),
});

/** Two servers on one store, as a balancer has them. */
export async function twoServers(context, store) {
  const one = await serverFor(context, { settings: { store } });
  return [one, await serverFor(context, { settings: { store, endpoint: one.emulator.url } })];
}

export async function countRows(store, table) {
  if (store.startsWith('postgres:'))
    return Number((await query(store, `select count(*) from pushpace.${table}`))[0].count);
  const file = new Sqlite(store, { readonly: true });
  try {
    return file.prepare(`select count(*) from ${table}`).pluck().get();
  } finally {
    file.close();
  }
}

/** A webhook's receiver. It answers with `statuses` in turn, and then 200. */
export async function receiverFor({ onTestFinished }, statuses = []) {
  const calls = [];
  const server = http.createServer(async (request, response) => {
    const [body, status] = [await text(request), statuses.shift() ?? 200];
    calls.push({ path: request.url, signature: request.headers['pushpace-signature'], body, status });
    response.writeHead(status, { location: '/elsewhere' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const events = () => calls.filter(({ status }) => status === 200).flatMap(({ body }) => JSON.parse(body).events);
  return { url: `http://127.0.0.1:${server.address().port}/hook`, calls, events };
}

/** `pushpace serve` as a process of its own. */
export async function serveCli(context, args, env = { PUSHPACE_API_KEY: adminKey }) {
  const cli = startCli(context, ['serve', '--port', 0, '--threads', 0, '--ramp', '0s', '--json', ...args], { env });
  const [, url] = await cli.printed(/"url":"([^"]+)"/);
  return { ...cli, url, call: callerOf(url) };
}
