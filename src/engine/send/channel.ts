import { messageOf } from '../../contract/errors.js';
import type { Halt } from '../../contract/states.js';
import type { Answers, Refusal, RequestBatch, Transport, Trouble, Verdict } from '../../fcm/transport.js';
import { defaultRetryWindowMs } from '../../policy/retry.js';
import { Alarm, type Clock } from '../../runtime/clock.js';
import type { Connector } from '../options.js';
import { ProjectSuspects } from '../settle/project-suspects.js';

const probeEveryMs = 30_000;
/** Suspects wait this long for another answer to clear them, before a probe is sent to decide. */
const suspectWaitMs = 1000;
/** FCM that has never answered is more likely a wrong address or proxy than an outage. */
const firstContactMs = 30_000;
/** A probe that meets any of these has not shown that a halt is over. */
const haltingKinds = new Set<string>(['project', 'not-found', 'unreachable', 'unsent']);

export interface ChannelListener {
  answers(answers: Answers): void;
  changed(): void;
}

/**
 * The transport for one route to FCM, and whether that route works.
 *
 * A channel halts when nothing can be sent until a person acts: the credentials are refused, the project may not send, or
 * FCM has been out of reach for too long. While halted it probes every 30 s, and it recovers by itself.
 *
 * An answer that blames the project may still be about one row, so it halts nothing by itself. It is kept back (see
 * `ProjectSuspects`) until a later answer or a probe shows whose fault it was.
 */
export class Channel {
  #halt: Halt | undefined;
  #trouble: Trouble | undefined;
  #inFlight = 0;
  #nextId = 0;
  #connector: Connector | undefined;
  #transport: Transport | undefined;
  #hasAnswered = false;
  #isJudging = false;
  #isClosed = false;
  readonly #suspects = new ProjectSuspects();
  readonly #patience: Alarm;
  readonly #nextJudgement: Alarm;
  readonly #nextRecovery: Alarm;
  readonly #connect: () => Promise<Connector>;
  readonly #clock: Clock;
  readonly #listener: ChannelListener;

  constructor(connect: () => Promise<Connector>, clock: Clock, listener: ChannelListener) {
    this.#connect = connect;
    this.#clock = clock;
    this.#listener = listener;
    this.#patience = new Alarm(clock, () => this.#trouble && this.#stop(this.#trouble));
    this.#nextJudgement = new Alarm(clock, () => void this.#judgeSuspects());
    this.#nextRecovery = new Alarm(clock, () => void this.#open());
    void this.#open();
  }

  get halt(): Halt | undefined {
    return this.#halt;
  }

  /** Why nothing can be written for now. */
  get trouble(): Trouble | undefined {
    return this.#trouble;
  }

  /** Requests whose verdicts have not been passed on. */
  get inFlight(): number {
    return this.#inFlight;
  }

  get usable(): boolean {
    return !this.#halt && !this.#trouble;
  }

  free(): number {
    if (!this.#transport || this.#halt || this.#suspects.areMany) return 0;
    return this.#transport.free();
  }

  want(requests: number): void {
    // A transport with no demand stops dialling, and would never learn that its trouble is over.
    this.#transport?.want(this.#halt ? 0 : Math.max(requests, this.#trouble ? 1 : 0));
  }

  send(batch: RequestBatch): void {
    this.#inFlight += batch.bodies.length;
    this.#nextId = batch.firstId + batch.bodies.length;
    this.#transport?.send(batch);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const alarm of [this.#patience, this.#nextJudgement, this.#nextRecovery]) alarm.clear();
    await this.#transport?.close();
  }

  #stop({ reason, detail = reason }: Pick<Refusal, 'reason' | 'detail'>): void {
    if (this.#halt || this.#isClosed) return;
    this.#halt = { reason, detail };
    this.#nextRecovery.by(this.#clock.monotonic() + probeEveryMs);
    this.want(0);
    this.#passOn(this.#suspects.blameProject());
    this.#listener.changed();
  }

  /** Opens a new transport: at first, and then whenever a probe shows that the cause of a halt has gone. */
  async #open(): Promise<void> {
    try {
      if (!this.#connector) this.#connector = await this.#connect();
      const mayOpen = this.#inFlight === 0 && (!this.#halt || endsHalt(await this.#connector.probe()));
      if (this.#isClosed) return;
      if (!mayOpen) return this.#nextRecovery.by(this.#clock.monotonic() + probeEveryMs);
      void this.#transport?.close();
      this.#transport = this.#connector.open({
        answers: (answers) => this.#takeAnswers(answers),
        ready: () => this.#listener.changed(),
        trouble: (trouble) => this.#takeTrouble(trouble),
      });
      this.#halt = undefined;
      this.#trouble = undefined;
      this.#listener.changed();
    } catch (error) {
      // The new cause replaces any earlier one.
      this.#halt = undefined;
      this.#stop({ reason: 'BAD_ROUTE', detail: messageOf(error) });
    }
  }

  #takeAnswers(answers: Answers): void {
    if (!this.#hasAnswered)
      this.#hasAnswered = answers.verdicts.some(
        (verdict) => typeof verdict === 'string' || verdict.status !== undefined,
      );
    this.#passOn(this.#suspects.screen(answers, this.#nextId));
    if (this.#halt) this.#passOn(this.#suspects.blameProject());
    this.#scheduleJudgement();
  }

  #takeTrouble(trouble: Trouble | undefined): void {
    this.#trouble = trouble;
    if (!trouble) this.#patience.clear();
    else if (trouble.kind === 'project') this.#stop(trouble);
    else this.#patience.by(this.#clock.monotonic() + (this.#hasAnswered ? defaultRetryWindowMs : firstContactMs));
    this.#listener.changed();
  }

  #scheduleJudgement(): void {
    if (this.#suspects.count === 0) return;
    const mayClearThemselves = !this.#suspects.areMany && this.#inFlight > this.#suspects.count;
    this.#nextJudgement.by(this.#clock.monotonic() + (mayClearThemselves ? suspectWaitMs : 0));
  }

  /** If a probe is accepted, the refusals that came before it were their rows' own. Otherwise the channel halts. */
  async #judgeSuspects(): Promise<void> {
    const accusation = this.#suspects.latest;
    if (!accusation || !this.#connector || this.#isJudging) return;
    this.#isJudging = true;
    const keptBefore = this.#suspects.everKept;
    const verdict = await this.#connector.probe().catch(() => accusation);
    this.#isJudging = false;
    if (this.#isClosed) return;
    if (typeof verdict === 'string') this.#passOn(this.#suspects.blameRows(keptBefore));
    else if (this.#suspects.count > 0) this.#stop(accusation);
    this.#scheduleJudgement();
    this.#listener.changed();
  }

  #passOn(answers: Answers): void {
    if (answers.ids.length === 0) return;
    this.#inFlight -= answers.ids.length;
    this.#listener.answers(answers);
  }
}

const endsHalt = (probed: Verdict | Trouble) => typeof probed === 'string' || !haltingKinds.has(probed.kind);
