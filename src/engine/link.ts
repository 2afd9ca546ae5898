import { Alarm, type Clock } from '../clock.js';
import { messageOf } from '../contract/errors.js';
import type { Answers, RequestBatch, Transport, Trouble } from '../fcm/transport.js';
import { defaultRetryWindowMs } from '../policy/retry.js';
import type { Halt, Way } from './options.js';

const probeEveryMs = 30_000;
/** FCM that has never answered is more likely a wrong address or proxy than an outage. */
const firstContactMs = 30_000;
/** So many 404s in a row that are about no target mean a wrong project or path. A campaign halts by itself sooner. */
const maxNotFound = 100;

export interface LinkListener {
  answers(answers: Answers): void;
  changed(): void;
}

/** One route to FCM, and whether it works. While halted it probes, and recovers by itself. */
export class Link {
  halt: Halt | undefined;
  trouble: Trouble | undefined;
  inFlight = 0;
  #way: Way | undefined;
  #transport: Transport | undefined;
  #answered = false;
  #notFound = 0;
  #closed = false;
  readonly #patience: Alarm;
  readonly #nextProbe: Alarm;
  readonly #connect: () => Promise<Way>;
  readonly #clock: Clock;
  readonly #listener: LinkListener;

  constructor(connect: () => Promise<Way>, clock: Clock, listener: LinkListener) {
    this.#connect = connect;
    this.#clock = clock;
    this.#listener = listener;
    this.#patience = new Alarm(clock, () => this.trouble && this.#stop(this.trouble));
    this.#nextProbe = new Alarm(clock, () => void this.#probe());
    void this.#probe();
  }

  get usable(): boolean {
    return !this.halt && !this.trouble;
  }

  free(): number {
    return this.halt ? 0 : (this.#transport?.free() ?? 0);
  }

  want(requests: number): void {
    // A transport with no demand stops dialling, and would never learn that its trouble is over.
    this.#transport?.want(this.halt ? 0 : Math.max(requests, this.trouble ? 1 : 0));
  }

  send(batch: RequestBatch): void {
    this.inFlight += batch.bodies.length;
    this.#transport?.send(batch);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#patience.clear();
    this.#nextProbe.clear();
    await this.#transport?.close();
  }

  #stop({ reason, detail = reason }: { reason: string; detail?: string }): void {
    if (this.halt || this.#closed) return;
    this.halt = { reason, detail };
    this.#nextProbe.by(this.#clock.monotonic() + probeEveryMs);
    this.want(0);
    this.#listener.changed();
  }

  /** Opens a new transport: at first, and then whenever a probe shows that the cause of a halt has gone. */
  async #probe(): Promise<void> {
    try {
      this.#way ??= await this.#connect();
      const verdict = this.halt && this.inFlight === 0 ? await this.#way.probe() : '';
      const faulty =
        typeof verdict !== 'string' && ['project', 'not-found', 'unreachable', 'unsent'].includes(verdict.kind);
      if (this.#closed) return;
      if (faulty || this.inFlight > 0) return this.#nextProbe.by(this.#clock.monotonic() + probeEveryMs);
      void this.#transport?.close();
      this.#transport = this.#open(this.#way);
      this.halt = this.trouble = undefined;
      this.#listener.changed();
    } catch (error) {
      this.halt = undefined;
      this.#stop({ reason: 'BAD_ROUTE', detail: messageOf(error) });
    }
  }

  #open(way: Way): Transport {
    return way.open({
      answers: (answers) => {
        this.inFlight -= answers.ids.length;
        for (const verdict of answers.verdicts) {
          if (typeof verdict === 'string' || verdict.status !== undefined) this.#answered = true;
          this.#notFound = typeof verdict !== 'string' && verdict.kind === 'not-found' ? this.#notFound + 1 : 0;
          if (typeof verdict === 'string') continue;
          if (this.#notFound > maxNotFound) verdict.kind = 'project';
          if (verdict.kind === 'project') this.#stop(verdict);
        }
        this.#listener.answers(answers);
      },
      ready: () => this.#listener.changed(),
      trouble: (trouble) => {
        this.trouble = trouble;
        if (!trouble) this.#patience.clear();
        else if (trouble.kind === 'project') this.#stop(trouble);
        else this.#patience.by(this.#clock.monotonic() + (this.#answered ? defaultRetryWindowMs : firstContactMs));
        this.#listener.changed();
      },
    });
  }
}
