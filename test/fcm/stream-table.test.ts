import { once } from 'node:events';
import http2 from 'node:http2';
import { expect, test } from 'vitest';
import { keepStreamTableYoung, stateOf } from '../../src/fcm/stream-table.js';
import { destroySession } from '../support/http2.js';

test('streams that are open while their table is replaced are still answered, and still end with the session', async () => {
  const held = [];
  const server = http2.createServer().on('stream', (stream) => held.push(stream.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const session = http2.connect(`http://127.0.0.1:${server.address().port}`);
  await once(session, 'remoteSettings');
  const firstTable = stateOf(session).streams;

  const beforeRequest = keepStreamTableYoung(session);
  const streams = Array.from({ length: 200 }, () => {
    beforeRequest();
    return session.request().on('error', () => {});
  });
  expect(stateOf(session).streams).not.toBe(firstTable);
  await expect.poll(() => held.length).toBe(200);

  const answers = streams.slice(0, 100).map((stream) => once(stream, 'response'));
  for (const stream of held.slice(0, 100)) stream.respond({ ':status': 200 }, { endStream: true });
  expect((await Promise.all(answers)).map(([headers]) => headers[':status'])).toEqual(Array(100).fill(200));

  await destroySession(session);
  await expect.poll(() => streams.every(({ destroyed }) => destroyed)).toBe(true);
  await new Promise((resolve) => server.close(resolve));
});
