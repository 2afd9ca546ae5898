// claim → record intent → gate → send → settle → commit. One store operation runs at a time; the gate runs between.
import { Alarm } from '../clock.js';
import { PushpaceError } from '../errors.js';
import { type Placement, type Single, type Withdrawal, withdraw } from '../store/singles.js';
import { LeaseLost } from '../store/workers.js';
import { Clerk } from './clerk.js';
import { Dispatcher, type Parts } from './dispatch.js';
import type { Flow } from './flow.js';
import { Holdings } from './holdings.js';
import { Journal } from './journal.js';
import type { Grant } from './lease.js';
import { Meter } from './meter.js';
import type { EngineOptions, Halt } from './options.js';
import { Pacer } from './pacer.js';
import { Routing } from './routing.js';
import { Settler } from './settle.js';

const storeRetryMs = 250;

export class Engine {
  readonly #parts: Parts;
  readonly #holdings: Holdings;
  readonly #dispatcher: Dispatcher;
  readonly #clerk: Clerk;
  readonly #nextPass: Alarm;
  readonly #nextStep: Alarm;
  /** After a store error, no step is tried before this monotonic time. */
  #retryAtMs = 0;
  #stepping = false;
  #toldHalt: Halt | undefined;
  #stop: { done: Promise<void>; finish(): void; giveUpAtMs: number } | undefined;

