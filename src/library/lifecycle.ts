import { setMaxListeners } from 'node:events';
import { openSender, type SenderSetup } from '../client/sender.js';
import { type ErrorFor, SingleSends, type SingleSendsHooks } from '../client/singles.js';
import type { CampaignStatus } from '../contract/campaigns.js';
import { closedError, haltError, PushpaceError } from '../contract/errors.js';
import type { ServiceEvent } from '../contract/events.js';
import type { SenderClient } from '../contract/sender.js';
import { UnfinishedSendError } from '../contract/singles.js';
import { untilAborted, within } from '../runtime/waiting.js';
import { ProcessHold } from './process-hold.js';

/** A store that keeps failing for this long is no longer waited for. */
const storePatienceMs = 20_000;
const unreachablePatienceMs = 30_000;
const drainPollMs = 200;
/** Closing waits out a quiet window, a hold for the quota and the first few retries, and nothing longer. */
const drainHorizonMs = 5 * 60_000;
const forever = Number.POSITIVE_INFINITY;

const interruptedBy =
  (error: PushpaceError): ErrorFor =>
  (fate) =>
    new UnfinishedSendError(error, fate);

/**
 * One running service and the caller's own work on it, for the library and the look-alike.
 *
 * The caller's own work is its operations under way, its single sends and the campaigns that it follows. That work
 * keeps the process alive and is what `close` waits for. Its waiters get an error when sending halts, the store fails
 * or the service ends. The service also sends other processes' work, which it gives back before this process exits.
 */
export class Lifecycle {
  readonly singles: SingleSends;
  onSingleSettled: SingleSendsHooks['onSettled'] | undefined;
  /** Aborted once closing has stopped waiting, or the service's thread has died. */
  readonly #ended = new AbortController();
  readonly #hold = new ProcessHold(() => this.#setSuspended(true));
  readonly #followed = new Map<string, { end: Promise<CampaignStatus>; stop: AbortController }>();
  /** Campaigns to follow again when the halt is over. */
  readonly #interrupted = new Set<string>();
  #operations = 0;
  #suspended = false;
  #halt: PushpaceError | undefined;
  #storeFailing: { sinceMs: number; lastMs: number } | undefined;
  #closing: Promise<void> | undefined;
  #giveUpAtMs = forever;
  #onIdle: (() => void) | undefined;

