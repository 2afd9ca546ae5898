import { type SendTerms, toMulticast, toRequest } from '../../client/singles.js';
import { readOptions } from '../../contract/declare.js';
import { type SendOptions, type SingleRequest, sendOptions } from '../../contract/singles.js';
import type { ClosedMessage } from '../../message/types.js';
import { type CloseOptions, closeTimeoutMs } from '../options.js';
import { type App, sdkMessagingOf } from './app.js';
import type { AppSender } from './app-sender.js';
import { Batch, type BatchResponse } from './batch.js';
import { adminError } from './errors.js';
import { FirebaseMessagingError } from './messaging-error.js';
import type { FidMulticastMessage, Message, MessagingTopicManagementResponse, MulticastMessage } from './types.js';

/** FCM's own spelling is taken too. */
type AnyMessage = Message | ClosedMessage;
type AnyMulticast =
  MulticastMessage | FidMulticastMessage | (Extract<ClosedMessage, { message: unknown }>['message'] & Recipients);
type Recipients = { tokens?: readonly string[]; fids?: readonly string[] };

/** For `lookup` and suppressions. The SDK has no such argument. They apply to every message of a call. */
type Labels = Pick<SendOptions, 'userId' | 'category'>;

/** Callers of the SDK expect an answer soon. */
const retryWindowMs = 30_000;

function checkArgument(holds: boolean, problem: string): void {
  if (!holds) throw new FirebaseMessagingError({ code: 'messaging/invalid-argument', message: problem });
}

function readLabels(labels: Labels): Labels {
  const { userId, category } = sendOptions;
  try {
    return readOptions('an option of a send', { userId, category }, labels);
  } catch (error) {
    throw adminError(error);
  }
}

/** A stand-in for firebase-admin's `Messaging`. As there, a bad argument throws at once, before any promise. */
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
  send(message: AnyMessage, dryRun?: boolean, labels?: Labels): Promise<string> {
    const terms = this.#termsOf(dryRun, labels);
    let request: SingleRequest;
    try {
      request = toRequest(message, terms);
    } catch (error) {
      throw adminError(error);
    }
    return this.#sender
      .send(new Batch(1, () => request))
      .then(({ responses: [response] }) => response?.messageId ?? Promise.reject(response?.error));
  }

  /** Any number of messages. One that is not valid fails alone. */
  sendEach(messages: readonly AnyMessage[], dryRun?: boolean, labels?: Labels): Promise<BatchResponse> {
    checkArgument(Array.isArray(messages) && messages.length > 0, 'messages must be a non-empty array');
    const terms = this.#termsOf(dryRun, labels);
    const all = Array.from(messages);
    return this.#sender.send(new Batch(all.length, (index) => toRequest(all[index], terms)));
  }

  /** One message to any number of tokens and installation IDs. The responses list the tokens first. */
  sendEachForMulticast(message: AnyMulticast, dryRun?: boolean, labels?: Labels): Promise<BatchResponse> {
    checkArgument(typeof message === 'object' && message !== null, 'MulticastMessage must be a non-null object');
    const { tokens = [], fids = [] }: Recipients = message;
    checkArgument(Array.isArray(tokens) && Array.isArray(fids), 'tokens and fids must be arrays');
    const size = tokens.length + fids.length;
    checkArgument(size > 0, 'tokens or fids must be a non-empty array');
    const requestAt = multicastRequests(message, [...tokens], [...fids], this.#termsOf(dryRun, labels));
    return this.#sender.send(new Batch(size, requestAt));
  }

  /** It is passed to the app's own firebase-admin, and is not paced. */
  async subscribeToTopic(tokens: string | string[], topic: string): Promise<MessagingTopicManagementResponse> {
    return (await sdkMessagingOf(this.app)).subscribeToTopic(tokens, topic);
  }

  /** It is passed to the app's own firebase-admin, and is not paced. */
  async unsubscribeFromTopic(tokens: string | string[], topic: string): Promise<MessagingTopicManagementResponse> {
    return (await sdkMessagingOf(this.app)).unsubscribeFromTopic(tokens, topic);
  }

  /** As `subscribeToTopic`, through Google's older Instance ID API. */
  async subscribeToTopicLegacy(tokens: string | string[], topic: string): Promise<MessagingTopicManagementResponse> {
    const sdk = await sdkMessagingOf(this.app);
    return (sdk.subscribeToTopicLegacy ?? sdk.subscribeToTopic).call(sdk, tokens, topic);
  }

  /** As `unsubscribeFromTopic`, through Google's older Instance ID API. */
  async unsubscribeFromTopicLegacy(
    tokens: string | string[],
    topic: string,
  ): Promise<MessagingTopicManagementResponse> {
    const sdk = await sdkMessagingOf(this.app);
    return (sdk.unsubscribeFromTopicLegacy ?? sdk.unsubscribeFromTopic).call(sdk, tokens, topic);
  }

  /** It has no effect. The SDK has it for proxies and agents, and pushpace sends over HTTP/2 through a proxy too. */
  enableLegacyHttpTransport(): void {}

  /** Waits for the calls under way, and ends the sender. `deleteApp` does the same, and a process exits without either. */
  async close(options: CloseOptions = {}): Promise<void> {
    const timeoutMs = closeTimeoutMs(options);
    this.#onClose();
    await this.#sender.close(timeoutMs);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #termsOf(dryRun: boolean | undefined, labels: Labels = {}): SendTerms {
    checkArgument(dryRun === undefined || typeof dryRun === 'boolean', 'dryRun must be a boolean');
    return { ...readLabels(labels), dryRun, priority: this.#sender.lane, retryWindowMs, waitsForRoom: true };
  }
}

/** The content is checked and serialised once. If it is not valid, every recipient fails with that error. */
function multicastRequests(given: object, tokens: string[], fids: string[], terms: SendTerms) {
  // The SDK reads these fields alone, so callers pass it objects that hold others too.
  const { data, notification, android, apns, webpush, fcmOptions, fcm_options, android_v2, androidV2 } =
    given as Record<string, unknown>;
  try {
    const content = { data, notification, android, apns, webpush, fcmOptions, fcm_options, android_v2, androidV2 };
    const requestFor = toMulticast(content, terms);
    return (index: number) =>
      index < tokens.length ? requestFor(tokens[index]) : requestFor(fids[index - tokens.length], 'fid');
  } catch (cause) {
    const error = adminError(cause);
    return () => {
      throw error;
    };
  }
}
