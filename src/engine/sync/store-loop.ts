import { PushpaceError } from '../../contract/errors.js';
import { Alarm } from '../../runtime/clock.js';
import { BrokenInvariant } from '../../runtime/invariant.js';
import { LeaseLost } from '../../store/fleet/workers.js';
import type { Placement, Single } from '../../store/singles/singles.js';
import type { AllParts } from '../all-parts.js';
import type { EngineOptions } from '../options.js';
import type { StoreSync } from './store-sync.js';
import { Submissions } from './submissions.js';

/** The wait after a store error: short beside a lease, so that a brief fault costs none. */
const storeRetryMs = 250;
const never = Number.POSITIVE_INFINITY;

/** What the loop needs from its engine. */
export interface StoreLoopOwner {
  /** Whether nothing more is to be claimed. */
  draining(): boolean;
  /** Whether the process may end without giving up its lease. */
  suspended(): boolean;
  /** Whether the engine is stopping, and has only its lease left to give up. */
  readyToLeave(): boolean;
  /** Asks for a pass of the gate, since an operation may have changed what can be sent. */
  pass(): void;
  left(): void;
  storeFailed(failure: PushpaceError, transient: boolean): void;
  crashed(error: unknown): void;
}

/**
 * Decides when each operation on the store is due, and runs them one at a time, so that none sees another half done.
 * A round runs whichever are due, in a fixed order: renew, submit, admit, claim, commit. The gate keeps sending meanwhile.
 */
export class StoreLoop {
  #state: 'idle' | 'inRound' | 'ended' = 'idle';
  /** The earliest monotonic time for each. `retry` holds them all back after a store error. */
  readonly #notBeforeMs = { renew: 0, submit: 0, admit: 0, commit: 0, retry: 0 };
  readonly #submissions = new Submissions();
  readonly #nextRound: Alarm;
  readonly #options: EngineOptions;
  readonly #parts: AllParts;
  readonly #storeSync: StoreSync;
  readonly #owner: StoreLoopOwner;

