import http2 from 'node:http2';
import type { Socket } from 'node:net';
import type { Clock } from '../runtime/clock.js';
import { readAnswer, readName } from './answer.js';
import { backoffMs } from './backoff.js';
import type { Dial } from './dial.js';
import { Liveness } from './liveness.js';
import type { PoolRequest, StreamOwner } from './request.js';
import { keepStreamTableYoung } from './stream-table.js';
import type { Refusal, Verdict } from './transport.js';

/** FCM's own limit. A server that allows more is still given no more, so that one cut socket costs little. */
export const maxStreamsPerConnection = 100;
const connectTimeoutMs = 10_000;
/** Google ends a connection after an hour. Leaving before that also keeps stream ids far from running out. */
const maxAgeMs = 55 * 60_000;
/** A server that closes an unused connection later than this is tidying up, and is not at fault. */
const minHealthyAgeMs = 1000;
/** With backoffs that double from 10 ms, this gives up on a server that has refused every stream for 0.6 s. */
const maxBackoffs = 6;
/** Far above what 100 requests need, because Node resets streams when a session reaches it. */
const sessionMemoryMb = 1024;

export interface ConnectionOptions {
  origin: string;
  dial: Dial;
  timeoutMs: number;
  clock: Clock;
}

export interface ConnectionOwner {
  settled(request: PoolRequest, verdict: Verdict, nowMs: number): void;
  /** The number of streams that the connection offers has changed. */
  resized(): void;
  /** The connection never became ready, or ended without being of use. */
  failed(error: unknown, wasReady: boolean): void;
  /** The connection was found dead when it was checked before use. */
  failedCheck(): void;
}

/**
 * One HTTP/2 connection: connecting → ready → draining → closed. It gives every request that is written to it exactly
 * one verdict. It has no timers: the pool calls `sweep`, which enforces every deadline.
 *
 * It never resets a stream, and destroys its session only from a fresh turn of the event loop: on Node 20, doing either
 * while nghttp2 is reading can corrupt the heap.
 */
export class Connection implements StreamOwner {
  #state: 'connecting' | 'ready' | 'draining' | 'closed' = 'connecting';
  /** In the order written, so the first is the next to time out. A `Set` would have the fault in stream-table.ts. */
  readonly #requests: PoolRequest[] = [];
  #streamLimit = 0;
  #socket: Socket | undefined;
  #session: http2.ClientHttp2Session | undefined;
  #beforeRequest: (() => void) | undefined;
  #lastProcessedStreamId = Number.POSITIVE_INFINITY;
  #wasUsed = false;
  #hasAnswered = false;
  #backoffs = 0;
  #backoffUntilMs: number | undefined;
  readonly #dialing = new AbortController();
  readonly #liveness = new Liveness();
  readonly #openedAtMs: number;
  readonly #retireAtMs: number;
  readonly #timeoutMs: number;
  readonly #clock: Clock;
  readonly #owner: ConnectionOwner;

