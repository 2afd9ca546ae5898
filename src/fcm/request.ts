import type http2 from 'node:http2';
import { ignore } from './dial.js';

/** Several times FCM's longest known answer. A proxy's error page may have no end. */
const maxAnswerBytes = 16_384;

/** From version 24 Node also takes headers as one list of names and values, which it does not copy for each request. */
const takesHeaderList = Number.parseInt(process.versions.node, 10) >= 24;

/** The headers in the form that costs least to send many times. */
export function prepareHeaders(headers: Record<string, string>): http2.OutgoingHttpHeaders {
  return takesHeaderList ? (Object.entries(headers).flat() as unknown as http2.OutgoingHttpHeaders) : headers;
}

export interface StreamOwner {
  streamEnded(request: PoolRequest, resetCode: number): void;
}

/** One request, from its arrival in the pool to its verdict. */
export class PoolRequest {
  /** Who is told when the stream ends. Set only while the request waits for its answer. */
  owner: StreamOwner | undefined = undefined;
  streamId = 0;
  writtenAtMs = 0;
  bearerSerial = 0;
  /** The HTTP status, or 0 before it arrives. */
  status = 0;
  retryAfter: string | undefined = undefined;
  answer: Buffer | undefined = undefined;

  /**
   * @param notAfterMs The monotonic time from which it must not be written.
   * @param isResend It was answered 401 once, and is going again with a new bearer.
   */
  constructor(
    readonly id: number,
    public body: string,
    public notAfterMs: number,
    readonly isResend = false,
  ) {}

  writeTo(stream: http2.ClientHttp2Stream, owner: StreamOwner, bearerSerial: number, nowMs: number): void {
    (stream as RequestStream)[requestKey] = this;
    this.owner = owner;
    this.streamId = stream.id ?? 0;
    this.bearerSerial = bearerSerial;
    this.writtenAtMs = nowMs;
    stream.on('response', onResponse).on('close', onClose).on('error', ignore);
    // The answer is taken as Node pushes it into the stream, since reading it out again costs a tenth of a request's CPU
    // time. Node then closes the stream without waiting for it to be read.
    stream.push = onPush;
    stream.readable = false;
    // A small Buffer is cut from a shared one, while Node would allocate native memory for each string.
    stream.end(Buffer.from(this.body));
  }

  /** Brings forward the time after which it is handed back unwritten. */
  waitNoLaterThan(atMs: number): void {
    this.notAfterMs = Math.min(this.notAfterMs, atMs);
  }

  /** Node keeps a closed stream until the next full collection, and the answer pins a whole read buffer. */
  release(): void {
    this.owner = undefined;
    this.answer = undefined;
    this.body = '';
  }
}

// Streams share their listeners and carry their request, which spares four closures for each one.
const requestKey = Symbol('request');
type RequestStream = http2.ClientHttp2Stream & { [requestKey]: PoolRequest };

function onResponse(this: RequestStream, headers: http2.IncomingHttpHeaders & http2.IncomingHttpStatusHeader): void {
  const request = this[requestKey];
  request.status = headers[':status'] ?? 0;
  if (request.status !== 200) request.retryAfter = headers['retry-after'];
}

function onPush(this: RequestStream, chunk: Buffer | null): boolean {
  const request = this[requestKey];
  if (chunk === null) {
    // A dropped socket also ends a stream, so only a status makes this an answer.
    if (request.status !== 0) request.owner?.streamEnded(request, this.rstCode);
  } else if (request.answer === undefined) request.answer = chunk;
  else {
    if (request.answer.length < maxAnswerBytes) request.answer = Buffer.concat([request.answer, chunk]);
    // Until a stream is read, Node does not widen its window, and an answer would stop at 64 KB.
    this.read(0);
  }
  return true;
}

function onClose(this: RequestStream): void {
  const request = this[requestKey];
  request.owner?.streamEnded(request, this.rstCode);
}
