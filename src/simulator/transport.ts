import type { FcmModel, ModelAnswer } from '../emulator/model.js';
import { readAnswer } from '../fcm/answer.js';
import { maxStreams } from '../fcm/sizing.js';
import type { Answers, RequestBatch, Transport, TransportListener, Trouble, Verdict } from '../fcm/transport.js';
import type { Clock } from '../runtime/clock.js';

export const project = 'demo-project';
const streamsPerConnection = 100;
const connectMs = 50;
/** Answers come back in batches, as they do from the real threads. */
const answerGrainMs = 5;

/** A request as FCM saw it. `atMs` is the true wall time, and `sender` is the clock of the process that sent it. */
export type Watcher = (body: string, answer: ModelAnswer, atMs: number, sender: Clock) => void;

/** One FCM, as any number of transports reach it. */
export class VirtualFcm {
  readonly watchers: Watcher[] = [];
  readonly transports = new Set<VirtualTransport>();
  /** While set, no connection can be made or used. */
  trouble: Trouble | undefined;

  readonly #clock: Clock;

  constructor(
    readonly model: FcmModel,
    clock: Clock,
  ) {
    this.#clock = clock;
  }

  setTrouble(trouble: Trouble | undefined): void {
    this.trouble = trouble;
    for (const transport of this.transports) transport.reportTrouble();
  }

  /** What a client that waits `timeoutMs` makes of one request, and when. */
  exchange(body: string, sender: Clock, timeoutMs: number): { verdict: Verdict; latencyMs: number } {
    const nowMs = this.#clock.now();
    const answer = this.model.handle({ project, body }, nowMs);
    for (const watcher of this.watchers) watcher(body, answer, nowMs, sender);
    const { kind, status, headers, latencyMs } = answer;
    if (kind === 'hang' || kind === 'headers-only' || latencyMs > timeoutMs)
      return { verdict: { kind: 'unclear', reason: 'TIMEOUT' }, latencyMs: timeoutMs };
    if (kind === 'answer')
      return { verdict: readAnswer(status, answer.body, headers['retry-after'], nowMs + latencyMs), latencyMs };
    const unsent = kind === 'refuse-stream';
    return { verdict: { kind: unsent ? 'unsent' : 'unclear', reason: unsent ? 'REFUSED_STREAM' : 'CUT' }, latencyMs };
  }
}

/** A pool of connections that opens more, after a delay, when its streams run short. */
export class VirtualTransport implements Transport {
  #streams = 0;
  #inFlight = 0;
  #connecting = false;
  #closed = false;
  readonly #due = new Map<number, Answers>();
  readonly #fcm: VirtualFcm;
  readonly #clock: Clock;
  readonly #timeoutMs: number;

  constructor(
    fcm: VirtualFcm,
    clock: Clock,
    timeoutMs: number,
    readonly listener: TransportListener,
  ) {
    this.#fcm = fcm;
    this.#clock = clock;
    this.#timeoutMs = timeoutMs;
    fcm.transports.add(this);
    if (fcm.trouble) this.reportTrouble(connectMs);
  }

  /** Goes through the process's own clock, since a frozen process hears nothing. */
  reportTrouble(afterMs = 0): void {
    this.#clock.after(afterMs, () => {
      if (!this.#closed) this.listener.trouble(this.#fcm.trouble);
    });
  }

  free(): number {
    return this.#fcm.trouble ? 0 : this.#streams - this.#inFlight;
  }

  want(requests: number): void {
    const connections = Math.ceil(((this.#inFlight + requests) * 1.25) / streamsPerConnection);
    const streams = Math.min(maxStreams, connections * streamsPerConnection);
    if (requests === 0 || this.#connecting || streams <= this.#streams) return;
    this.#connecting = true;
    this.#clock.after(connectMs, () => {
      this.#streams = streams;
      this.#connecting = false;
      if (!this.#closed) this.listener.ready();
    });
  }

  send({ firstId, bodies }: RequestBatch): void {
    const monotonicMs = this.#clock.monotonic();
    this.#inFlight += bodies.length;
    bodies.forEach((body, index) => {
      const { verdict, latencyMs } = this.#fcm.exchange(body, this.#clock, this.#timeoutMs);
      const atMs = Math.ceil((monotonicMs + Math.max(1, latencyMs)) / answerGrainMs) * answerGrainMs;
      const answers = this.#due.get(atMs) ?? this.#answersAt(atMs);
      answers.ids.push(firstId + index);
      answers.verdicts.push(verdict);
      answers.latenciesMs.push(latencyMs);
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#fcm.transports.delete(this);
  }

  #answersAt(atMs: number): Answers {
    const answers: Answers = { ids: [], verdicts: [], latenciesMs: [] };
    this.#due.set(atMs, answers);
    this.#clock.after(atMs - this.#clock.monotonic(), () => {
      this.#due.delete(atMs);
      this.#inFlight -= answers.ids.length;
      if (!this.#closed) this.listener.answers(answers);
    });
    return answers;
  }
}
