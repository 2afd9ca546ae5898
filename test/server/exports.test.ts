import { once } from 'node:events';
import http from 'node:http';
import { test } from 'vitest';
import { remoteService } from '../../src/client/http/client.js';
import { adminKey, serverFor } from './support.js';

test('an export that a proxy cuts short is an error, wherever it is cut', async (context) => {
  const { server, call } = await serverFor(context);
  await call('POST', '/api/suppressions', { who: ['ann', 'bob', 'cat'] });
  let cut = (body) => body;
  // It ends every reply in good order, as a proxy does that cannot tell a server's death from the end of a reply.
  const proxy = http.createServer(async ({ url, headers: { authorization } }, response) => {
    const body = await (await fetch(server.url + url, { headers: { authorization } })).text();
    response.end(url.includes('export') ? cut(body) : body);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  context.onTestFinished(() => proxy.close().closeAllConnections());
  const client = await remoteService({ url: `http://127.0.0.1:${proxy.address().port}`, apiKey: adminKey });
  async function exported() {
    const all = [];
    for await (const page of client.allSuppressions()) all.push(...page.map(({ who }) => who));
    return all.sort();
  }
  context.expect(await exported()).toEqual(['ann', 'bob', 'cat']);
  const lines = (count) => (body) => body.split(/(?<=\n)/, count).join('');
  for (cut of [lines(0), lines(1), lines(3), (body) => body.slice(0, 10)])
    await context.expect(exported()).rejects.toThrow('cut short');
});
