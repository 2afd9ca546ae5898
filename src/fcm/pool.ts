import type { OutgoingHttpHeaders } from 'node:http2';
import { messageOf } from '../contract/errors.js';
import { Alarm, type Clock, systemClock } from '../runtime/clock.js';
import { safeLine } from './answer.js';
import { backoffMs } from './backoff.js';
import { Connection, type ConnectionOptions, type ConnectionOwner, maxStreamsPerConnection } from './connection.js';
import { dialer } from './dial.js';
import { checkTimeoutMs, maxTrustedSilenceMs } from './liveness.js';
import type { Upstream } from './network.js';
import { PoolRequest, prepareHeaders } from './request.js';
import type { Answers, Refusal, RequestBatch, Trouble, Verdict } from './transport.js';

/** Room for the transport's 30,000 streams and their headroom, at 100 on each. */
const maxConnections = 400;
const maxDialsAtOnce = 16;
const sweepMs = 50;
/** A request waits only briefly for a free stream, because a queue here would undo the pacing. */
const streamWaitMs = 50;
/** Time for a check to fail, and for a new connection to be made. */
const checkWaitMs = 2 * checkTimeoutMs;
const bearerWaitMs = 5000;
/** Connections that open and then fail are reported as trouble only after this many rounds in a row. */
const maxQuietFailures = 5;
const notWritten: Refusal = { kind: 'unsent', reason: 'NOT_WRITTEN', detail: 'It could not be written in time' };

export interface Bearer {
  /** Rises with each renewal. */
  serial: number;
  headers: Record<string, string>;
}

export type PoolCommand =
  | ({ type: 'send' } & RequestBatch)
  /** Keep this many streams. Lost connections are replaced only while there is work. */
  | { type: 'size'; streams: number; hasWork: boolean }
  | ({ type: 'bearer' } & Bearer)
  | { type: 'close' };

export interface PoolReport extends Answers {
  /** Streams in use or free. */
  capacity: number;
  trouble: Trouble | undefined;
  /** The serial of the latest bearer that FCM has answered with 401, or 0. */
  invalidSerial: number;
}

export interface PoolOptions {
  clock?: Clock;
  /** Report at once on having this many answers, without waiting for the end of the event loop's turn. */
  answersPerReport?: number;
}

/**
 * The connections of one thread. It takes commands and makes reports, both of which can cross to another thread.
 *
 * It dials and retires connections to keep the number of streams that it was told, and writes each request to the first
 * with room. A request that finds none waits a bounded time and then comes back `unsent`. One that is answered 401 goes
 * once more with the next bearer. A single timer sweeps every connection for its deadlines.
 */
export class Pool implements ConnectionOwner {
  #connections: Connection[] = [];
  #waiting: PoolRequest[] = [];
  #answers: Answers = { ids: [], verdicts: [], latenciesMs: [] };
  #headers: OutgoingHttpHeaders;
  readonly #fixedHeaders: Record<string, string>;
  #bearerSerial = 0;
  #invalidSerial = 0;
  #wantedStreams = 0;
  #hasWork = false;
  #streamsPerConnection = maxStreamsPerConnection;
  #failures = 0;
  #nextDialAtMs = 0;
  #trouble: Trouble | undefined;
  /** When this thread was last seen to be running, on both clocks. */
  #awakeAt = { monotonicMs: 0, wallMs: 0 };
  #deadlinesFromMs = 0;
  #nextTurn: NodeJS.Immediate | undefined;
  #isClosed = false;
  readonly #nextSweep: Alarm;
  readonly #connectionOptions: ConnectionOptions;
  readonly #proxy: string | undefined;
  readonly #clock: Clock;
  readonly #onReport: (report: PoolReport) => void;
  readonly #answersPerReport: number;