  static async start(setup: SenderSetup, work: { singlesOnly?: boolean } = {}): Promise<Lifecycle> {
    let lifecycle: Lifecycle | undefined;
    const client = await openSender(setup, (error) => lifecycle && void lifecycle.#end(error));
    lifecycle = new Lifecycle(client);
    try {
      await client.start(work);
      return lifecycle;
    } catch (error) {
      await lifecycle.close(0);
      throw error;
    }
  }

  private constructor(readonly client: SenderClient) {
    this.singles = new SingleSends(client, {
      onChange: () => this.#workChanged(),
      onSettled: (request, result) => this.onSingleSettled?.(request, result),
    });
    client.listen((event) => this.#hear(event));
    this.#hold.arm();
    // Every audience that is being read listens to it.
    setMaxListeners(0, this.ended);
  }

  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Throws unless new work may be taken. */
  checkOpen(): void {
    this.ended.throwIfAborted();
    if (this.#closing) throw closedError();
  }

  /** Runs one of the caller's operations. */
  async run<T>(operation: (client: SenderClient) => Promise<T>): Promise<T> {
    this.ended.throwIfAborted();
    this.#operations++;
    this.#workChanged();
    try {
      return await operation(this.client);
    } finally {
      this.#operations--;
      this.#workChanged();
    }
  }

  /** Counts a campaign as the caller's own work until it stops running, and resolves then. */
  follow(id: string): Promise<CampaignStatus> {
    const known = this.#followed.get(id);
    if (known) return known.end;
    const stop = new AbortController();
    const end = untilAborted(this.client.wait(id), stop.signal).finally(() => {
      this.#followed.delete(id);
      this.#workChanged();
    });
    end.catch((error: unknown) => {
      if (error instanceof PushpaceError && error.code === 'halted') this.#interrupted.add(id);
    });
    this.#followed.set(id, { end, stop });
    this.#workChanged();
    return end;
  }

  /** Follows a campaign that has just been set running. A wait that began earlier may still end on its old state. */
  adopt(id: string): void {
    const followAnew = () => {
      if (!this.ended.aborted) void this.follow(id);
    };
    const earlier = this.#followed.get(id)?.end;
    if (earlier) earlier.then(followAnew, () => {});
    else followAnew();
  }

  /** A later call may shorten the wait of an earlier one. */
  close(timeoutMs = forever): Promise<void> {
    this.#giveUpAtMs = Math.min(this.#giveUpAtMs, performance.now() + timeoutMs);
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    await this.#drain();
    if (this.ended.aborted) return;
    // Stopping first gives those whose requests are in flight their real outcomes.
    await this.client.stop();
    await this.#end(closedError());
    await this.client.close();
  }

  #end(error: PushpaceError): Promise<void> {
    this.#ended.abort(error);
    this.#hold.release();
    this.#onIdle?.();
    return this.#failWaiters(error);
  }

  async #failWaiters(error: PushpaceError): Promise<void> {
    for (const { stop } of this.#followed.values()) stop.abort(error);
    this.singles.forgetAnswered();
    await this.singles.withdrawAll(interruptedBy(error));
  }

  #hear(event: ServiceEvent): void {
    if (this.ended.aborted) return;
    switch (event.type) {
      case 'halted':
        this.#halt = haltError(event);
        return void this.singles.withdrawAll(interruptedBy(this.#halt));
      case 'recovered':
        this.#halt = undefined;
        for (const id of this.#interrupted) void this.follow(id);
        this.#interrupted.clear();
        return this.#workChanged();
      case 'singles-stored':
        // A repeat of a key gets its receipt even during a halt, and must not be left to wait that out.
        return void (this.#halt && this.singles.withdraw(event.numbers, interruptedBy(this.#halt)));
      case 'singles-settled':
        this.#storeFailing = undefined;
        return;
      case 'store-failed':
        return this.#storeFailed(event);
    }
  }

  #storeFailed({ message, transient }: { message: string; transient: boolean }): void {
    const nowMs = performance.now();
    const before = this.#storeFailing;
    const sinceMs = before && nowMs - before.lastMs < storePatienceMs ? before.sinceMs : nowMs;
    this.#storeFailing = { sinceMs, lastMs: nowMs };
    if (!transient || nowMs - sinceMs >= storePatienceMs)
      void this.#failWaiters(new PushpaceError('store-failed', message));
  }

  /** Messages that were only enqueued wait out a halt in the store, and need no process for that. */
  get #singlesGoing(): boolean {
    return this.#halt ? this.singles.unanswered > 0 : this.singles.unfinished > 0;
  }

  get #hasWork(): boolean {
    return this.#operations > 0 || this.#singlesGoing || this.#followed.size > 0;
  }

  #workChanged(): void {
    if (this.ended.aborted) return;
    const hasWork = this.#hasWork;
    this.#hold.keepAlive(hasWork);
    if (!hasWork) this.#onIdle?.();
    // Another listener of `beforeExit` has found more to send.
    else if (this.#suspended) this.#setSuspended(false);
  }

  #setSuspended(suspended: boolean): void {
    this.#suspended = suspended;
    if (!suspended) this.#hold.arm();
    // It fails only once the service has ended, when it holds nothing.
    this.client.setSuspended(suspended).catch(() => {});
  }

  async #drain(): Promise<void> {
    let movingAtMs = performance.now();
    const leftMs = () => (this.ended.aborted ? 0 : this.#giveUpAtMs - performance.now());
    while (leftMs() > 0 && this.#hasWork) {
      const idle = new Promise<void>((resolve) => {
        this.#onIdle = resolve;
      });
      await within(Math.min(drainPollMs, leftMs()), idle);
      const patienceMs = (await within(Math.min(1000, leftMs()), this.#patienceMs())) ?? storePatienceMs;
      if (patienceMs === forever) movingAtMs = performance.now();
      else if (performance.now() - movingAtMs > patienceMs) return;
    }
  }

  /** How long the caller's own work may stay as it is now before closing stops waiting for it. */
  async #patienceMs(): Promise<number> {
    if (this.#operations > 0) return forever;
    // Work that was handed over a moment ago may not show yet, so one sighting is never enough.
    const briefMs = 2 * drainPollMs;
    const { phase, nowMs } = await this.client.phase();
    const farOff = (atMs = nowMs) => atMs - nowMs > drainHorizonMs;
    if (phase.kind === 'unreachable') return unreachablePatienceMs;
    if (phase.kind === 'paused' || phase.kind === 'halted') return briefMs;
    // A blackout holds only the bulk lane, which single sends seldom use.
    const passesBlackout = phase.kind === 'blackout' && this.#singlesGoing;
    if (farOff(phase.untilMs) && !passesBlackout) return briefMs;
    if (this.#singlesGoing) return forever;
    for (const id of this.#followed.keys()) if (!farOff((await this.client.status(id)).startsAtMs)) return forever;
    return briefMs;
  }
}
