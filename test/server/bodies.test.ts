import { once } from 'node:events';
import http from 'node:http';
import { test } from 'vitest';
import { limits } from '../../src/server/limits.js';
import { hello, until } from '../support/harness.js';
import { adminKey, serverFor } from './support.js';

const mebibyte = 2 ** 20;

test('chunked bodies count towards the limit on all bodies, by what has really arrived', async (context) => {
  const { expect } = context;
  // A limit that is quick to reach.
  const { allBodiesBytes } = limits;
  limits.allBodiesBytes = 13 * mebibyte;
  context.onTestFinished(() => void Object.assign(limits, { allBodiesBytes }));
  const { server, call } = await serverFor(context);
  const headers = { authorization: `Bearer ${adminKey}`, 'content-type': 'application/json' };
  const refusals = [];
  const begin = () => {
    const request = http.request(`${server.url}/api/plans`, { method: 'POST', headers });
    request.on('error', () => {}).on('response', ({ statusCode }) => refusals.push(statusCode));
    request.write(' '.repeat(6 * mebibyte));
    return request;
  };

  const unfinished = [begin(), begin(), begin()];
  await until(() => refusals.length > 0);
  expect(refusals[0]).toBe(429);
  expect((await call('PATCH', '/api/settings', { paused: true })).status).toBe(200);

  for (const request of unfinished) request.destroy();
  await until(async () => {
    const request = begin().end(JSON.stringify({ message: hello, to: { rows: ['abc'] } }));
    const [response] = await once(request, 'response');
    return response.resume().statusCode === 200;
  });
});