  constructor(options: EngineOptions, parts: AllParts, storeSync: StoreSync, owner: StoreLoopOwner) {
    this.#options = options;
    this.#parts = parts;
    this.#storeSync = storeSync;
    this.#owner = owner;
    this.#nextRound = new Alarm(options.clock, () => {
      const round = this.#round().catch(owner.crashed);
      options.clock.standStill?.(round);
    });
  }

  /** Single sends that have been handed over and are not in the store yet. */
  get unstoredSingles(): number {
    return this.#submissions.size;
  }

  /** No operation is under way, and none is waiting to record anything. */
  get settled(): boolean {
    return this.#state !== 'inRound' && this.#submissions.size === 0;
  }

  /** It still waits out a store error, or a renewal that is asked for after each failure would spin. */
  renewNow(): void {
    this.#notBeforeMs.renew = 0;
    if (this.#state !== 'ended') this.#nextRound.by(this.#notBeforeMs.retry);
  }

  submit(singles: Single[]): Promise<Placement[]> {
    const stored = this.#submissions.add(singles);
    this.#nextRound.by(this.#notBeforeMs.submit);
    return stored;
  }

  /** Sets the alarm for the next operation. A round that is under way does so itself when it ends. */
  schedule(monotonicMs: number): void {
    if (this.#state !== 'idle') return;
    const atOnce = this.#owner.readyToLeave() || this.#wants(monotonicMs).length > 0;
    const dueAtMs = atOnce
      ? 0
      : Math.min(this.#notBeforeMs.renew, this.#submitAtMs(), this.#admitAtMs(), this.#commitAtMs(monotonicMs));
    this.#nextRound.by(Math.max(this.#notBeforeMs.retry, dueAtMs));
  }

  /** No operation begins after this. Single sends that are not in the store are refused with `error`. */
  end(error: PushpaceError): void {
    this.#state = 'ended';
    this.#nextRound.clear();
    this.#submissions.rejectAll(error);
  }

  #wants(monotonicMs: number) {
    const { scope, listener } = this.#options;
    if (this.#owner.draining()) return [];
    const wants = this.#parts.lookahead.wants(monotonicMs);
    return listener.isBehind() ? wants.filter(({ campaign }) => campaign === scope.singles) : wants;
  }

  #admitAtMs(): number {
    return !this.#owner.draining() && this.#parts.activeSet.forAdmission ? this.#notBeforeMs.admit : never;
  }

  #submitAtMs(): number {
    return this.#submissions.any ? this.#notBeforeMs.submit : never;
  }

  #commitAtMs(monotonicMs: number): number {
    const { commitBuffer, lookahead } = this.#parts;
    if (this.#storeSync.hasUnconfirmedCommit) return 0;
    if (commitBuffer.maxWaitMs === 0 || lookahead.shortOfIntent(monotonicMs)) return this.#notBeforeMs.commit;
    return (commitBuffer.sinceMs ?? never) + Math.min(commitBuffer.maxWaitMs, this.#storeSync.flushMs);
  }

  /** Timers count whole milliseconds, and may ring within one of the time asked. */
  #isDue(atMs: number): boolean {
    return this.#state === 'inRound' && atMs <= this.#options.clock.monotonic() + 1;
  }

  async #round(): Promise<void> {
    if (this.#state !== 'idle') return;
    this.#state = 'inRound';
    const { clock } = this.#options;
    try {
      if (this.#storeSync.hasUnconfirmedCommit) await this.#commit();
      if (this.#owner.readyToLeave()) {
        await this.#storeSync.leave();
        return this.#owner.left();
      }
      if (this.#isDue(this.#notBeforeMs.renew)) await this.#renew();
      if (this.#isDue(this.#submitAtMs())) await this.#submit();
      if (this.#isDue(this.#admitAtMs())) await this.#admit();
      await this.#claim();
      if (this.#isDue(this.#commitAtMs(clock.monotonic()))) await this.#commit();
    } catch (error) {
      this.#recover(error);
    }
    if (this.#state !== 'inRound') return;
    this.#state = 'idle';
    this.#owner.pass();
  }

  async #renew(): Promise<void> {
    const { activeSet, renewer } = this.#parts;
    const askedAtMs = this.#options.clock.monotonic();
    // A call of `renewNow` while this is under way brings the next one forward again.
    this.#notBeforeMs.renew = never;
    await this.#storeSync.renew({ isSuspended: this.#owner.suspended() });
    const busy = activeSet.queues.some((queue) => queue.busy || queue.size > 0);
    this.#notBeforeMs.renew = Math.min(this.#notBeforeMs.renew, askedAtMs + renewer.intervalMs(busy));
  }

  async #submit(): Promise<void> {
    const { clock, timing } = this.#options;
    this.#notBeforeMs.submit = clock.monotonic() + timing.groupMs;
    await this.#submissions.storeNext((singles) => this.#storeSync.submit(singles));
    this.#owner.pass();
  }

  async #admit(): Promise<void> {
    const { clock, timing } = this.#options;
    const selection = this.#parts.activeSet.forAdmission;
    if (selection) await this.#storeSync.admit(selection);
    // Counted from its end, so that looking through many campaigns with nothing due leaves time for other work.
    this.#notBeforeMs.admit = clock.monotonic() + timing.tickMs;
  }

  async #claim(): Promise<void> {
    const wants = this.#wants(this.#options.clock.monotonic());
    if (wants.length === 0 || this.#state !== 'inRound') return;
    await this.#storeSync.claim(wants);
    if (this.#storeSync.inDoubt) this.#notBeforeMs.renew = 0;
  }

  #commit(): Promise<void> {
    const { clock, timing } = this.#options;
    this.#notBeforeMs.commit = clock.monotonic() + timing.groupMs;
    return this.#storeSync.commit();
  }

  #recover(error: unknown): void {
    const { scope, clock } = this.#options;
    // The store's failures all come as such. Any other error is a bug.
    if (!(error instanceof PushpaceError) || error.cause instanceof BrokenInvariant) throw error;
    this.#notBeforeMs.renew = 0;
    if (error instanceof LeaseLost) return this.#storeSync.rejoin();
    this.#storeSync.noteFailure();
    this.#notBeforeMs.retry = clock.monotonic() + storeRetryMs;
    this.#submissions.rejectAll(error);
    this.#owner.storeFailed(error, scope.db.isTransient(error));
  }
}
