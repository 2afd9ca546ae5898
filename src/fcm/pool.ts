import type { OutgoingHttpHeaders } from 'node:http2';
import { systemClock } from '../clock.js';
import { messageOf } from '../contract/errors.js';
import { safeLine } from './answer.js';
import { backoffMs } from './backoff.js';
import { Call, Connection, type ConnectionOwner, maxStreamsPerConnection } from './connection.js';
import { type Dial, dialer } from './dial.js';
import type { Route } from './route.js';
import type { Answers, Refusal, RequestBatch, Trouble, Verdict } from './transport.js';

const maxConnections = 400;
const maxDialsAtOnce = 16;
const sweepMs = 50;
/** How long a request may wait here: briefly for a stream, or the wait would undo the pacing, and longer for a token. */
const streamWaitMs = 50;
const bearerWaitMs = 5000;
const notWritten: Refusal = { kind: 'unsent', reason: 'NOT_WRITTEN', detail: 'It could not be written in time' };

export interface Bearer {
  /** Rises with each renewal. */
  serial: number;
  headers: Record<string, string>;
}

export type Order =
  | ({ type: 'send' } & RequestBatch)
  /** Keep this many streams. Lost connections are replaced only while there is work. */
  | { type: 'size'; streams: number; hasWork: boolean }
  | ({ type: 'bearer' } & Bearer)
  | { type: 'close' };

export interface Report extends Answers {
  /** Streams in use or free. */
  capacity: number;
  trouble: Trouble | undefined;
  /** The serial of the latest bearer that FCM has refused, or 0. */
  refusedSerial: number;
}

/** The connections of one thread. It takes orders and makes reports, both of which can cross to another thread. */
export class Pool implements ConnectionOwner {
  readonly #url: URL;
  readonly #dial: Dial;
  #connections: Connection[] = [];
  #waiting: Call[] = [];
  #answers: Answers = { ids: [], verdicts: [], latenciesMs: [] };
  #headers: OutgoingHttpHeaders;
  #bearerSerial = 0;
  #refusedSerial = 0;
  #wantedStreams = 0;
  #hasWork = false;
  #streamsPerConnection = maxStreamsPerConnection;
  #failures = 0;
  #nextDialAt = 0;
  #trouble: Trouble | undefined;
  #sweeper: NodeJS.Timeout | undefined;
  #nextTurn: NodeJS.Immediate | undefined;
  #isClosed = false;
  readonly #route: Route;
  readonly #onReport: (report: Report) => void;
  readonly #answersPerReport;

