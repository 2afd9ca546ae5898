import http2 from 'node:http2';
import type { Socket } from 'node:net';
import { systemClock } from '../clock.js';
import { readAnswer, readName } from './answer.js';
import { backoffMs } from './backoff.js';
import { type Dial, ignore } from './dial.js';
import type { Refusal, Verdict } from './transport.js';

/** FCM's own limit. A server that allows more is still given no more, so that one cut socket costs little. */
export const maxStreamsPerConnection = 100;
const connectTimeoutMs = 10_000;
/** Google ends a connection after an hour. Leaving before that also keeps stream ids far from running out. */
const maxAgeMs = 55 * 60_000;
const pingAfterSilenceMs = 3000;
const maxRests = 6;
const maxAnswerBytes = 16_384;
/** Far above what 100 requests need, because Node resets streams when a session reaches it. */
const sessionMemoryMb = 1024;

/** One request, from its arrival in the pool to its verdict. */
export class Call {
  connection: Connection | undefined = undefined;
  streamId = 0;
  writtenAt = 0;
  bearerSerial = 0;
  isResend = false;
  status = 0;
  retryAfter: string | undefined = undefined;
  answer: Buffer | undefined = undefined;

  constructor(
    readonly id: number,
    public body: string,
    public notAfter: number,
  ) {}
}

export interface ConnectionOwner {
  settled(call: Call, verdict: Verdict, now: number): void;
  /** The number of streams that the connection offers has changed. */
  resized(): void;
  /** It never became ready, or ended without being of use. */
  failed(error: unknown, wasReady: boolean): void;
}

// Streams share their listeners and carry their call, which spares five closures a request.
const callKey = Symbol('call');
type CallStream = http2.ClientHttp2Stream & { [callKey]: Call };

function onResponse(this: CallStream, headers: http2.IncomingHttpHeaders & http2.IncomingHttpStatusHeader): void {
  const call = this[callKey];
  call.status = headers[':status'] ?? 0;
  if (call.status !== 200) call.retryAfter = headers['retry-after'];
}

function onData(this: CallStream, chunk: Buffer): void {
  const call = this[callKey];
  if (call.answer === undefined) call.answer = chunk;
  else if (call.answer.length < maxAnswerBytes) call.answer = Buffer.concat([call.answer, chunk]);
}

/** A dropped socket also ends a stream, so only a status makes this an answer. */
function onEnd(this: CallStream): void {
  const call = this[callKey];
  if (call.status !== 0) call.connection?.finish(call, this.rstCode);
}

function onClose(this: CallStream): void {
  const call = this[callKey];
  call.connection?.finish(call, this.rstCode);
}

/**
 * One HTTP/2 connection. It never resets a stream, and destroys its session only from a fresh turn of the event loop:
 * on Node 20, doing either while nghttp2 is reading can corrupt the heap.
 */
export class Connection {
  state: 'connecting' | 'ready' | 'draining' | 'closed' = 'connecting';
  /** In the order written, so the first is the next to time out. */
  readonly calls = new Set<Call>();
  streamLimit = 0;
  hasAnswered = false;
  readonly #dialing = new AbortController();
  readonly #openedAt = systemClock.monotonic();
  readonly #retireAt = this.#openedAt + maxAgeMs * (1 - Math.random() * 0.2);
  #socket: Socket | undefined;
  #session: http2.ClientHttp2Session | undefined;
  #lastProcessedStreamId = Number.POSITIVE_INFINITY;
  #wasUsed = false;
  #heardAt = 0;
  #mayPing = false;
  #pingedAt: number | undefined;
  #rests = 0;
  #restUntil: number | undefined;
  readonly #timeoutMs: number;
  readonly #owner: ConnectionOwner;

