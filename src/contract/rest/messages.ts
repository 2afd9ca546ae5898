// Single sends in the REST API.

import { operation } from '../declare.js';
import * as kinds from '../kinds.js';
import { type Receipt, type SendOptions, type SingleResult, sendOptions } from '../singles.js';
import type { ApiError } from './requests.js';
import { idempotencyKey } from './requests.js';

export interface MessageBody extends SendOptions {
  message: unknown;
  wait?: boolean;
  idempotencyKey?: string;
}

export interface MessageReceipt extends Receipt, Partial<Omit<SingleResult, 'id'>> {
  outcome: SingleResult['outcome'];
}

/** Its options apply to every message that has none of its own. Give `messages`, or `message` with `tokens`. */
export interface BatchBody extends Omit<SendOptions, 'key'> {
  messages?: unknown[];
  message?: unknown;
  tokens?: string[];
  idempotencyKey?: string;
}

export interface BatchReceipt {
  taken: number;
  refused: number;
  /** In the order given. */
  results: (Receipt | ApiError)[];
}

export const maxBatchMessages = 10_000;

const { key, ...sharedOptions } = sendOptions;
const { message } = kinds;

export const messageOperations = {
  sendMessage: operation<(body: MessageBody) => Promise<MessageReceipt>>({
    route: 'POST /api/messages',
    summary: 'Take one message',
    scope: 'send',
    changes: true,
    options: {
      message: { ...message, required: true },
      ...sharedOptions,
      key: { ...key, help: 'the same as Idempotency-Key' },
      wait: { ...kinds.flag, help: 'hold the reply for up to 10 s, for the outcome' },
      idempotencyKey,
    },
    statuses: [200, 202],
    secondStatusIf: ({ outcome }: MessageReceipt) => outcome === 'pending',
  }),
  sendBatch: operation<(body: BatchBody) => Promise<BatchReceipt>>({
    route: 'POST /api/messages/batch',
    summary: 'Take many messages in one commit',
    scope: 'send',
    changes: true,
    options: {
      messages: {
        schema: { type: 'array', maxItems: maxBatchMessages },
        documentedAs: { type: 'array', maxItems: maxBatchMessages, items: message.documentedAs },
        help: 'each bare, or { message, ...options }',
      },
      message,
      tokens: { ...kinds.list(kinds.text, maxBatchMessages), help: 'with message, in place of messages' },
      ...sharedOptions,
      idempotencyKey,
    },
    large: true,
    statuses: [202],
  }),
  messageResult: operation<(id: string) => Promise<SingleResult>>({
    route: 'GET /api/messages/:id',
    summary: 'What became of a message, for a day',
    scope: 'send',
    changes: false,
    args: { id: kinds.text },
  }),
};
