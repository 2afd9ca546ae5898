// Single sends over the REST API, one at a time and in batches.
import { hash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { checkSendOptions, checkSingle, toMulticast, toRequest } from '../../client/singles.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import type { Api } from '../../contract/rest/api.js';
import type { BatchBody, MessageReceipt } from '../../contract/rest/messages.js';
import type { ApiError } from '../../contract/rest/requests.js';
import type { CheckedSendOptions, Receipt, SingleRequest } from '../../contract/singles.js';
import { type Caller, checkTargetAllowed } from '../access/keys.js';
import { refusalOf } from '../http/refusals.js';
import { limits } from '../limits.js';
import type { Project } from '../projects.js';
import type { HeldAnswer } from '../waiting-requests.js';

const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;
/** Checking a whole batch in one turn would hold up every other request. */
const checkedPerTurn = 500;

function errorOf(error: unknown): ApiError {
  const { code, message } = refusalOf(error);
  return { error: { code, message } };
}

function checkItem(item: unknown, defaults: CheckedSendOptions): SingleRequest {
  if (!isRecord(item) || item.message === undefined) return toRequest(item, defaults);
  const { message, validate_only, validateOnly, ...given } = item;
  const own = checkSendOptions(given);
  // A dry run that is asked for anywhere wins.
  const dryRun = defaults.dryRun || own.dryRun;
  return toRequest({ message, validate_only, validateOnly }, { ...defaults, ...own, dryRun });
}

/** A batch's items, with what checks one. A bad shared option or message is the request's fault, not each item's. */
function itemsOf({ messages, message, tokens, ...options }: BatchBody, caller: Caller) {
  const defaults = checkSendOptions({ priority: caller.priority, ...options });
  if (messages && message === undefined && !tokens)
    return { items: messages, check: (item: unknown) => checkTargetAllowed(caller, checkItem(item, defaults)) };
  if (messages || !tokens || !isRecord(message)) throw invalid('Give messages, or else one message with tokens');
  const check = toMulticast(message, defaults);
  if (check('any').message.length * tokens.length > limits.listBytes)
    throw invalid(`The message times its tokens is over ${limits.listBytes} bytes. Send fewer at once, or a campaign`);
  return { items: tokens, check };
}

/** Each item becomes a request, or else a fault at its index. Those with no key get one from the batch's. */
async function checkItems({ items, check }: ReturnType<typeof itemsOf>, batchKey: string | undefined) {
  const keyStem = batchKey && `batch ${hash('sha256', batchKey, 'base64url')}`;
  const requests: SingleRequest[] = [];
  const faults = new Map<number, ApiError>();
  for (const [index, item] of items.entries()) {
    if (index > 0 && index % checkedPerTurn === 0) await nextTurn();
    try {
      const request = check(item);
      if (keyStem) request.key ??= `${keyStem} ${index}`;
      requests.push(request);
    } catch (error) {
      faults.set(index, errorOf(error));
    }
  }
  return { requests, faults };
}

function receiptOf(answer: HeldAnswer): MessageReceipt {
  if (answer.kind === 'failed') throw answer.error;
  if (answer.kind === 'stalled')
    throw new PushpaceError('store-failed', 'The store has not answered, and may yet take the message', {
      maybeDone: true,
    });
  return { ...answer.receipt, ...(answer.kind === 'settled' ? answer.result : { outcome: 'pending' }) };
}

export function messageApi(
  { service, settings, waiting }: Project,
  caller: Caller,
  countTaken: (messages: number) => void,
) {
  return {
    async sendMessage({ message, wait, idempotencyKey, ...options }) {
      const key = idempotencyKey ?? options.key;
      if (options.key !== undefined && options.key !== key)
        throw invalid('key and Idempotency-Key differ. Give one of them', { option: 'key' });
      const request = checkTargetAllowed(caller, checkSingle(message, { priority: caller.priority, ...options, key }));
      const waitsFromMs = wait ? performance.now() : undefined;
      const receipt = receiptOf(await new Promise((resolve) => waiting.add(request, waitsFromMs, resolve)));
      // The message has been taken, whether or not its result can be read now.
      countTaken(1);
      return receipt.repeat && !wait
        ? { ...receipt, ...(await service.single(receipt.id).catch(() => ({}))) }
        : receipt;
    },

    async sendBatch({ idempotencyKey, ...body }) {
      const batch = itemsOf(body, caller);
      if (batch.items.length > settings.maxBacklog)
        throw invalid(`The batch is larger than the whole backlog may be, which is ${settings.maxBacklog} messages`);
      const { requests, faults } = await checkItems(batch, idempotencyKey);
      const receipts = (requests.length > 0 ? await service.submit(requests) : []).values();
      const results = batch.items.map((_, index) => faults.get(index) ?? (receipts.next().value as Receipt | ApiError));
      const refused = results.filter((result) => 'error' in result).length;
      countTaken(results.length - refused);
      return { taken: results.length - refused, refused, results };
    },

    messageResult: (id) => service.single(id.replace(/^pushpace-/, '')),
  } satisfies Partial<Api>;
}