  constructor(origin: string, dial: Dial, timeoutMs: number, owner: ConnectionOwner) {
    this.#timeoutMs = timeoutMs;
    this.#owner = owner;
    dial(this.#dialing.signal)
      .then((socket) => this.#start(origin, socket))
      .catch((error) => this.#lose(error));
  }

  /** Streams that may be opened now. */
  get room(): number {
    if (this.state !== 'ready' || this.#restUntil !== undefined) return 0;
    return Math.max(0, this.streamLimit - this.calls.size);
  }

  /** Returns false if nothing was written, in which case the connection has taken itself out of use. */
  write(call: Call, headers: http2.OutgoingHttpHeaders, now: number): boolean {
    let stream: CallStream;
    try {
      stream = (this.#session as http2.ClientHttp2Session).request(headers) as CallStream;
    } catch (error) {
      this.#lose(error);
      return false;
    }
    stream[callKey] = call;
    call.connection = this;
    call.streamId = stream.id ?? 0;
    call.writtenAt = now;
    this.calls.add(call);
    this.#wasUsed = this.#mayPing = true;
    stream.on('response', onResponse).on('data', onData).on('end', onEnd).on('close', onClose).on('error', ignore);
    stream.end(call.body);
    return true;
  }

  finish(call: Call, resetCode: number): void {
    const now = systemClock.monotonic();
    this.#settle(
      call,
      call.status === 0 ? this.#explainReset(call, resetCode, now) : this.#read(call, resetCode !== 0, now),
      now,
    );
  }

  /** Enforces every deadline, so that no request needs a timer of its own. */
  sweep(now: number): void {
    if (this.state === 'connecting') {
      const deadlineMs = Math.min(connectTimeoutMs, this.#timeoutMs);
      if (now - this.#openedAt < deadlineMs) return;
      const step = this.#session ? 'no HTTP/2 settings' : 'no connection';
      this.#lose(Object.assign(new Error(`${step} within ${deadlineMs / 1000} s`), { code: 'CONNECT_TIMEOUT' }));
      return;
    }
    for (const call of this.calls) {
      if (now - call.writtenAt < this.#timeoutMs) {
        this.#checkPulse(Math.max(call.writtenAt, this.#heardAt), now);
        break;
      }
      const detail = `No answer within ${this.#timeoutMs / 1000} s`;
      this.#settle(
        call,
        call.status === 0 ? { kind: 'unclear', reason: 'TIMEOUT', detail } : this.#read(call, true, now),
        now,
      );
      // The stream still holds its place at the server, and goes when the connection does.
      this.retire();
    }
    if (now >= this.#retireAt) this.retire();
    if (this.#restUntil !== undefined && now >= this.#restUntil) {
      this.#restUntil = undefined;
      this.#owner.resized();
    }
  }

  /** Takes no more requests, and closes once those that are open have their verdicts. */
  retire(): void {
    if (this.state === 'closed') return;
    this.state = 'draining';
    if (this.calls.size === 0) this.close();
    this.#owner.resized();
  }

  close(): void {
    this.state = 'closed';
    for (const call of this.calls) call.connection = undefined;
    this.calls.clear();
    this.#dialing.abort();
    setImmediate(() => {
      this.#session?.destroy();
      // A session only half-closes its socket, which a silent peer would leave open for good.
      setImmediate(() => this.#socket?.destroy());
    });
  }

  #start(origin: string, socket: Socket): void {
    this.#socket = socket;
    if (this.state === 'closed') {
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
        this.streamLimit = Math.min(maxConcurrentStreams, maxStreamsPerConnection);
        if (this.state === 'connecting' && this.streamLimit > 0) this.state = 'ready';
        else if (this.state === 'ready' && this.streamLimit === 0)
          this.#lose(new Error('the server allows no streams'));
        this.#owner.resized();
      })
      .on('goaway', (code, lastStreamId) => {
        this.#lastProcessedStreamId = Math.min(this.#lastProcessedStreamId, lastStreamId);
        this.#lose(new Error(`the server sent GOAWAY with code ${code}`));
      });
  }

  #lose(error: unknown): void {
    const { state } = this;
    if (state === 'draining' || state === 'closed') return;
    // A server that closes an idle connection is healthy, but one that closes every new one must not be hammered.
    const wasIdle = state === 'ready' && !this.#wasUsed && systemClock.monotonic() - this.#openedAt > 1000;
    this.retire();
    if (!this.hasAnswered && !wasIdle) this.#owner.failed(error, state === 'ready');
  }

  #read(call: Call, wasCut: boolean, now: number): Verdict {
    this.hasAnswered = true;
    this.#heardAt = now;
    this.#rests = 0;
    const body = call.answer?.toString() ?? '';
    const verdict =
      call.status === 200 ? readName(body) : readAnswer(call.status, body, call.retryAfter, systemClock.now());
    // Only its body says whose fault a 4xx is, so one that was cut short is asked again.
    const isUnread = typeof verdict !== 'string' && verdict.reason.startsWith('HTTP_4') && call.status !== 429;
    return wasCut && isUnread
      ? { kind: 'unclear', reason: 'CONNECTION_LOST', detail: `A ${call.status} was cut off before its body` }
      : verdict;
  }

  #explainReset(call: Call, code: number, now: number): Refusal {
    if (call.streamId === 0 || call.streamId > this.#lastProcessedStreamId) {
      this.#lose(new Error('a stream could not be opened'));
      return { kind: 'unsent', reason: 'GOAWAY', detail: 'The connection closed before FCM read the request' };
    }
    // After a GOAWAY that carries an error, Node gives that code to every stream, even those that were processed.
    if (code === http2.constants.NGHTTP2_REFUSED_STREAM && !this.#session?.destroyed) {
      this.#rest(now);
      return { kind: 'unsent', reason: 'REFUSED_STREAM', detail: 'FCM refused the stream without reading it' };
    }
    if (code === http2.constants.NGHTTP2_ENHANCE_YOUR_CALM) this.#lose(new Error('the session is exhausted'));
    const detail = `The stream was cut with no answer (HTTP/2 code ${code})`;
    return { kind: 'unclear', reason: 'CONNECTION_LOST', detail };
  }

  /** A refused request comes straight back, so without a pause the two ends would spin. */
  #rest(now: number): void {
    if (this.#restUntil !== undefined) return;
    this.#restUntil = now + backoffMs(++this.#rests, 10, 1000);
    if (this.#rests > maxRests) this.#lose(new Error('the server refuses every stream'));
  }

  /** Pings only while requests wait, and at most once for each one written: Google hangs up on idle pings. */
  #checkPulse(silentSince: number, now: number): void {
    if (this.state !== 'ready' || now - silentSince < pingAfterSilenceMs) return;
    if (this.#pingedAt !== undefined) {
      if (now - this.#pingedAt >= pingAfterSilenceMs) this.retire();
    } else if (this.#mayPing && !this.#session?.destroyed) {
      this.#mayPing = false;
      this.#pingedAt = now;
      this.#session?.ping((error) => {
        if (error) return this.#lose(error);
        this.#pingedAt = undefined;
        this.#heardAt = systemClock.monotonic();
      });
    }
  }

  #settle(call: Call, verdict: Verdict, now: number): void {
    // Node keeps a closed stream until the next full collection, and the answer pins a whole read buffer.
    call.connection = call.answer = undefined;
    this.calls.delete(call);
    if (this.state === 'draining' && this.calls.size === 0) this.close();
    this.#owner.settled(call, verdict, now);
    call.body = '';
  }
}
