import http2, { type IncomingHttpHeaders, type ServerHttp2Session, type ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import type { Reply } from './answers.js';
import { type Exchange, isControlPath, readBody } from './exchange.js';
import { withoutPings } from './frames.js';
import type { ModelAnswer } from './model.js';
import type { EmulatorSettings } from './settings.js';

const { NGHTTP2_ENHANCE_YOUR_CALM, NGHTTP2_INTERNAL_ERROR, NGHTTP2_PROTOCOL_ERROR, NGHTTP2_REFUSED_STREAM } =
  http2.constants;

export interface ConnectionCounts {
  /** HTTP/2 connections. */
  opened: number;
  open: number;
  peakOpen: number;
  /** The most streams open at once on one connection. */
  peakStreams: number;
  http1Requests: number;
  goaways: number;
  /** Streams that arrived above a GOAWAY's last stream id. They are not in the ledger. */
  unprocessed: number;
  /** Connections ended for breaking HTTP/2's rules, the stream limit among them. */
  protocolErrors: number;
  cuts: number;
  pings: number;
  tooManyPings: number;
}

export interface ConnectionHost {
  readonly settings: EmulatorSettings;
  readonly counts: ConnectionCounts;
  serve(exchange: Exchange): void;
  cut(socket: Socket): void;
  /** Counts a send, and says which periodic fault it sets off. */
  nextFault(): 'goaway' | 'cut' | undefined;
}

/** Long enough for a busy client to open streams that the GOAWAY will then disown. */
const goawayLagMs = 2;
const ignore = () => {};

/**
 * One HTTP/2 connection, behaving as Google's front end does. It serves streams until it starts leaving, because of its
 * age, idleness, too many pings or a scripted fault. From then on it ignores new streams. It sends its GOAWAY a moment
 * later, and hangs up once the streams before that are answered, or at once if the GOAWAY reports an error.
 */
export class Connection {
  readonly #session: ServerHttp2Session;
  #openStreams = 0;
  #highestStreamId = 0;
  #leaving = false;
  #goawaySent = false;
  #idlePings = 0;
  #idleTimer: NodeJS.Timeout | undefined;
  #maxStreams: number;
  readonly #host: ConnectionHost;

  constructor(
    readonly socket: Socket,
    host: ConnectionHost,
  ) {
    this.#host = host;
    const { maxStreams, ignorePings, maxAgeMs } = host.settings;
    this.#maxStreams = maxStreams;
    this.#session = http2.performServerHandshake(ignorePings ? withoutPings(socket) : socket, {
      settings: { maxConcurrentStreams: maxStreams },
      // In megabytes. At the default of 10, Node refuses streams of a busy connection by itself.
      maxSessionMemory: 4096,
    });
    this.#session.on('error', ignore);
    this.#blameClientForProtocolErrors();
    this.#session.on('stream', (stream, headers) => this.#onStream(stream, headers));
    this.#session.on('ping', () => this.#onPing());
    const ageTimer = maxAgeMs === null ? undefined : setTimeout(() => this.goaway(0, 'max_age'), maxAgeMs).unref();
    socket.on('close', () => {
      clearTimeout(ageTimer);
      clearTimeout(this.#idleTimer);
    });
    this.applySettings();
  }

  applySettings(): void {
    const { maxStreams, idleTimeoutMs } = this.#host.settings;
    if (this.#session.destroyed) return;
    if (maxStreams !== this.#maxStreams) this.#session.settings({ maxConcurrentStreams: maxStreams });
    this.#maxStreams = maxStreams;
    clearTimeout(this.#idleTimer);
    const onIdle = () => {
      if (this.#openStreams === 0) this.goaway(0, 'session_timed_out');
    };
    this.#idleTimer = idleTimeoutMs === null ? undefined : setTimeout(onIdle, idleTimeoutMs).unref();
  }

  /** Streams seen so far are served. Any that open from now on are never looked at. */
  goaway(code: number, reason: string): void {
    if (this.#leaving) return;
    this.#leaving = true;
    const lastStreamId = this.#highestStreamId;
    // From a timer, also because closing streams inside nghttp2's own callbacks is unsafe.
    setTimeout(() => {
      if (this.#session.destroyed) return;
      this.#host.counts.goaways++;
      // Node takes a last stream id of 0 to mean the newest stream, so a connection that had none kept serving until now.
      this.#session.goaway(code, lastStreamId, Buffer.from(reason));
      this.#goawaySent = true;
      if (code !== 0 || this.#openStreams === 0) this.#hangUp();
    }, goawayLagMs);
  }

  /** Node reports a breach such as one stream too many as its own INTERNAL_ERROR. Google says PROTOCOL_ERROR. */
  #blameClientForProtocolErrors(): void {
    const destroy = this.#session.destroy.bind(this.#session);
    this.#session.destroy = (error?: NodeJS.ErrnoException, code?: number) => {
      if (error?.code !== 'ERR_HTTP2_ERROR' || this.#session.destroyed) return destroy(error, code);
      this.#host.counts.protocolErrors++;
      this.#session.goaway(NGHTTP2_PROTOCOL_ERROR);
      destroy(error, code);
    };
  }

  /** A half close lets the client read everything first. Closing outright with its bytes unread would send a reset. */
  #hangUp(): void {
    setTimeout(() => this.socket.end(), 10).unref();
    setTimeout(() => this.socket.destroy(), 5000).unref();
  }

  #onPing(): void {
    const { counts, settings } = this.#host;
    counts.pings++;
    if (this.#leaving || settings.maxIdlePings === null) return;
    this.#idlePings++;
    if (this.#idlePings <= settings.maxIdlePings) return;
    counts.tooManyPings++;
    this.goaway(NGHTTP2_ENHANCE_YOUR_CALM, 'too_many_pings');
  }

  #onStream(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
    const host = this.#host;
    stream.on('error', ignore);
    if (this.#leaving && this.#highestStreamId > 0) {
      host.counts.unprocessed++;
      stream.resume();
      return;
    }
    this.#idlePings = 0;
    if (!this.#leaving) this.#highestStreamId = stream.id ?? 0;
    this.#openStreams++;
    host.counts.peakStreams = Math.max(host.counts.peakStreams, this.#openStreams);
    stream.on('close', () => {
      this.#openStreams--;
      if (this.#openStreams > 0) return;
      if (this.#goawaySent) this.#hangUp();
      else this.#idleTimer?.refresh();
    });

    const path = headers[':path'] ?? '';
    const fault = isControlPath(path) || path === '/token' ? undefined : host.nextFault();
    if (fault === 'goaway') this.goaway(host.settings.goawayCode, 'max_age');
    if (fault === 'cut') setImmediate(() => host.cut(this.socket));
    readBody(stream, path, (body) => {
      // Node also ends the body of a stream that was reset part way.
      if (stream.closed || stream.destroyed) return;
      const method = headers[':method'] ?? '';
      host.serve({ method, path, headers, body, finish: (reply, kind) => this.#finish(stream, reply, kind) });
    });
  }

  #finish(stream: ServerHttp2Stream, reply: Reply, kind: ModelAnswer['kind'] = 'answer'): void {
    if (stream.closed || stream.destroyed || kind === 'hang') return;
    if (kind === 'answer' || kind === 'headers-only') {
      stream.respond({ ':status': reply.status, ...reply.headers });
      if (kind === 'answer' && !stream.writableEnded) stream.end(reply.body);
    } else if (kind === 'cut') setImmediate(() => this.#host.cut(this.socket));
    else setImmediate(() => stream.close(kind === 'refuse-stream' ? NGHTTP2_REFUSED_STREAM : NGHTTP2_INTERNAL_ERROR));
  }
}
