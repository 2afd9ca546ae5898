import net from 'node:net';
import { text } from 'node:stream/consumers';
import { test } from 'vitest';
import { serverFor } from './support.js';

test("a balancer's check needs no Host header, and nothing else gets by without one", async (context) => {
  const { server } = await serverFor(context);
  async function statusOf(line) {
    const socket = net.connect(Number(new URL(server.url).port), '127.0.0.1');
    socket.write(`${line} HTTP/1.0\r\n\r\n`);
    return Number((await text(socket)).split(' ')[1]);
  }
  for (const line of ['GET /readyz', 'OPTIONS /readyz', 'HEAD /readyz', 'GET /healthz'])
    context.expect(await statusOf(line), line).toBe(200);
  context.expect(await statusOf('GET /')).toBe(403);
});
