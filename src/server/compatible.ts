// POST /v1/projects/P/messages:send. It is the hot path, so it goes around the framework and logs nothing.
import type { IncomingHttpHeaders } from 'node:http';
import { checkSingle, type SendOptions } from '../client/singles.js';
import { invalid, messageOf, PushpaceError } from '../contract/errors.js';
import { readLane, readSpanMs } from '../contract/readers.js';
import { flag, optional } from '../contract/values.js';
import { badMessageReply, heldReply, refusedReply, slowBodyReply } from './fcm-replies.js';
import type { Exchange, Reply } from './front.js';
import type { Gateway, Project } from './gateway.js';
import { limits } from './limits.js';
import { tooLarge } from './refusals.js';

export const compatibleRoute = '/v1/projects/:project/messages:send';
const sendPath = /^\/v1\/projects\/([^/?]+)\/messages(?::|%3A)send(?:\?|$)/i;

/** Near misses are answered here too, since an SDK with a wrong base address must not be told 404. */
export const isCompatible = (path: string) => path.startsWith('/v1') || /^[^?]*\/messages(:|%3A)send/i.test(path);

/** Checked apart from the message, so that a bad header is never reported as a bad message. */
function optionsOf(headers: IncomingHttpHeaders): SendOptions {
  const read = (name: string, check: (value: unknown) => unknown) => {
    optional(`The header ${name}`, headers[name], check);
    return headers[name];
  };
  return {
    priority: read('pushpace-priority', readLane),
    expires: read('pushpace-expires', readSpanMs),
    atMostOnce: read('pushpace-at-most-once', flag),
    key: read('idempotency-key', checkKeyLength),
    replaceKey: read('pushpace-replace-key', checkKeyLength),
  } as SendOptions;
}

function checkKeyLength(value: unknown): void {
  if (!/^.{1,1024}$/s.test(String(value))) throw invalid('must have 1 to 1,024 characters');
}

function admit(gateway: Gateway, { method, path, headers }: Exchange): { project: Project; options: SendOptions } {
  const refusal = gateway.keys.refusal(headers.authorization, 'send');
  if (refusal) throw refusal;
  const name = method === 'POST' ? sendPath.exec(path)?.[1] : undefined;
  if (!name) throw invalid("Of FCM's API, pushpace serves only POST /v1/projects/PROJECT/messages:send");
  return { project: gateway.project(name.replace(/%3A/gi, ':')), options: optionsOf(headers) };
}

export function serveCompatible(gateway: Gateway, exchange: Exchange): void {
  const arrivedAtMs = performance.now();
  const reply = (answer: Reply) => {
    gateway.countReply(compatibleRoute, answer.status);
    exchange.reply(answer);
  };
  try {
    const { project, options } = admit(gateway, exchange);
    readBody(exchange, reply, (text) => {
      try {
        project.holds.add(checkSingle(parseJson(text), options), arrivedAtMs, (held) => {
          if (held.kind === 'refused' && !(held.error instanceof PushpaceError)) gateway.logFailure(held.error);
          reply(heldReply(held, project.service.project));
        });
      } catch (error) {
        reply(badMessageReply(messageOf(error)));
      }
    });
  } catch (error) {
    reply(refusedReply(error));
  }
}

const utf8 = new TextDecoder('utf-8', { fatal: true });

function parseJson(bytes: Buffer): unknown {
  try {
    return JSON.parse(utf8.decode(bytes));
  } catch {
    // The parser's own words would quote the body, and a token with it.
    throw invalid('Invalid JSON payload received. The body must be JSON in UTF-8');
  }
}

function readBody({ body }: Exchange, refuse: (reply: Reply) => void, use: (bytes: Buffer) => void): void {
  const chunks: Buffer[] = [];
  let bytes = 0;
  const stop = (reply: Reply) => {
    clearTimeout(timer);
    body.off('data', onData).off('end', onEnd);
    refuse(reply);
  };
  const timer = setTimeout(() => stop(slowBodyReply()), limits.holdMs).unref();
  const onData = (chunk: Buffer) => {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > limits.messageBytes) stop(refusedReply(tooLarge('The body', limits.messageBytes)));
  };
  const onEnd = () => {
    clearTimeout(timer);
    const whole = Buffer.concat(chunks, bytes);
    chunks.length = 0;
    use(whole);
  };
  body.on('data', onData).on('end', onEnd);
}
