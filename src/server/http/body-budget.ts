import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { PushpaceError } from '../../contract/errors.js';
import { limits } from '../limits.js';

/**
 * Bounds the memory that the JSON bodies of all requests take together. A body of stated length is counted before it is
 * read. Any other is counted as it arrives, since nothing says how long it will be.
 */
export function limitBodies(app: FastifyInstance): void {
  const countedBytes = new Map<FastifyRequest, number>();
  let totalBytes = 0;

  function count(request: FastifyRequest, moreBytes: number): void {
    const before = countedBytes.get(request);
    // Its reply has gone, so nothing would let go of the bytes.
    if (before === undefined) return;
    // Small requests always pass, so that a flood of batches cannot lock out a pause.
    if (before + moreBytes > limits.messageBytes && totalBytes + moreBytes > limits.allBodiesBytes)
      throw new PushpaceError('backlog-full', 'Too many large requests are under way. Try again shortly');
    countedBytes.set(request, before + moreBytes);
    totalBytes += moreBytes;
  }

  async function* counting(request: FastifyRequest, body: Readable): AsyncGenerator<Buffer> {
    // The request outlives a refusal, so that the refusal can be sent.
    for await (const chunk of body.iterator({ destroyOnReturn: false })) {
      count(request, chunk.length);
      yield chunk;
    }
  }

  app.addHook('preParsing', async (request, reply, body) => {
    const { config, bodyLimit } = request.routeOptions;
    if (request.method === 'GET' || config.streamed) return body;
    const release = () => {
      clearTimeout(timer);
      totalBytes -= countedBytes.get(request) ?? 0;
      countedBytes.delete(request);
    };
    // A pipelined reply whose connection has gone never closes, so a timer lets go of the bytes too.
    const timer = setTimeout(release, limits.bodyMs).unref();
    reply.raw.once('close', release);
    countedBytes.set(request, 0);

    const statedLength = request.headers['content-length'];
    if (statedLength === undefined) return Readable.from(counting(request, body), { objectMode: false });
    count(request, Math.min(Number(statedLength), bodyLimit));
    return body;
  });
}
