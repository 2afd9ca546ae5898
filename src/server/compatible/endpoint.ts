// POST /v1/projects/P/messages:send. It is the hot path, so it goes around the framework and logs nothing.
import type { IncomingHttpHeaders } from 'node:http';
import { gunzipSync } from 'node:zlib';
import type { Logger } from 'pino';
import { toRequest } from '../../client/singles.js';
import { inTraceOf } from '../../client/tracing.js';
import { invalid, messageOf, PushpaceError } from '../../contract/errors.js';
import { JsonLoss, parseExactly } from '../../text/json-text.js';
import type { Authenticator } from '../access/authenticator.js';
import { admit, type Caller, checkTargetAllowed, laneOf } from '../access/keys.js';
import type { Exchange, Reply } from '../http/front.js';
import { HttpRefusal, tooLarge } from '../http/refusals.js';
import { limits } from '../limits.js';
import { failureLog } from '../monitoring/logs.js';
import type { Traffic } from '../monitoring/traffic.js';
import type { Projects } from '../projects.js';
import type { HeldAnswer } from '../waiting-requests.js';
import { answerReply, badMessageReply, refusedReply, slowBodyReply } from './fcm-replies.js';
import { optionsOf } from './option-headers.js';

export const compatibleRoute = '/v1/projects/:project/messages:send';
const sendPath = /^\/v1\/projects\/([^/?]+)\/messages(?::|%3A)send(?:\?|$)/i;

/** Near misses are answered here too, since an SDK with a wrong base address must not be told 404. */
export const isCompatible = (path: string) => path.startsWith('/v1') || /^[^?]*\/messages(:|%3A)send/i.test(path);

function checkHead(caller: Caller, projects: Projects, { method, path, headers }: Exchange) {
  const name = method === 'POST' ? sendPath.exec(path)?.[1] : undefined;
  if (!name) throw invalid("Of FCM's API, pushpace serves only POST /v1/projects/PROJECT/messages:send");
  const project = projects.byIdOrNumber(caller, name.replace(/%3A/gi, ':'));
  // Checked apart from the message, so that a bad header is never reported as a bad message.
  const options = optionsOf(headers);
  options.priority ??= laneOf(caller);
  return { project, options };
}

export function compatibleEndpoint(authenticator: Authenticator, projects: Projects, traffic: Traffic, log: Logger) {
  const logFailure = failureLog(log);
  return (exchange: Exchange): void => {
    const arrivedAtMs = performance.now();
    let known: Caller | undefined;
    const reply = (answer: Reply) => {
      traffic.countReply(compatibleRoute, answer.status, known);
      exchange.reply(answer);
    };
    try {
      const caller = admit(authenticator.byKey(exchange), 'send');
      known = caller;
      const { project, options } = checkHead(caller, projects, exchange);
      readBody(exchange, reply, (bytes) => {
        try {
          const request = checkTargetAllowed(caller, toRequest(parseJson(bytes), options));
          const onAnswer = (answer: HeldAnswer) => {
            if ('receipt' in answer) traffic.countMessages(caller, project.service.project, 1);
            if (answer.kind === 'failed' && !(answer.error instanceof PushpaceError))
              logFailure(answer.error, compatibleRoute);
            reply(answerReply(answer, project.service.project));
          };
          inTraceOf(exchange.headers, () => project.waiting.add(request, arrivedAtMs, onAnswer));
        } catch (error) {
          reply(error instanceof HttpRefusal ? refusedReply(error) : badMessageReply(messageOf(error)));
        }
      });
    } catch (error) {
      reply(refusedReply(error));
    }
  };
}

const utf8 = new TextDecoder('utf-8', { fatal: true });

function parseJson(bytes: Buffer): unknown {
  try {
    return parseExactly(utf8.decode(bytes));
  } catch (error) {
    // The parser's own words would quote the body, and a token with it.
    const problem = error instanceof JsonLoss ? `In the body, ${error.message}` : 'The body must be JSON in UTF-8';
    throw invalid(`Invalid JSON payload received. ${problem}`);
  }
}

/** Google's generated Java clients compress their requests by default. */
function isGzipped({ 'content-encoding': stated = 'identity' }: IncomingHttpHeaders): boolean {
  const encoding = stated.trim().toLowerCase();
  if (encoding === 'gzip' || encoding === 'identity') return encoding === 'gzip';
  throw invalid('The header content-encoding must be gzip, or be left out');
}

/** Inflating stops at the limit of a plain body, so it never takes long. */
function inflate(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: limits.messageBytes });
  } catch (error) {
    const isTooLarge = (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE';
    throw isTooLarge ? tooLarge('The inflated body', limits.messageBytes) : invalid('The body is not valid gzip');
  }
}

function readBody({ body, headers }: Exchange, refuse: (reply: Reply) => void, use: (bytes: Buffer) => void): void {
  const gzipped = isGzipped(headers);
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
    let whole: Buffer = Buffer.concat(chunks, bytes);
    chunks.length = 0;
    try {
      if (gzipped) whole = inflate(whole);
    } catch (error) {
      return refuse(refusedReply(error));
    }
    use(whole);
  };
  body.on('data', onData).on('end', onEnd);
}
