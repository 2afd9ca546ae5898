import { randomBytes } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import http from 'node:http';
import http2 from 'node:http2';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { limits } from '../../src/server/limits.js';
import { Copies } from '../../src/server/uploads/copies.js';
import { Uploads } from '../../src/server/uploads/index.js';
import { emulatorFor, hello, serviceFor, tempFolder, until } from '../support/harness.js';
import { adminKey, bothStores, callerOf, countRows, serverFor, twoServers } from './support.js';

const stores = bothStores();

describe.concurrent.for(Object.keys(stores))('two servers on %s', (kind) => {
  test("use each other's uploads, and leave no copy behind", async (context) => {
    const { expect } = context;
    const store = await stores[kind](context);
    const [one, other] = await twoServers(context, store);
    // Several pieces long.
    const tokens = makeTokens(30);
    const uploads = [
      await one.upload(
        'fans.csv',
        `token,notes\n${tokens.map((token) => `${token},${'x'.repeat(50_000)}`).join('\n')}`,
      ),
    ];
    const exclude = [await other.upload('left.txt', tokens.at(-1))];
    expect((await other.call('GET', `/api/uploads/${uploads[0]}/columns`)).json).toEqual(['token', 'notes']);
    expect(await other.run({ message: hello, to: { uploads }, exclude })).toMatchObject({ total: 30, accepted: 29 });
    expect(readdirSync(other.options.uploadFolder)).toEqual([]);

    expect((await other.call('DELETE', `/api/uploads/${uploads[0]}`)).status).toBe(204);
    expect((await one.call('POST', '/api/plans', { message: hello, to: { uploads } })).status).toBe(404);
    expect(await countRows(store, 'upload_pieces')).toBe(1);
  });

  test('find nothing under an id that no store could hold', async (context) => {
    const { call } = await serverFor(context, { settings: { store: await stores[kind](context) } });
    for (const request of [
      ['DELETE', '/api/uploads/a%00'],
      ['GET', '/api/uploads/a%00/columns'],
      ['DELETE', '/api/drafts/a%00'],
      ['POST', '/api/drafts/a%00/launch'],
    ])
      context.expect((await call(...request)).status, request[1]).toBeOneOf([400, 404]);
  });

  test('both know a key as soon as one has made it', async (context) => {
    const [one, other] = await twoServers(context, await stores[kind](context));
    await until(async () => (await one.call('GET', '/metrics')).text.match(/pushpace_workers\{.*\} 2/));
    const { key } = (await one.call('POST', '/api/keys', { name: 'reader', scope: 'read' })).json;
    context.expect((await callerOf(other.server.url, key)('GET', '/api/whoami')).status).toBe(200);
  });

  test("honour each other's download addresses, once between them", async (context) => {
    const servers = await twoServers(context, await stores[kind](context));
    const ask = async () => (await servers[0].call('POST', '/api/downloads', { path: '/api/dead-tokens' })).json.url;
    const statusAt = async ({ call }, url) => (await call('GET', url, undefined, { authorization: null })).status;
    context.expect(await statusAt(servers[1], await ask())).toBe(200);
    const url = await ask();
    context.expect((await Promise.all(servers.map((server) => statusAt(server, url)))).sort()).toEqual([200, 401]);
  });
});

describe.concurrent('an upload', () => {
  test.for(['HTTP/1.1', 'HTTP/2'])('that is cut off over %s leaves nothing', async (protocol, context) => {
    const { server, options } = await serverFor(context);
    const [{ store }] = options.settings;
    const headers = { authorization: `Bearer ${adminKey}`, 'content-type': 'text/csv' };
    const session = protocol === 'HTTP/2' ? http2.connect(server.url) : undefined;
    const request =
      session?.request({ ':method': 'POST', ':path': '/api/uploads', ...headers }) ??
      http.request(`${server.url}/api/uploads`, { method: 'POST', headers });
    request.on('error', () => {}).write('abc\n'.repeat(200_000));
    await until(async () => (await countRows(store, 'upload_pieces')) === 1);
    (session ?? request).destroy();
    await until(async () => (await countRows(store, 'uploads')) === 0);
    context.expect(await countRows(store, 'upload_pieces')).toBe(0);
  });

  test("comes back byte for byte from the service's thread, and is refused there as too large", async (context) => {
    const { server, folder } = await serverFor(context, { settings: { threads: 1 } });
    const uploads = new Uploads(folder, { ...limits, uploadBytes: 1_300_000 });
    context.onTestFinished(() => uploads.close());
    const add = (...chunks) =>
      uploads.add(server.services[0], 'a', Readable.from(chunks.map((chunk) => Buffer.from(chunk))));
    for (const sizes of [[], [524_288], [1, 524_288, 700_000]]) {
      const chunks = sizes.map((size) => randomBytes(size));
      const { bytes } = await uploads.open(server.services, (await add(...chunks)).id);
      context.expect((await buffer(bytes)).equals(Buffer.concat(chunks))).toBe(true);
    }
    await context.expect(add(randomBytes(1_300_001))).rejects.toMatchObject({ code: 'too-large' });
  });

  test('is one of a bounded number, expires, and is then removed by whoever sends', async (context) => {
    const { expect } = context;
    const folder = tempFolder(context);
    const store = join(folder, 'store.db');
    const { service } = await serviceFor(context, await emulatorFor(context), { store }, { start: false });
    const uploads = new Uploads(folder, { ...limits, allUploadsBytes: 15, uploads: 2 });
    context.onTestFinished(() => uploads.close());
    const add = (bytes) => uploads.add(service, 'a', Readable.from([Buffer.alloc(bytes)]));
    const { id } = await add(10);
    await expect(add(6)).rejects.toMatchObject({ code: 'backlog-full' });
    await add(5);
    await expect(add(0)).rejects.toMatchObject({ code: 'backlog-full' });

    const { bytes } = await uploads.open([service], id);
    await service.useUpload(id, 0);
    await expect(buffer(bytes)).rejects.toThrow('removed while it was in use');
    await expect(uploads.open([service], id)).rejects.toMatchObject({ code: 'not-found' });
    await service.start();
    await until(async () => (await countRows(store, 'upload_pieces')) === 1);
  });
});

test("an upload's copy on disk can be read by the server's user alone", async (context) => {
  const copies = new Copies(join(tempFolder(context), 'uploads'));
  context.onTestFinished(() => copies.close());
  context.expect(statSync(await copies.add([Buffer.from('token')])).mode & 0o077).toBe(0);
});