  constructor(upstream: Upstream, onReport: (report: PoolReport) => void, options: PoolOptions = {}) {
    const { clock = systemClock, answersPerReport = Number.POSITIVE_INFINITY } = options;
    const url = new URL(upstream.url);
    this.#clock = clock;
    this.#onReport = onReport;
    this.#answersPerReport = answersPerReport;
    this.#proxy = upstream.proxy;
    this.#connectionOptions = { origin: url.origin, dial: dialer(upstream), timeoutMs: upstream.timeoutMs, clock };
    this.#nextSweep = new Alarm(clock, () => this.#sweep());
    this.#fixedHeaders = {
      ':method': 'POST',
      ':scheme': url.protocol.slice(0, -1),
      ':authority': url.host,
      ':path': url.pathname,
      'content-type': 'application/json',
    };
    this.#headers = prepareHeaders(this.#fixedHeaders);
  }

  run(command: PoolCommand): void {
    if (command.type === 'close') {
      this.#close();
      return;
    }
    const nowMs = this.#clock.monotonic();
    this.#noticeSuspension(nowMs);
    this.#nextSweep.by(nowMs + sweepMs);
    if (command.type === 'send') {
      const { firstId, bodies, notAfter } = command;
      const left = this.#write(bodies.map((body, index) => new PoolRequest(firstId + index, body, notAfter)));
      const isChecking = this.#checkConnectionsFor(this.#waiting.length + left.length, nowMs);
      for (const request of left) {
        request.waitNoLaterThan(nowMs + (isChecking ? checkWaitMs : streamWaitMs));
        this.#waiting.push(request);
      }
    } else if (command.type === 'size') {
      this.#wantedStreams = command.streams;
      this.#hasWork = command.hasWork;
      this.#resize(nowMs);
    } else {
      this.#headers = prepareHeaders({ ...this.#fixedHeaders, ...command.headers });
      this.#bearerSerial = command.serial;
      this.#reportSoon();
    }
  }

  settled(request: PoolRequest, verdict: Verdict, nowMs: number): void {
    if (typeof verdict === 'string' || verdict.status !== undefined) this.#failures = 0;
    if (typeof verdict !== 'string' && isAboutBearer(verdict) && request.bearerSerial > 0 && !request.isResend) {
      this.#invalidSerial = Math.max(this.#invalidSerial, request.bearerSerial);
      const notAfterMs = Math.min(request.notAfterMs, nowMs + bearerWaitMs);
      this.#waiting.push(new PoolRequest(request.id, request.body, notAfterMs, true));
      this.#reportSoon();
    } else {
      this.#answer(request.id, verdict, nowMs - request.writtenAtMs);
    }
  }

  resized(): void {
    this.#reportSoon();
  }

  failed(error: unknown, wasReady: boolean): void {
    const nowMs = this.#clock.monotonic();
    // Connections that fail together count once.
    if (nowMs >= this.#nextDialAtMs) {
      this.#failures++;
      this.#nextDialAtMs = nowMs + backoffMs(this.#failures, wasReady ? 10 : 100, 5000);
    }
    if (wasReady && this.#failures <= maxQuietFailures) return;
    const { code } = error as NodeJS.ErrnoException;
    const via = this.#proxy ? ` through the proxy ${new URL(this.#proxy).origin}` : '';
    this.#trouble = {
      kind: 'unreachable',
      reason: typeof code === 'string' ? code : 'CONNECT_FAILED',
      detail: safeLine(`Cannot reach ${this.#connectionOptions.origin}${via}: ${messageOf(error)}`),
    };
  }

  /** Whatever forgot one idle connection has probably forgotten the others, and checking each in turn would be slow. */
  failedCheck(): void {
    for (const connection of this.#connections) if (connection.needsCheck) connection.retire();
  }

  /**
   * Fills one connection before the next, so that many requests share a TLS record and spare connections fall idle.
   * Returns the requests that must wait.
   */
  #write(requests: PoolRequest[]): PoolRequest[] {
    const hasBearer = this.#bearerSerial === 0 || this.#bearerSerial > this.#invalidSerial;
    const connections = hasBearer ? this.#connections : [];
    const left: PoolRequest[] = [];
    let index = 0;
    for (const request of requests) {
      const nowMs = this.#clock.monotonic();
      if (nowMs >= request.notAfterMs) {
        this.#answer(request.id, notWritten, 0);
        continue;
      }
      while (connections[index]?.write(request, this.#headers, this.#bearerSerial, nowMs) === false) index++;
      if (index >= connections.length) left.push(request);
    }
    return left;
  }

  /** Checks only as many distrusted connections as these requests need, since pings are rationed. Says if there were any. */
  #checkConnectionsFor(requests: number, nowMs: number): boolean {
    if (requests === 0) return false;
    const distrusted = this.#connections.filter(({ needsCheck }) => needsCheck);
    for (const connection of distrusted.slice(0, Math.ceil(requests / this.#streamsPerConnection)))
      connection.check(nowMs);
    return distrusted.length > 0;
  }

  /** A frozen container's monotonic clock may stand still, so the wall clock is watched too. */
  #noticeSuspension(monotonicMs: number): void {
    const wallMs = this.#clock.now();
    const gapMs = Math.max(monotonicMs - this.#awakeAt.monotonicMs, wallMs - this.#awakeAt.wallMs);
    this.#awakeAt = { monotonicMs, wallMs };
    if (gapMs < maxTrustedSilenceMs || this.#connections.length === 0) return;
    for (const connection of this.#connections) connection.distrust();
    // Timers run before sockets are read, and an answer that came meanwhile must not be called a timeout.
    this.#deadlinesFromMs = monotonicMs + checkTimeoutMs / 2;
  }

  #answer(id: number, verdict: Verdict, latencyMs: number): void {
    const { ids, verdicts, latenciesMs } = this.#answers;
    ids.push(id);
    verdicts.push(verdict);
    latenciesMs.push(latencyMs);
    if (ids.length >= this.#answersPerReport) this.#report();
    else this.#reportSoon();
  }

  #reportSoon(): void {
    if (this.#nextTurn || this.#isClosed) return;
    this.#nextTurn = setImmediate(() => {
      const nowMs = this.#clock.monotonic();
      this.#resize(nowMs);
      this.#waiting = this.#write(this.#waiting);
      this.#checkConnectionsFor(this.#waiting.length, nowMs);
      this.#nextTurn = undefined;
      this.#report();
    });
  }

  #report(): void {
    let capacity = 0;
    for (const connection of this.#connections) capacity += connection.capacity;
    const answers = this.#answers;
    this.#answers = { ids: [], verdicts: [], latenciesMs: [] };
    this.#onReport({ ...answers, capacity, trouble: this.#trouble, invalidSerial: this.#invalidSerial });
  }

  #resize(nowMs: number): void {
    this.#connections = this.#connections.filter(({ state }) => state !== 'closed');
    const ready = this.#connections.filter(({ state }) => state === 'ready');
    const dialing = this.#connections.filter(({ state }) => state === 'connecting').length;
    if (ready.length > 0 || this.#wantedStreams === 0) this.#trouble = undefined;
    this.#streamsPerConnection = ready.at(-1)?.streamLimit ?? this.#streamsPerConnection;
    const needed = Math.min(Math.ceil(this.#wantedStreams / this.#streamsPerConnection), maxConnections);
    for (const spare of ready.slice(needed)) spare.retire();

    if (nowMs < this.#nextDialAtMs || !(this.#hasWork || this.#trouble)) return;
    const dialsAtOnce = this.#failures > 0 && ready.length === 0 ? 1 : maxDialsAtOnce;
    for (let count = dialing; count < Math.min(needed - ready.length, dialsAtOnce); count++) {
      this.#connections.push(new Connection(this.#connectionOptions, this));
    }
  }

  #sweep(): void {
    const nowMs = this.#clock.monotonic();
    this.#noticeSuspension(nowMs);
    if (nowMs >= this.#deadlinesFromMs) for (const connection of this.#connections) connection.sweep(nowMs);
    const troubleBefore = this.#trouble;
    this.#resize(nowMs);
    if (this.#waiting.length > 0 || troubleBefore !== this.#trouble) this.#reportSoon();
    const isIdle = this.#connections.length === 0 && this.#wantedStreams === 0 && this.#waiting.length === 0;
    if (!isIdle) this.#nextSweep.by(nowMs + sweepMs);
  }

  #close(): void {
    this.#isClosed = true;
    this.#nextSweep.clear();
    clearImmediate(this.#nextTurn);
    for (const connection of this.#connections.splice(0)) connection.close();
  }
}

function isAboutBearer({ kind, status }: Refusal): boolean {
  return status === 401 && kind === 'project';
}
