// A server's routes for single sends and campaigns, as a program in any language would call them: see docs/server.md.
import type { CampaignRequest, Launched } from '../../src/contract/drafts.js';
import { errorFromJson, PushpaceError } from '../../src/contract/errors.js';
import type { ApiError } from '../../src/contract/rest/requests.js';
import type { Evidence } from '../judge/evidence.js';
import type { SingleOrder } from '../judge/orders.js';
import type { Receipt } from '../judge/readings.js';
import { messageOf } from '../orders.js';
import { messageAndOptions } from './interface.js';
import { place } from './program.js';

export type Post = (path: string, body: object, headers?: Record<string, string>) => Promise<Response>;
export type OnRelayed = (reply: Evidence['relayed'][number]) => void;

const headerNames: Record<string, string> = {
  priority: 'pushpace-priority',
  key: 'idempotency-key',
  replaceKey: 'pushpace-replace-key',
  userId: 'pushpace-user-id',
  category: 'pushpace-category',
  atMostOnce: 'pushpace-at-most-once',
  expires: 'pushpace-expires',
};

const unsure = (message: string) => new PushpaceError('store-failed', message, { maybeDone: true });

function unlessRefused<T extends object>(json: T | ApiError): T {
  if ('error' in json) throw errorFromJson(json.error as never);
  return json;
}

/** Its id is given as the request's key. */
export async function launchOver(post: Post, { id, ...body }: CampaignRequest): Promise<Launched> {
  const reply = await post('api/campaigns', body, { 'idempotency-key': id as string });
  return unlessRefused((await reply.json()) as Launched | ApiError);
}

export async function sendOver(post: Post, order: SingleOrder, onRelayed: OnRelayed): Promise<Receipt | string> {
  const { message, options } = messageAndOptions(order);
  const call: Post = (...request) => post(...request).catch((error: Error) => Promise.reject(unsure(error.message)));
  const rest = async <T extends object>(...request: Parameters<Post>) =>
    unlessRefused((await (await call(...request)).json()) as T | ApiError);
  if (!order.via) return (await rest<Receipt>('api/messages', { message, ...options })).id;
  if (order.via === 'batch') {
    const { key, userId, ...shared } = options;
    const body = { messages: [{ message, key, userId }], ...shared };
    const { results } = await rest<{ results: [Receipt | ApiError] }>('api/messages/batch', body);
    return unlessRefused(results[0]);
  }
  if (order.via === 'tokens') {
    const { key, ...shared } = options;
    const body = { message: messageOf(order), tokens: [order.target], ...shared };
    const headers = key === undefined ? undefined : { 'idempotency-key': key };
    const { results } = await rest<{ results: [Receipt | ApiError] }>('api/messages/batch', body, headers);
    return unlessRefused(results[0]);
  }

  const { dryRun, ...inHeaders } = options;
  const given = Object.entries(inHeaders).flatMap(([name, value]) =>
    value ? [[headerNames[name], String(value)]] : [],
  );
  const path = `v1/projects/${place.projectId}/messages:send`;
  const { status, headers } = await call(path, { message, validate_only: dryRun }, Object.fromEntries(given));
  const id = headers.get('pushpace-id');
  if (id === null) {
    const code = { 400: 'invalid-input', 409: 'conflict', 503: 'halted' } as const;
    const refusal = code[status as 400];
    throw refusal ? new PushpaceError(refusal, `It answered ${status}`) : unsure(`It answered ${status}`);
  }
  onRelayed({ status, outcome: headers.get('pushpace-outcome') ?? '', id });
  return id;
}
