import type { OutgoingHttpHeaders } from 'node:http2';
import { systemClock } from '../clock.js';
import { messageOf } from '../errors.js';
import { safeLine } from './answer.js';
import { backoffMs } from './backoff.js';
import { Call, Connection, type ConnectionOwner, MAX_STREAMS_PER_CONNECTION } from './connection.js';
import { type Dial, dialer } from './dial.js';
import type { Route } from './route.js';
import type { Answers, Refusal, RequestBatch, Trouble, Verdict } from './transport.js';

const MAX_CONNECTIONS = 400;
const MAX_DIALS_AT_ONCE = 16;
const SWEEP_MS = 50;
/** How long a request may wait here: briefly for a stream, or the wait would undo the pacing, and longer for a token. */
const STREAM_WAIT_MS = 50;
const BEARER_WAIT_MS = 5000;
const NOT_WRITTEN: Refusal = { kind: 'unsent', reason: 'NOT_WRITTEN', detail: 'It could not be written in time' };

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
  private readonly url: URL;
  private readonly dial: Dial;
  private connections: Connection[] = [];
  private waiting: Call[] = [];
  private answers: Answers = { ids: [], verdicts: [], latenciesMs: [] };
  private headers: OutgoingHttpHeaders;
  private bearerSerial = 0;
  private refusedSerial = 0;
  private wantedStreams = 0;
  private hasWork = false;
  private streamsPerConnection = MAX_STREAMS_PER_CONNECTION;
  private failures = 0;
  private nextDialAt = 0;
  private trouble: Trouble | undefined;
  private sweeper: NodeJS.Timeout | undefined;
  private nextTurn: NodeJS.Immediate | undefined;
  private isClosed = false;

  /** @param answersPerReport Report at once on having this many, without waiting for the end of the turn. */
  constructor(
    private readonly route: Route,
    private readonly onReport: (report: Report) => void,
    private readonly answersPerReport = Number.POSITIVE_INFINITY,
  ) {
    this.url = new URL(route.url);
    this.dial = dialer(route);
    this.headers = {
      ':method': 'POST',
      ':scheme': this.url.protocol.slice(0, -1),
      ':authority': this.url.host,
      ':path': this.url.pathname,
      'content-type': 'application/json',
    };
  }

  take(order: Order): void {
    if (order.type === 'close') {
      this.close();
      return;
    }
    this.sweeper ??= setInterval(() => this.sweep(), SWEEP_MS).unref();
    if (order.type === 'send') {
      const { firstId, bodies, notAfter } = order;
      const writeBy = Math.min(notAfter, systemClock.monotonic() + STREAM_WAIT_MS);
      const calls = bodies.map((body, index) => new Call(firstId + index, body, notAfter));
      this.write(calls, writeBy);
    } else if (order.type === 'size') {
      this.wantedStreams = order.streams;
      this.hasWork = order.hasWork;
      this.resize(systemClock.monotonic());
    } else {
      this.headers = { ...this.headers, ...order.headers };
      this.bearerSerial = order.serial;
      this.reportSoon();
    }
  }

  settled(call: Call, verdict: Verdict, now: number): void {
    if (typeof verdict === 'string' || verdict.status !== undefined) this.failures = 0;
    if (typeof verdict !== 'string' && isAboutBearer(verdict) && call.bearerSerial > 0 && !call.isResend) {
      this.refusedSerial = Math.max(this.refusedSerial, call.bearerSerial);
      const again = new Call(call.id, call.body, Math.min(call.notAfter, now + BEARER_WAIT_MS));
      again.isResend = true;
      this.waiting.push(again);
      this.reportSoon();
    } else {
      this.answer(call.id, verdict, now - call.writtenAt);
    }
  }

  resized(): void {
    this.reportSoon();
  }

  failed(error: unknown, wasReady: boolean): void {
    const now = systemClock.monotonic();
    // Connections that fail together count once.
    if (now >= this.nextDialAt) this.nextDialAt = now + backoffMs(++this.failures, wasReady ? 10 : 100, 5000);
    if (wasReady && this.failures < 6) return;
    const { code } = error as NodeJS.ErrnoException;
    const via = this.route.proxy ? ` through the proxy ${new URL(this.route.proxy).origin}` : '';
    this.trouble = {
      kind: 'unreachable',
      reason: typeof code === 'string' ? code : 'CONNECT_FAILED',
      detail: safeLine(`Cannot reach ${this.url.origin}${via}: ${messageOf(error)}`),
    };
  }

  /** Fills one connection before the next, so that many requests share a TLS record and spare connections fall idle. */
  private write(calls: Call[], writeBy: number): void {
    const hasBearer = this.bearerSerial === 0 || this.bearerSerial > this.refusedSerial;
    let index = hasBearer ? 0 : this.connections.length;
    for (const call of calls) {
      const now = systemClock.monotonic();
      if (now >= call.notAfter) {
        this.answer(call.id, NOT_WRITTEN, 0);
        continue;
      }
      call.bearerSerial = this.bearerSerial;
      let connection = this.connections[index];
      while (connection && !(connection.room > 0 && connection.write(call, this.headers, now))) {
        connection = this.connections[++index];
      }
      if (connection) continue;
      call.notAfter = Math.min(call.notAfter, writeBy);
      this.waiting.push(call);
    }
  }

  private answer(id: number, verdict: Verdict, latencyMs: number): void {
    const { ids, verdicts, latenciesMs } = this.answers;
    ids.push(id);
    verdicts.push(verdict);
    latenciesMs.push(latencyMs);
    if (ids.length >= this.answersPerReport) this.report();
    else this.reportSoon();
  }

  private reportSoon(): void {
    if (this.nextTurn || this.isClosed) return;
    this.nextTurn = setImmediate(() => {
      this.resize(systemClock.monotonic());
      if (this.waiting.length > 0) this.write(this.waiting.splice(0), Number.POSITIVE_INFINITY);
      this.nextTurn = undefined;
      this.report();
    });
  }

  private report(): void {
    let capacity = 0;
    for (const connection of this.connections) capacity += connection.calls.size + connection.room;
    const { answers, trouble, refusedSerial } = this;
    this.answers = { ids: [], verdicts: [], latenciesMs: [] };
    this.onReport({ ...answers, capacity, trouble, refusedSerial });
  }

  private resize(now: number): void {
    this.connections = this.connections.filter(({ state }) => state !== 'closed');
    const ready = this.connections.filter(({ state }) => state === 'ready');
    const dialing = this.connections.filter(({ state }) => state === 'connecting').length;
    if (ready.length > 0 || this.wantedStreams === 0) this.trouble = undefined;
    this.streamsPerConnection = ready.at(-1)?.streamLimit ?? this.streamsPerConnection;
    const needed = Math.min(Math.ceil(this.wantedStreams / this.streamsPerConnection), MAX_CONNECTIONS);
    for (const spare of ready.slice(needed)) spare.retire();

    if (now < this.nextDialAt || !(this.hasWork || this.trouble)) return;
    const dialsAtOnce = this.failures > 0 && ready.length === 0 ? 1 : MAX_DIALS_AT_ONCE;
    for (let count = dialing; count < Math.min(needed - ready.length, dialsAtOnce); count++) {
      this.connections.push(new Connection(this.url.origin, this.dial, this.route.timeoutMs, this));
    }
  }

  private sweep(): void {
    const now = systemClock.monotonic();
    for (const connection of this.connections) connection.sweep(now);
    const { trouble } = this;
    this.resize(now);
    if (this.waiting.length > 0 || trouble !== this.trouble) this.reportSoon();
    else if (this.connections.length === 0 && this.wantedStreams === 0) this.stopSweeping();
  }

  private stopSweeping(): void {
    clearInterval(this.sweeper);
    this.sweeper = undefined;
  }

  private close(): void {
    this.isClosed = true;
    this.stopSweeping();
    clearImmediate(this.nextTurn);
    for (const connection of this.connections.splice(0)) connection.close();
  }
}

function isAboutBearer({ kind, status }: Refusal): boolean {
  return status === 401 && kind === 'project';
}
