import { hash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { z } from 'zod';
import type { ApiError, BatchBody, BatchReceipt, MessageReceipt } from '../../client/http/api-types.js';
import { checkSingle, keyConflict, type SendOptions, submitOrFind } from '../../client/singles.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { checkKeys } from '../../contract/values.js';
import type { Service, SingleRequest } from '../../service/index.js';
import type { Gateway } from '../gateway.js';
import type { Held } from '../holds.js';
import { limits } from '../limits.js';
import { refusalOf } from '../refusals.js';
import { type App, about, duration, id, keyed, lane, message } from './schemas.js';

const shared = {
  priority: lane.optional(),
  expires: duration.optional(),
  replaceKey: z.string().optional(),
  atMostOnce: z.boolean().optional(),
  dryRun: z.boolean().optional(),
};
const itemFields = ['message', 'validate_only', 'validateOnly', 'key', ...Object.keys(shared)];

const single = z.strictObject({
  message,
  ...shared,
  key: z.string().optional().describe('The same as Idempotency-Key'),
  wait: z.boolean().optional().describe('Hold the reply for up to 10 s, for the outcome'),
});

const batch = z.strictObject({
  messages: z.array(z.unknown()).max(limits.batchMessages).optional().describe('Bare, or { message, ...options }'),
  message: message.optional(),
  tokens: z.array(z.string()).max(limits.batchMessages).optional().describe('With message, in place of messages'),
  ...shared,
});

const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;
/** Checking a whole batch in one turn would hold up the gate, which shares this thread. */
const checkedPerTurn = 500;

function errorOf(error: unknown): ApiError {
  const { code, message } = refusalOf(error);
  return { error: { code, message } };
}

function itemsOf({ messages, message, tokens }: BatchBody): unknown[] {
  if (messages && message === undefined && !tokens) return messages;
  if (messages || !tokens || !isRecord(message)) throw invalid('Give messages, or else one message with tokens');
  // A fault in the one message is the request's, not each token's.
  const checked = checkSingle({ ...message, token: 'any' }, {});
  if (checked.message.length * tokens.length > limits.listBytes)
    throw invalid(`The message times its tokens is over ${limits.listBytes} bytes. Send fewer at once, or a campaign`);
  return tokens.map((token) => ({ ...message, token }));
}

function checkItem(item: unknown, defaults: SendOptions): SingleRequest {
  if (!isRecord(item) || item.message === undefined) return checkSingle(item, defaults);
  checkKeys('a field of a message in a batch', item, itemFields);
  const { message, validate_only, validateOnly } = item;
  // A dry run that is asked for anywhere wins.
  const options = { ...defaults, ...item, dryRun: defaults.dryRun || item.dryRun } as SendOptions;
  return checkSingle({ message, validate_only, validateOnly }, options);
}

async function submitBatch(service: Service, body: BatchBody, batchKey: string | undefined): Promise<BatchReceipt> {
  const { priority, expires, replaceKey, atMostOnce, dryRun } = body;
  const defaults: SendOptions = { priority, expires, replaceKey, atMostOnce, dryRun };
  // A bad option is the request's fault, not each message's.
  checkSingle({ token: 'any' }, defaults);
  const keyStem = batchKey && `batch ${hash('sha256', batchKey, 'base64url')}`;
  const requests: SingleRequest[] = [];
  const faults: (ApiError | undefined)[] = [];
  for (const [index, item] of itemsOf(body).entries()) {
    if (index % checkedPerTurn === checkedPerTurn - 1) await nextTurn();
    try {
      requests.push(checkItem(item, keyStem ? { ...defaults, key: `${keyStem} ${index}` } : defaults));
      faults.push(undefined);
    } catch (error) {
      faults.push(errorOf(error));
    }
  }
  const answer = requests.length > 0 ? await submitOrFind(service, requests) : { receipts: [] };
  if (requests.some((_, index) => answer.receipts[index] === undefined)) throw answer.refusal;
  const receipts = answer.receipts.values();
  const results = faults.map((fault) => fault ?? receipts.next().value ?? errorOf(keyConflict()));
  const refused = results.filter((result) => 'error' in result).length;
  return { taken: results.length - refused, refused, results };
}

function receiptOf(held: Held): MessageReceipt {
  if (held.kind === 'refused') throw held.error;
  if (held.kind === 'stalled')
    throw new PushpaceError('store-failed', 'The store has not answered, and may yet take the message');
  return { ...held.receipt, ...(held.kind === 'settled' ? held.result : { outcome: 'pending' }) };
}

export function messageRoutes(app: App, gateway: Gateway): void {
  const config = { access: 'send' } as const;

  app.post(
    '/api/messages',
    { config, schema: { ...about('messages', 'Take one message', 'receipt', 200, 202), headers: keyed, body: single } },
    async ({ query, headers, body: { message, wait, ...options } }, reply) => {
      const { service, holds } = gateway.project(query.project);
      const key = headers['idempotency-key'] ?? options.key;
      if (key !== (options.key ?? key)) throw invalid('key and Idempotency-Key differ. Give one of them');
      const request = checkSingle(message, { ...options, key });
      const receipt = receiptOf(
        await new Promise<Held>((resolve) => holds.add(request, wait ? performance.now() : undefined, resolve)),
      );
      const known = receipt.repeat && !wait ? { ...receipt, ...(await service.single(receipt.id)) } : receipt;
      return reply.code(known.outcome === 'pending' ? 202 : 200).send(known);
    },
  );

  app.post(
    '/api/messages/batch',
    {
      config,
      bodyLimit: limits.listBytes,
      schema: { ...about('messages', 'Take many messages in one commit', 'batch', 202), headers: keyed, body: batch },
    },
    async ({ query, headers, body }, reply) => {
      const { service, settings } = gateway.project(query.project);
      if (((body.messages ?? body.tokens)?.length ?? 0) > settings.maxBacklog)
        throw invalid(`The batch is larger than the whole backlog may be, which is ${settings.maxBacklog} messages`);
      return reply.code(202).send(await submitBatch(service, body, headers['idempotency-key']));
    },
  );

  app.get(
    '/api/messages/:id',
    { config, schema: { ...about('messages', 'What became of a message, for a day', 'single'), params: id } },
    ({ query, params }) => gateway.project(query.project).service.single(params.id.replace(/^pushpace-/, '')),
  );
}
