import { toMulticast, toRequest } from '../../client/singles.js';
import type { SingleRequest } from '../../contract/singles.js';
import type { Message } from '../../message/parse.js';
import { type CloseOptions, closeTimeoutMs } from '../options.js';
import type { App } from './app.js';
import type { AppSender } from './app-sender.js';
import { Batch, type BatchResponse } from './batch.js';
import { adminError, FirebaseMessagingError } from './errors.js';

type Content = Extract<Message, { message: unknown }>['message'];
export type MulticastMessage = Content & { tokens: readonly string[] };

/** Callers of the SDK expect an answer soon. */
const retryWindowMs = 30_000;

function checkArgument(holds: boolean, problem: string): void {
  if (!holds) throw new FirebaseMessagingError('messaging/invalid-argument', problem);
}

function checkDryRun(dryRun: unknown): void {
  checkArgument(dryRun === undefined || typeof dryRun === 'boolean', 'dryRun must be a boolean');
}

const isFilledList = (value: unknown) => Array.isArray(value) && value.length > 0;

const termsOf = (dryRun: boolean | undefined) => ({ dryRun, retryWindowMs, waitsForRoom: true });
const requestOf = (message: unknown, dryRun: boolean | undefined) => toRequest(message, termsOf(dryRun));

/** The sending half of firebase-admin's `Messaging`. As there, a bad argument throws at once, before any promise. */
export class Messaging {
  readonly #sender: AppSender;
  readonly #onClose: () => void;

  /** Use `getMessaging`. */
  constructor(sender: AppSender, onClose: () => void) {
    this.#sender = sender;
    this.#onClose = onClose;
  }

  /** The default app is known only from the first send on. */
  get app(): App | undefined {
    return this.#sender.app;
  }

  /** Resolves with FCM's name for the message. */
  send(message: Message, dryRun?: boolean): Promise<string> {
    checkDryRun(dryRun);
    let request: SingleRequest;
    try {
      request = requestOf(message, dryRun);
    } catch (error) {
      throw adminError(error);
    }
    return this.#sender
      .send(new Batch(1, () => request))
      .then(({ responses: [response] }) => response?.messageId ?? Promise.reject(response?.error));
  }

  /** Any number of messages. One that is not valid fails alone. */
  sendEach(messages: readonly Message[], dryRun?: boolean): Promise<BatchResponse> {
    checkArgument(isFilledList(messages), 'messages must be a non-empty array');
    checkDryRun(dryRun);
    const all = Array.from(messages);
    return this.#sender.send(new Batch(all.length, (index) => requestOf(all[index], dryRun)));
  }

  /** One message to any number of tokens. */
  sendEachForMulticast(message: MulticastMessage, dryRun?: boolean): Promise<BatchResponse> {
    checkArgument(typeof message === 'object' && message !== null, 'MulticastMessage must be a non-null object');
    checkArgument(isFilledList(message.tokens), 'tokens must be a non-empty array');
    checkDryRun(dryRun);
    const tokens = Array.from(message.tokens);
    return this.#sender.send(new Batch(tokens.length, multicastRequests(message, tokens, dryRun)));
  }

  /** Waits for the calls under way, and ends the sender. `deleteApp` does the same, and a process exits without either. */
  async close(options: CloseOptions = {}): Promise<void> {
    const timeoutMs = closeTimeoutMs(options);
    this.#onClose();
    await this.#sender.close(timeoutMs);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** The content is checked and serialised once. If it is not valid, every token fails with that error. */
function multicastRequests(given: object, tokens: string[], dryRun: boolean | undefined) {
  // The SDK reads these fields alone, so callers pass it objects that hold others too.
  const { data, notification, android, apns, webpush, fcmOptions, fcm_options, android_v2, androidV2 } =
    given as Record<string, unknown>;
  try {
    const content = { data, notification, android, apns, webpush, fcmOptions, fcm_options, android_v2, androidV2 };
    const requestFor = toMulticast(content, termsOf(dryRun));
    return (index: number) => requestFor(tokens[index]);
  } catch (cause) {
    const error = adminError(cause);
    return () => {
      throw error;
    };
  }
}
