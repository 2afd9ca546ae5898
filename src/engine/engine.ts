import { messageOf, PushpaceError } from '../contract/errors.js';
import type { Totals } from '../contract/overview.js';
import type { Halt } from '../contract/states.js';
import { crashReason } from '../contract/states.js';
import type { Answers } from '../fcm/transport.js';
import { Alarm } from '../runtime/clock.js';
import { type Placement, type Single, type Withdrawal, withdraw } from '../store/singles/singles.js';
import type { AllParts } from './all-parts.js';
import { ActiveSet } from './claim/active-set.js';
import { ClaimedChunks } from './claim/claimed-chunks.js';
import type { LocalQueue } from './claim/local-queue.js';
import { Lookahead } from './claim/lookahead.js';
import { ReplaceScreen } from './claim/replace-screen.js';
import type { Grant } from './lease/lease.js';
import { Renewer } from './lease/renewer.js';
import type { EngineOptions } from './options.js';
import type { Parts } from './parts.js';
import { Pacer } from './send/pacer.js';
import { Routing } from './send/routing.js';
import { SendLoop } from './send/send-loop.js';
import { Meter } from './settle/meter.js';
import { Settler } from './settle/settler.js';
import { CommitBuffer } from './sync/commit-buffer.js';
import { StoreLoop } from './sync/store-loop.js';
import { StoreSync } from './sync/store-sync.js';

type State =
  | { kind: 'sending' }
  /** It keeps its lease, but gives back its work and takes no more. */
  | { kind: 'suspended'; giveUpAtMs: number }
  /** It gives back its work, and then its lease. If the store is still failing at `giveUpAtMs`, it just ends. */
  | { kind: 'stopping'; giveUpAtMs: number }
  /** `crash` is set if it ended on a bug. */
  | { kind: 'ended'; closed: Promise<void>; crash?: Halt };

const closedError = () => new PushpaceError('closed', 'The sender is closed');

/**
 * One sender on a store. Every row takes the same way through it:
 *
 *     claim → record intent → gate → send → settle → commit
 *
 * Two loops drive this. `StoreLoop` runs the operations on the store, one at a time. `#pass`, here, runs the gate, and
 * never waits for anything. They meet in the local queues, which claims fill, and the commit buffer, which answers fill.
 *
 * An error that is not the store's is a bug, after which nothing in memory can be trusted. The engine then ends as if
 * its process had died: it writes nothing more, and its lease runs out. It tells its listener, and never throws.
 */
export class Engine {
  #state: State = { kind: 'sending' };
  #toldHalt: Halt | undefined;
  /** The callers of `suspend` and `stop` who are still waiting. */
  readonly #waiting: (() => void)[] = [];
  readonly #options: EngineOptions;
  readonly #parts: AllParts;
  readonly #storeSync: StoreSync;
  readonly #storeLoop: StoreLoop;
  readonly #nextPass: Alarm;

