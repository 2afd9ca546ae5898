import type { Duration } from '../../contract/duration.js';
import type { Phase } from '../../contract/overview.js';
import { readLane, readSpanMs } from '../../contract/readers.js';
import type { Fate } from '../../contract/singles.js';
import type { Lane } from '../../contract/states.js';
import { optional } from '../../contract/values.js';
import { within } from '../../runtime/waiting.js';
import { Lifecycle } from '../lifecycle.js';
import { type SenderOptions, setupFrom } from '../options.js';
import { type App, findDefaultApp, setupOfApp } from './app.js';
import type { Batch, BatchResponse } from './batch.js';
import { adminError, rateExceeded, unavailable } from './errors.js';
import { FirebaseMessagingError } from './messaging-error.js';

export interface MessagingOptions extends SenderOptions {
  /** How long a call waits while nothing at all gets through to FCM. 30s, unless given. */
  stallTimeout?: Duration;
  /** The lane of every message. `normal`, unless given. */
  priority?: Lane;
}

const stallCodes: Partial<Record<Phase['kind'], string>> = {
  unreachable: 'app/network-error',
  'quota-hold': rateExceeded,
};
const watchEveryMs = 250;

/**
 * One app's sender, which its first call opens. It sends single messages only: its process may be a short script, and
 * has no business with anyone's campaign. Its policy on waiting is the stall timeout.
 */
export class AppSender {
  readonly lane: number | undefined;
  readonly #options: SenderOptions;
  readonly #stallMs: number;
  readonly #calls = new Set<Promise<unknown>>();
  readonly #batches = new Set<Batch>();
  #lifecycle: Promise<Lifecycle> | undefined;
  #watch: NodeJS.Timeout | undefined;
  #moved = false;
  #movedAtMs = 0;
  #closed = false;
  readonly #onApp: (app: App) => void;

  constructor(
    public app: App | undefined,
    { stallTimeout, priority, ...options }: MessagingOptions,
    onApp: (app: App) => void,
  ) {
    this.lane = optional('priority', priority, readLane);
    this.#onApp = onApp;
    this.#options = options;
    this.#stallMs = optional('stallTimeout', stallTimeout, readSpanMs) ?? 30_000;
  }

  async send(batch: Batch): Promise<BatchResponse> {
    if (this.#closed)
      throw new FirebaseMessagingError({ code: 'app/app-deleted', message: 'This Messaging has been closed.' });
    const call = this.#send(batch);
    this.#calls.add(call);
    return call.finally(() => this.#calls.delete(call));
  }

  async close(timeoutMs: number | undefined): Promise<void> {
    this.#closed = true;
    const calls = Promise.allSettled(this.#calls);
    await (timeoutMs === undefined ? calls : within(timeoutMs, calls));
    const lifecycle = await this.#lifecycle?.catch(() => undefined);
    await lifecycle?.close(0);
    clearInterval(this.#watch);
  }

  async #send(batch: Batch): Promise<BatchResponse> {
    this.#lifecycle ??= this.#open();
    const { singles } = await this.#lifecycle;
    this.#batches.add(batch);
    return batch.run(singles, this.#onProgress).finally(() => this.#batches.delete(batch));
  }

  readonly #onProgress = (): void => {
    this.#moved = true;
  };

  /** A sender that could not open, or whose thread has died, is opened afresh by the next call. */
  async #open(): Promise<Lifecycle> {
    const forget = () => {
      this.#lifecycle = undefined;
      clearInterval(this.#watch);
    };
    try {
      const own = await setupFrom(this.#options);
      this.app ??= await findDefaultApp();
      if (this.app) this.#onApp(this.app);
      const lifecycle = await Lifecycle.start(await setupOfApp(this.app, this.#options, own), { singlesOnly: true });
      lifecycle.ended.addEventListener('abort', forget);
      this.#watch = setInterval(() => void this.#giveUpStalled(lifecycle), watchEveryMs).unref();
      return lifecycle;
    } catch (error) {
      forget();
      throw adminError(error, 'app/invalid-app-options');
    }
  }

  /** A long queue that moves is pacing at work, so the wait counts from the last message that got through. */
  async #giveUpStalled({ client }: Lifecycle): Promise<void> {
    const nowMs = performance.now();
    if (this.#moved) this.#movedAtMs = nowMs;
    this.#moved = false;
    if (nowMs - this.#movedAtMs < this.#stallMs) return;
    const stalled = [...this.#batches].filter(({ startedAtMs }) => nowMs - startedAtMs >= this.#stallMs);
    if (stalled.length === 0) return;
    for (const batch of stalled) this.#batches.delete(batch);
    const phase = (await within(1000, client.phase()))?.phase;
    const errorFor = (fate: Fate) => {
      const result =
        fate === 'unsure'
          ? 'and the message could not be withdrawn. It may still be sent'
          : 'so the message was withdrawn';
      const message = `Nothing got through to FCM for ${this.#stallMs / 1000} s, ${result}. ${phase?.why ?? ''}`;
      return new FirebaseMessagingError({
        code: (phase && stallCodes[phase.kind]) ?? unavailable,
        message: message.trim(),
      });
    };
    for (const batch of stalled) batch.giveUp(errorFor);
  }
}