  /** @param answersPerReport Report at once on having this many, without waiting for the end of the turn. */
  constructor(route: Route, onReport: (report: Report) => void, answersPerReport = Number.POSITIVE_INFINITY) {
    this.#route = route;
    this.#onReport = onReport;
    this.#answersPerReport = answersPerReport;
    this.#url = new URL(route.url);
    this.#dial = dialer(route);
    this.#headers = {
      ':method': 'POST',
      ':scheme': this.#url.protocol.slice(0, -1),
      ':authority': this.#url.host,
      ':path': this.#url.pathname,
      'content-type': 'application/json',
    };
  }

  take(order: Order): void {
    if (order.type === 'close') {
      this.#close();
      return;
    }
    this.#sweeper ??= setInterval(() => this.#sweep(), sweepMs).unref();
    if (order.type === 'send') {
      const { firstId, bodies, notAfter } = order;
      const writeBy = Math.min(notAfter, systemClock.monotonic() + streamWaitMs);
      const calls = bodies.map((body, index) => new Call(firstId + index, body, notAfter));
      this.#write(calls, writeBy);
    } else if (order.type === 'size') {
      this.#wantedStreams = order.streams;
      this.#hasWork = order.hasWork;
      this.#resize(systemClock.monotonic());
    } else {
      this.#headers = { ...this.#headers, ...order.headers };
      this.#bearerSerial = order.serial;
      this.#reportSoon();
    }
  }

  settled(call: Call, verdict: Verdict, now: number): void {
    if (typeof verdict === 'string' || verdict.status !== undefined) this.#failures = 0;
    if (typeof verdict !== 'string' && isAboutBearer(verdict) && call.bearerSerial > 0 && !call.isResend) {
      this.#refusedSerial = Math.max(this.#refusedSerial, call.bearerSerial);
      const again = new Call(call.id, call.body, Math.min(call.notAfter, now + bearerWaitMs));
      again.isResend = true;
      this.#waiting.push(again);
      this.#reportSoon();
    } else {
      this.#answer(call.id, verdict, now - call.writtenAt);
    }
  }

  resized(): void {
    this.#reportSoon();
  }

  failed(error: unknown, wasReady: boolean): void {
    const now = systemClock.monotonic();
    // Connections that fail together count once.
    if (now >= this.#nextDialAt) this.#nextDialAt = now + backoffMs(++this.#failures, wasReady ? 10 : 100, 5000);
    if (wasReady && this.#failures < 6) return;
    const { code } = error as NodeJS.ErrnoException;
    const via = this.#route.proxy ? ` through the proxy ${new URL(this.#route.proxy).origin}` : '';
    this.#trouble = {
      kind: 'unreachable',
      reason: typeof code === 'string' ? code : 'CONNECT_FAILED',
      detail: safeLine(`Cannot reach ${this.#url.origin}${via}: ${messageOf(error)}`),
    };
  }

  /** Fills one connection before the next, so that many requests share a TLS record and spare connections fall idle. */
  #write(calls: Call[], writeBy: number): void {
    const hasBearer = this.#bearerSerial === 0 || this.#bearerSerial > this.#refusedSerial;
    let index = hasBearer ? 0 : this.#connections.length;
    for (const call of calls) {
      const now = systemClock.monotonic();
      if (now >= call.notAfter) {
        this.#answer(call.id, notWritten, 0);
        continue;
      }
      call.bearerSerial = this.#bearerSerial;
      let connection = this.#connections[index];
      while (connection && !(connection.room > 0 && connection.write(call, this.#headers, now))) {
        connection = this.#connections[++index];
      }
      if (connection) continue;
      call.notAfter = Math.min(call.notAfter, writeBy);
      this.#waiting.push(call);
    }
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
      this.#resize(systemClock.monotonic());
      if (this.#waiting.length > 0) this.#write(this.#waiting.splice(0), Number.POSITIVE_INFINITY);
      this.#nextTurn = undefined;
      this.#report();
    });
  }

  #report(): void {
    let capacity = 0;
    for (const connection of this.#connections) capacity += connection.calls.size + connection.room;
    const answers = this.#answers;
    const trouble = this.#trouble;
    const refusedSerial = this.#refusedSerial;
    this.#answers = { ids: [], verdicts: [], latenciesMs: [] };
    this.#onReport({ ...answers, capacity, trouble, refusedSerial });
  }

  #resize(now: number): void {
    this.#connections = this.#connections.filter(({ state }) => state !== 'closed');
    const ready = this.#connections.filter(({ state }) => state === 'ready');
    const dialing = this.#connections.filter(({ state }) => state === 'connecting').length;
    if (ready.length > 0 || this.#wantedStreams === 0) this.#trouble = undefined;
    this.#streamsPerConnection = ready.at(-1)?.streamLimit ?? this.#streamsPerConnection;
    const needed = Math.min(Math.ceil(this.#wantedStreams / this.#streamsPerConnection), maxConnections);
    for (const spare of ready.slice(needed)) spare.retire();

    if (now < this.#nextDialAt || !(this.#hasWork || this.#trouble)) return;
    const dialsAtOnce = this.#failures > 0 && ready.length === 0 ? 1 : maxDialsAtOnce;
    for (let count = dialing; count < Math.min(needed - ready.length, dialsAtOnce); count++) {
      this.#connections.push(new Connection(this.#url.origin, this.#dial, this.#route.timeoutMs, this));
    }
  }

  #sweep(): void {
    const now = systemClock.monotonic();
    for (const connection of this.#connections) connection.sweep(now);
    const trouble = this.#trouble;
    this.#resize(now);
    if (this.#waiting.length > 0 || trouble !== this.#trouble) this.#reportSoon();
    else if (this.#connections.length === 0 && this.#wantedStreams === 0) this.#stopSweeping();
  }

  #stopSweeping(): void {
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }

  #close(): void {
    this.#isClosed = true;
    this.#stopSweeping();
    clearImmediate(this.#nextTurn);
    for (const connection of this.#connections.splice(0)) connection.close();
  }
}

function isAboutBearer({ kind, status }: Refusal): boolean {
  return status === 401 && kind === 'project';
}