  constructor(options: EngineOptions) {
    const { scope, clock, settings, timing } = options;
    this.#options = options;
    this.#nextPass = new Alarm(clock, () => this.#guarded(() => this.#pass()));
    const commitBuffer = new CommitBuffer(clock, options.random);
    const parts: Parts = {
      commitBuffer,
      settler: new Settler(commitBuffer, options.project, () => scope.db.now()),
      meter: new Meter(clock),
      pacer: new Pacer(settings),
      routing: new Routing(options.connect, clock, {
        changed: () => this.#nextPass.by(0),
        answers: (answers) => this.#guarded(() => this.#takeAnswers(answers)),
      }),
    };
    const activeSet = new ActiveSet(options, commitBuffer);
    const sendLoop = new SendLoop(parts, this.#takesSingles);
    this.#parts = {
      ...parts,
      activeSet,
      sendLoop,
      claimedChunks: new ClaimedChunks(parts),
      replaceScreen: new ReplaceScreen(options, activeSet, commitBuffer, (work) =>
        this.#guarded(() => {
          work();
          this.#nextPass.by(0);
        }),
      ),
      lookahead: new Lookahead(parts, activeSet, timing),
      renewer: new Renewer(options, parts, sendLoop),
    };
    this.#storeSync = new StoreSync(options, this.#parts, this.#regulate);
    this.#storeLoop = new StoreLoop(options, this.#parts, this.#storeSync, {
      draining: () => this.#state.kind !== 'sending',
      suspended: () => this.#state.kind === 'suspended',
      readyToLeave: () => this.#state.kind === 'stopping' && !this.holdsWork,
      pass: () => this.#guarded(() => this.#pass()),
      left: () => this.#end(),
      storeFailed: (failure, transient) => this.#storeFailed(failure, transient),
      crashed: (error) => this.#crash(error),
    });
    this.wake();
  }

  /** The id of its lease. */
  get worker(): string {
    return this.#storeSync.worker;
  }

  get grant(): Grant | undefined {
    return this.#parts.renewer.grant;
  }

  /** What it has sent since it started. */
  get totals(): Readonly<Totals> {
    return this.#parts.meter.totals;
  }

  /** Why it can send nothing, if that needs a person. */
  get halt(): Halt | undefined {
    return (this.#state.kind === 'ended' && this.#state.crash) || this.#parts.routing.usual.halt;
  }

  /** Single sends that have been handed over and have not settled. */
  get pendingSingles(): number {
    return this.#storeSync.backlog + this.#storeLoop.unstoredSingles;
  }

  /** Whether anything would be lost, or left in doubt, if the process ended now. */
  get holdsWork(): boolean {
    if (this.#state.kind === 'ended') return false;
    const holdsChunks = this.#parts.activeSet.queues.some(({ chunks }) => chunks.size > 0);
    return holdsChunks || !this.#allRecorded || this.#storeLoop.unstoredSingles > 0;
  }

  /** Looks at the store now, as after a change made in this process. */
  wake(): void {
    this.#storeLoop.renewNow();
  }

  /** Resolves once they are in the store. */
  submit(singles: Single[]): Promise<Placement[]> {
    if (this.#state.kind === 'stopping' || this.#state.kind === 'ended') throw closedError();
    if (!this.#takesSingles) throw new PushpaceError('closed', 'This process works on one campaign only');
    this.resume();
    return this.#storeLoop.submit(singles);
  }

  /** Returns those that may go out all the same, or have already. */
  async withdraw(withdrawals: Withdrawal[]): Promise<Withdrawal[]> {
    const { scope } = this.#options;
    const { activeSet, claimedChunks } = this.#parts;
    const stopped = this.#guarded(() => activeSet.singles && claimedChunks.withdraw(activeSet.singles, withdrawals));
    this.#nextPass.by(0);
    const beingRecorded = withdrawals.filter((one) => this.#storeSync.isRecordingAsSent(one));
    const tooLate = new Set([...beingRecorded, ...(await scope.db.write((trx) => withdraw(trx, scope, withdrawals)))]);
    this.wake();
    // One that is not held here is safely in the store, unless another worker may have it.
    const alone = this.grant?.others.length === 0 && this.#state.kind !== 'ended';
    return withdrawals.filter((one) => !(stopped?.get(one) ?? (alone && !tooLate.has(one))));
  }

  /**
   * Makes it safe for the process to end: waits for the requests in flight, records them and gives everything else back,
   * its share of the rate included.
   * It then takes no work until `resume` or `submit`. Also resolves if it is resumed first, or if the store stays down.
   */
  suspend(): Promise<void> {
    if (this.#state.kind === 'ended') return Promise.resolve();
    if (this.#state.kind === 'sending') {
      this.#state = { kind: 'suspended', giveUpAtMs: this.#giveUpAtMs() };
      this.wake();
    }
    this.#nextPass.by(0);
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  resume(): void {
    if (this.#state.kind !== 'suspended') return;
    this.#state = { kind: 'sending' };
    this.#releaseWaiting();
    this.wake();
  }

  /** As `suspend`, but for good: it also gives up its lease and closes its connections. */
  async stop(): Promise<void> {
    if (this.#state.kind === 'sending' || this.#state.kind === 'suspended')
      this.#state = { kind: 'stopping', giveUpAtMs: this.#giveUpAtMs() };
    await this.suspend();
    if (this.#state.kind === 'ended') await this.#state.closed;
  }

  /** Until when a failing store is tried again, for the sake of answers that are in flight or unrecorded now. */
  #giveUpAtMs(): number {
    const { clock, settings, timing } = this.#options;
    return clock.monotonic() + settings.timeout + timing.leaseMs;
  }

  get #takesSingles(): boolean {
    const { only, scope } = this.#options;
    return only === undefined || only === scope.singles;
  }

  /** Every request has been answered, and every answer is in the store. */
  get #allRecorded(): boolean {
    const { sendLoop, commitBuffer } = this.#parts;
    return sendLoop.inFlight === 0 && commitBuffer.sinceMs === undefined && !this.#storeSync.hasUnconfirmedCommit;
  }

  /** Opens or closes a queue for this moment. */
  readonly #regulate = (queue: LocalQueue): void => {
    const { scope, clock } = this.#options;
    const { pacer, routing } = this.#parts;
    // FCM cannot be reached from here, and another worker can take the rows.
    const relieved = routing.usual.trouble !== undefined && this.grant?.relief;
    const closed = this.#state.kind !== 'sending' || !queue.campaign.running || this.halt || relieved;
    queue.regulate(closed ? undefined : pacer.limitsFor(queue, scope.db.now(), clock.monotonic()));
  };

  #takeAnswers(answers: Answers): void {
    const { clock, timing } = this.#options;
    const { sendLoop, meter, pacer, commitBuffer } = this.#parts;
    sendLoop.answers(answers);
    if (meter.quotaExceeded && pacer.gate.ratePerSecond > 0) {
      pacer.shut(clock.monotonic());
      this.wake();
    }
    const atOnce = sendLoop.shortOfStreams || sendLoop.inFlight === 0 || commitBuffer.maxWaitMs === 0;
    this.#nextPass.by(atOnce ? 0 : clock.monotonic() + timing.tickMs);
  }

  /** One pass of the gate, and then the alarms for whatever comes next. */
  #pass(): void {
    const { scope, clock, timing } = this.#options;
    const { activeSet, claimedChunks, commitBuffer, pacer, sendLoop, settler } = this.#parts;
    const monotonicMs = clock.monotonic();
    const { queues } = activeSet;
    for (const queue of queues) {
      this.#regulate(queue);
      if (!queue.open) claimedChunks.release(queue.chunks);
    }
    const loaded = queues.filter(({ size }) => size > 0);
    const unrecordedMs = monotonicMs - (this.#storeSync.unrecordedSinceMs ?? monotonicMs);
    const maySend = monotonicMs < pacer.notAfterMs && unrecordedMs < timing.maxUnrecordedMs;
    sendLoop.pass(maySend ? loaded : [], { nowMs: scope.db.now(), monotonicMs });

    for (const campaign of activeSet.campaigns) {
      if (!campaign.idle) continue;
      settler.closeGuard(campaign);
      // Someone may be waiting for the campaign's end.
      if (campaign.holdsChunks && commitBuffer.sinceMs !== undefined) commitBuffer.hurry();
    }
    this.#tellHalt();
    if (this.#parts.renewer.isDueEarly(monotonicMs)) this.wake();
    const holdsNothing = this.#storeLoop.settled && !this.holdsWork && this.grant?.share === 0;
    if (this.#state.kind === 'suspended' && holdsNothing) this.#releaseWaiting();

    // A shut gate only opens with a grant, which brings a pass of its own.
    if (loaded.length > 0 && pacer.gate.ratePerSecond > 0) {
      const limitWaitMs = Math.min(...loaded.map((queue) => queue.limitWaitMs));
      this.#nextPass.by(monotonicMs + Math.max(timing.tickMs, pacer.gate.waitMs(), limitWaitMs));
    }
    this.#storeLoop.schedule(monotonicMs);
  }

  #tellHalt(): void {
    const { halt } = this;
    if (halt === this.#toldHalt || (halt && !this.#allRecorded)) return;
    this.#toldHalt = halt;
    this.#options.listener.halted(halt);
    this.wake();
  }

  #storeFailed(failure: PushpaceError, transient: boolean): void {
    const { listener, clock } = this.#options;
    listener.storeFailed(failure, transient);
    const state = this.#state;
    if (state.kind !== 'suspended' && state.kind !== 'stopping') return;
    // What cannot be recorded is left to the lease, as after a crash.
    const givesUp = !transient || clock.monotonic() > state.giveUpAtMs;
    if (state.kind === 'stopping' && givesUp) this.#end();
    if (state.kind === 'suspended' && (givesUp || !this.holdsWork)) this.#releaseWaiting();
  }

  /** Runs work that a timer, a socket or the host has called for, so that a bug in it cannot reach them. */
  #guarded<T>(work: () => T): T | undefined {
    if (this.#state.kind === 'ended') return undefined;
    try {
      return work();
    } catch (error) {
      this.#crash(error);
      return undefined;
    }
  }

  #crash(error: unknown): void {
    if (this.#state.kind === 'ended') return;
    const detail = `This sender stopped on a bug in pushpace. Its work is safe in the store: ${messageOf(error)}`;
    const crash = { reason: crashReason, detail };
    this.#end(crash);
    // A halt carries no stack, and whoever reports the bug will need one.
    process.emitWarning(detail, { code: 'PUSHPACE_BUG', detail: error instanceof Error ? error.stack : undefined });
    this.#options.listener.halted(crash);
  }

  #end(crash?: Halt): void {
    if (this.#state.kind === 'ended') return;
    this.#state = { kind: 'ended', closed: this.#parts.routing.close(), crash };
    this.#nextPass.clear();
    this.#storeLoop.end(crash ? new PushpaceError('halted', crash.detail) : closedError());
    this.#releaseWaiting();
  }

  #releaseWaiting(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}