  constructor({ origin, dial, timeoutMs, clock }: ConnectionOptions, owner: ConnectionOwner) {
    this.#timeoutMs = timeoutMs;
    this.#clock = clock;
    this.#owner = owner;
    this.#openedAtMs = clock.monotonic();
    // Connections that were opened together must not all retire together.
    this.#retireAtMs = this.#openedAtMs + maxAgeMs * (1 - Math.random() * 0.2);
    dial(this.#dialing.signal)
      .then((socket) => this.#start(origin, socket))
      .catch((error) => this.#lose(error));
  }

  get state() {
    return this.#state;
  }

  get streamLimit(): number {
    return this.#streamLimit;
  }

  /** Streams in use or free, counting those that are free once the connection has passed its check. */
  get capacity(): number {
    const isOpen = this.#state === 'ready' && this.#backoffUntilMs === undefined;
    return Math.max(this.#requests.length, isOpen ? this.#streamLimit : 0);
  }

  /** The connection may be dead, and takes no request until `check` has shown otherwise. */
  get needsCheck(): boolean {
    return this.#state === 'ready' && this.#liveness.needsCheck;
  }

  /** Returns false if nothing was written: the connection is full, needs a check, or has taken itself out of use. */
  write(request: PoolRequest, headers: http2.OutgoingHttpHeaders, bearerSerial: number, nowMs: number): boolean {
    if (this.#requests.length >= this.capacity || this.#liveness.needsCheck) return false;
    this.#beforeRequest?.();
    let stream: http2.ClientHttp2Stream;
    try {
      stream = (this.#session as http2.ClientHttp2Session).request(headers);
    } catch (error) {
      this.#lose(error);
      return false;
    }
    this.#requests.push(request);
    this.#wasUsed = true;
    this.#liveness.wrote();
    request.writeTo(stream, this, bearerSerial, nowMs);
    return true;
  }

  streamEnded(request: PoolRequest, resetCode: number): void {
    const nowMs = this.#clock.monotonic();
    const verdict =
      request.status === 0
        ? this.#explainReset(request, resetCode, nowMs)
        : this.#read(request, resetCode !== 0, nowMs);
    this.#settle(request, verdict, nowMs);
  }

  /** The process was suspended, so what it last heard on this connection proves nothing. */
  distrust(): void {
    this.#liveness.distrust();
  }

  /** Pings a connection that needs a check, or retires it if Google would take no more pings. */
  check(nowMs: number): void {
    if (this.#liveness.isPinging) return;
    if (this.#liveness.mayPing) this.#ping(nowMs);
    else this.retire();
  }

  sweep(nowMs: number): void {
    if (this.#state === 'connecting') {
      this.#enforceConnectTimeout(nowMs);
      return;
    }
    const oldest = this.#timeOutRequests(nowMs);
    if (this.#state !== 'ready') return;
    const action = this.#liveness.sweep(oldest?.writtenAtMs, nowMs);
    if (action === 'ping') this.#ping(nowMs);
    else if (action === 'give-up') this.#retireAsDead();
    if (nowMs >= this.#retireAtMs) this.retire();
    if (this.#backoffUntilMs !== undefined && nowMs >= this.#backoffUntilMs) {
      this.#backoffUntilMs = undefined;
      this.#owner.resized();
    }
  }

  /** Takes no more requests, and closes once those that are open have their verdicts. */
  retire(): void {
    if (this.#state === 'closed') return;
    this.#state = 'draining';
    if (this.#requests.length === 0) this.close();
    this.#owner.resized();
  }

  close(): void {
    this.#state = 'closed';
    for (const request of this.#requests.splice(0)) request.release();
    this.#dialing.abort();
    setImmediate(() => {
      this.#session?.destroy();
      // A session only half-closes its socket, which a silent peer would leave open for good.
      setImmediate(() => this.#socket?.destroy());
    });
  }

  #start(origin: string, socket: Socket): void {
    this.#socket = socket;
    if (this.#state === 'closed') {
      socket.destroy();
      return;
    }
    const lost = (error: unknown) =>
      this.#lose(error instanceof Error ? error : new Error('the connection was closed'));
    socket.on('close', lost);
    this.#session = http2
      .connect(origin, {
        createConnection: () => socket,
        maxSessionMemory: sessionMemoryMb,
        settings: { enablePush: false },
      })
      .on('error', lost)
      .on('close', lost)
      .on('remoteSettings', ({ maxConcurrentStreams = maxStreamsPerConnection }) => {
        this.#liveness.heard(this.#clock.monotonic());
        this.#streamLimit = Math.min(maxConcurrentStreams, maxStreamsPerConnection);
        if (this.#state === 'connecting' && this.#streamLimit > 0) this.#state = 'ready';
        else if (this.#state === 'ready' && this.#streamLimit === 0)
          this.#lose(new Error('the server allows no streams'));
        this.#owner.resized();
      })
      .on('goaway', (code, lastStreamId) => {
        this.#lastProcessedStreamId = Math.min(this.#lastProcessedStreamId, lastStreamId);
        this.#lose(new Error(`the server sent GOAWAY with code ${code}`));
      });
    this.#beforeRequest = keepStreamTableYoung(this.#session);
  }

  #enforceConnectTimeout(nowMs: number): void {
    const deadlineMs = Math.min(connectTimeoutMs, this.#timeoutMs);
    if (nowMs - this.#openedAtMs < deadlineMs) return;
    const missing = this.#session ? 'no HTTP/2 settings' : 'no connection';
    this.#lose(Object.assign(new Error(`${missing} within ${deadlineMs / 1000} s`), { code: 'CONNECT_TIMEOUT' }));
  }

  /** Returns the oldest request that is left. */
  #timeOutRequests(nowMs: number): PoolRequest | undefined {
    for (let request = this.#requests[0]; request; request = this.#requests[0]) {
      if (nowMs - request.writtenAtMs < this.#timeoutMs) return request;
      const timedOut: Refusal = {
        kind: 'unclear',
        reason: 'TIMEOUT',
        detail: `No answer within ${this.#timeoutMs / 1000} s`,
      };
      this.#settle(request, request.status === 0 ? timedOut : this.#read(request, true, nowMs), nowMs);
      // The stream still takes up a place at the server, and goes when the connection does.
      this.retire();
    }
    return undefined;
  }

  #ping(nowMs: number): void {
    if (!this.#session || this.#session.destroyed) return;
    this.#liveness.pinged(nowMs);
    this.#session.ping((error) => {
      if (error) return this.#lose(error);
      this.#liveness.pingAnswered(this.#clock.monotonic());
      this.#owner.resized();
    });
  }

  #retireAsDead(): void {
    const wasBeingChecked = this.needsCheck && this.#liveness.isPinging;
    this.retire();
    if (wasBeingChecked) this.#owner.failedCheck();
  }

  #lose(error: unknown): void {
    if (this.#state === 'draining' || this.#state === 'closed') return;
    const wasReady = this.#state === 'ready';
    // A server that closes an idle connection is healthy, but one that closes every new one must not be hammered.
    const wasIdle = wasReady && !this.#wasUsed && this.#clock.monotonic() - this.#openedAtMs > minHealthyAgeMs;
    this.#retireAsDead();
    if (!this.#hasAnswered && !wasIdle) this.#owner.failed(error, wasReady);
  }

  #read({ status, answer, retryAfter }: PoolRequest, wasCut: boolean, nowMs: number): Verdict {
    this.#hasAnswered = true;
    this.#liveness.heard(nowMs);
    this.#backoffs = 0;
    const body = answer?.toString() ?? '';
    const verdict = status === 200 ? readName(body) : readAnswer(status, body, retryAfter, this.#clock.now());
    // Only its body says whose fault a 4xx is, so one that was cut short is asked again.
    const isUnread = typeof verdict !== 'string' && verdict.reason.startsWith('HTTP_4') && status !== 429;
    return wasCut && isUnread
      ? { kind: 'unclear', reason: 'CONNECTION_LOST', detail: `A ${status} was cut off before its body` }
      : verdict;
  }

  #explainReset({ streamId }: PoolRequest, code: number, nowMs: number): Refusal {
    if (streamId === 0 || streamId > this.#lastProcessedStreamId) {
      this.#lose(new Error('a stream could not be opened'));
      return { kind: 'unsent', reason: 'GOAWAY', detail: 'The connection closed before FCM read the request' };
    }
    // After a GOAWAY that carries an error, Node gives that code to every stream, even those that were processed.
    if (code === http2.constants.NGHTTP2_REFUSED_STREAM && !this.#session?.destroyed) {
      this.#backOff(nowMs);
      return { kind: 'unsent', reason: 'REFUSED_STREAM', detail: 'FCM refused the stream without reading it' };
    }
    if (code === http2.constants.NGHTTP2_ENHANCE_YOUR_CALM) this.#lose(new Error('the session is exhausted'));
    const detail = `The stream was cut with no answer (HTTP/2 code ${code})`;
    return { kind: 'unclear', reason: 'CONNECTION_LOST', detail };
  }

  /** A refused stream comes straight back, so without a pause the two ends would spin. */
  #backOff(nowMs: number): void {
    if (this.#backoffUntilMs !== undefined) return;
    this.#backoffs++;
    this.#backoffUntilMs = nowMs + backoffMs(this.#backoffs, 10, 1000);
    if (this.#backoffs > maxBackoffs) this.#lose(new Error('the server refuses every stream'));
  }

  #settle(request: PoolRequest, verdict: Verdict, nowMs: number): void {
    const place = this.#requests.indexOf(request);
    if (place >= 0) this.#requests.splice(place, 1);
    if (this.#state === 'draining' && this.#requests.length === 0) this.close();
    this.#owner.settled(request, verdict, nowMs);
    request.release();
  }
}