  constructor(private readonly options: EngineOptions) {
    const { scope, clock, settings, timing } = options;
    const journal = new Journal(clock, options.random);
    const meter = new Meter(clock);
    const pacer = new Pacer(settings);
    const routing = new Routing(options.connect, clock, {
      changed: () => this.#nextPass.by(0),
      answers: (answers) => {
        this.#dispatcher.answers(answers);
        if (meter.window.refusal && pacer.gate.ratePerSecond > 0) {
          pacer.shut(clock.monotonic());
          this.wake();
        }
        if (this.#dispatcher.shortOfStreams || this.#dispatcher.inFlight.size === 0) this.#nextPass.by(0);
        else this.#nextPass.by(clock.monotonic() + (journal.hurried ? 0 : timing.tickMs));
      },
    });
    this.#parts = {
      journal,
      meter,
      pacer,
      routing,
      settler: new Settler(journal, options.project, () => scope.db.now()),
    };
    this.#holdings = new Holdings(this.#parts, timing);
    this.#dispatcher = new Dispatcher(this.#parts, options.only === undefined);
    this.#nextPass = new Alarm(clock, () => this.#pass());
    this.#nextStep = new Alarm(clock, () => {
      const step = this.#step();
      clock.standStill?.(step);
    });
    this.#clerk = new Clerk(options, this.#parts, this.#holdings, this.#dispatcher, this.#regulate);
    this.wake();
  }

  /** The id of its lease. */
  get worker(): string {
    return this.#clerk.worker;
  }

  get grant(): Grant | undefined {
    return this.#clerk.grant;
  }

  get halt(): Halt | undefined {
    return this.#parts.routing.usual.halt;
  }

  /** Single sends that have been handed over and have not settled. */
  get pendingSingles(): number {
    return this.#clerk.backlog + this.#clerk.submissions.size;
  }

  /** Looks at the store now, as after a change made in this process. */
  wake(): void {
    this.#clerk.at.renewal = 0;
    this.#nextStep.by(0);
  }

  /** Resolves once they are in the store. */
  submit(singles: Single[]): Promise<Placement[]> {
    if (this.#stop) throw new PushpaceError('closed', 'The sender is closed');
    const stored = this.#clerk.submissions.add(singles);
    this.#nextStep.by(this.#clerk.at.submitted + this.options.timing.groupMs);
    return stored;
  }

  /** Returns those that may go out all the same, or have already. */
  async withdraw(withdrawals: Withdrawal[]): Promise<Withdrawal[]> {
    const { scope } = this.options;
    const singles = this.#holdings.jobs.get(scope.singles);
    const stopped = singles && this.#holdings.withdraw(singles, withdrawals);
    this.#nextPass.by(0);
    const settled = new Set(await scope.db.write((trx) => withdraw(trx, scope, withdrawals)));
    this.wake();
    // One that is not held here is safely in the store, unless another worker may have it.
    const alone = this.grant?.others.length === 0;
    return withdrawals.filter((one) => !(stopped?.get(one) ?? (alone && !settled.has(one))));
  }

  /** Sends no more, waits for the requests in flight, records them and gives everything else back. */
  stop(): Promise<void> {
    if (!this.#stop) {
      let finish = () => {};
      const drained = new Promise<void>((resolve) => {
        finish = resolve;
      });
      const { clock, settings, timing } = this.options;
      this.#stop = {
        finish,
        giveUpAtMs: clock.monotonic() + settings.timeout + timing.leaseMs,
        done: drained.then(() => this.#parts.routing.close()),
      };
      this.#nextPass.by(0);
      this.#nextStep.by(0);
    }
    return this.#stop.done;
  }

  #regulate = (flow: Flow): void => {
    const { scope, clock } = this.options;
    this.#parts.pacer.regulate(flow, scope.db.now(), clock.monotonic());
    const relieved = this.#parts.routing.usual.trouble !== undefined && this.grant?.relief;
    if (this.#stop || this.halt || relieved) flow.open = false;
  };

  /** One pass of the gate, and then the alarms for whatever comes next. */
  #pass(): void {
    const { scope, clock, timing, listener } = this.options;
    const { journal, pacer, settler } = this.#parts;
    const monotonicMs = clock.monotonic();
    const { flows, jobs } = this.#holdings;
    for (const flow of flows) {
      this.#regulate(flow);
      if (!flow.open) this.#holdings.release(flow.chunks);
    }
    const unrecordedMs = monotonicMs - (this.#clerk.unconfirmed?.sinceMs ?? journal.sinceMs ?? monotonicMs);
    const busy = flows.filter(({ size }) => size > 0);
    const allowed = monotonicMs < pacer.notAfterMs && unrecordedMs < timing.mostUnrecordedMs;
    this.#dispatcher.pass(allowed ? busy : [], scope.db.now(), monotonicMs);

    for (const job of jobs.values()) {
      if (!job.dry) continue;
      settler.closeGuard(job);
      if (job.holdsChunks && journal.sinceMs !== undefined) journal.hurried = true;
    }
    if (this.halt !== this.#toldHalt && (!this.halt || this.#drained)) {
      this.#toldHalt = this.halt;
      listener.halted(this.halt);
      this.wake();
    }
    // A shut gate only opens with a grant, which brings a pass of its own.
    if (busy.length > 0 && pacer.gate.ratePerSecond > 0) {
      const capWaitMs = Math.min(...busy.map(({ caps }) => Math.max(0, ...caps.map((cap) => cap.waitMs()))));
      this.#nextPass.by(monotonicMs + Math.max(timing.tickMs, pacer.gate.waitMs(), capWaitMs));
    }
    if (!this.#stepping)
      this.#nextStep.by(Math.max(this.#retryAtMs, Math.min(...Object.values(this.#due(monotonicMs).at))));
  }

  get #drained(): boolean {
    return (
      this.#dispatcher.inFlight.size === 0 && this.#parts.journal.sinceMs === undefined && !this.#clerk.unconfirmed
    );
  }

  /** When each store operation is next due. */
  #due(monotonicMs: number) {
    const { groupMs, flushMs } = this.options.timing;
    const { journal } = this.#parts;
    const never = Number.POSITIVE_INFINITY;
    const { wants, intent } = this.#holdings.needs(monotonicMs);
    const stopping = this.#stop !== undefined;
    const at = {
      renew: this.#clerk.at.renewal,
      submit: this.#clerk.submissions.any ? this.#clerk.at.submitted + groupMs : never,
      claim: wants.length > 0 && !stopping ? 0 : never,
      commit: this.#clerk.unconfirmed
        ? 0
        : intent || journal.hurried
          ? this.#clerk.at.committed + groupMs
          : (journal.sinceMs ?? never) + flushMs,
      leave:
        stopping && this.#drained && !this.#clerk.submissions.any && this.#holdings.chunks.length === 0 ? 0 : never,
    };
    return { at, wants };
  }

  async #step(): Promise<void> {
    if (this.#stepping) return;
    this.#stepping = true;
    const { scope, clock, listener } = this.options;
    const isDue = (step: 'renew' | 'submit' | 'claim' | 'commit' | 'leave') => {
      // Timers count whole milliseconds, and may ring within one of the time asked.
      const monotonicMs = clock.monotonic();
      return this.#due(monotonicMs).at[step] <= monotonicMs + 1;
    };
    try {
      if (this.#clerk.unconfirmed) await this.#clerk.commit();
      if (isDue('leave')) return await this.#clerk.leave().then(() => this.#end());
      if (isDue('renew')) await this.#clerk.renew();
      if (isDue('submit')) await this.#clerk.submit().then(() => this.#pass());
      if (isDue('claim')) await this.#clerk.claim(this.#due(clock.monotonic()).wants);
      if (isDue('commit')) await this.#clerk.commit();
    } catch (error) {
      if (error instanceof LeaseLost) this.#clerk.rejoin();
      else {
        const failure = scope.db.failure(error);
        const passing = scope.db.dialect.passing(failure.cause);
        this.#clerk.failed = true;
        this.#clerk.at.renewal = 0;
        this.#retryAtMs = clock.monotonic() + storeRetryMs;
        this.#clerk.submissions.rejectAll(failure);
        listener.storeFailed(failure, passing);
        // What cannot be recorded is left to the lease, as after a crash.
        if (this.#stop && (!passing || clock.monotonic() > this.#stop.giveUpAtMs)) return this.#end();
      }
    }
    this.#stepping = false;
    this.#pass();
  }

  /** `#stepping` stays set, so no step follows. */
  #end(): void {
    this.#nextPass.clear();
    this.#nextStep.clear();
    this.#stop?.finish();
  }
}
