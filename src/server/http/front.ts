// One port that speaks HTTP/1.1 and HTTP/2, plain or over TLS.
import { once } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import http2, { Http2ServerRequest, Http2ServerResponse, type ServerHttp2Session } from 'node:http2';
import net, { type AddressInfo, type Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import { invalid, messageOf } from '../../contract/errors.js';
import { httpModules } from '../../runtime/http-modules.js';
import { limits } from '../limits.js';

export interface Reply {
  status: number;
  headers: OutgoingHttpHeaders;
  body: string;
}

/** A request in either protocol, with no framework around it. */
export interface Exchange {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: Readable;
  /** The address at the other end of its connection. */
  peer(): string | undefined;
  /** Whatever is still to come of the body is not read. */
  reply(reply: Reply): void;
}

export interface Handlers {
  /** Whether this path goes to `direct`. */
  isDirect(path: string): boolean;
  direct(exchange: Exchange): void;
  routed(request: IncomingMessage, response: ServerResponse): void;
}

/** PEM text. */
export interface KeyPair {
  key: string;
  cert: string;
}

const ignore = () => {};

function checked(keyPair: KeyPair): KeyPair {
  try {
    tls.createSecureContext(keyPair);
    return keyPair;
  } catch (error) {
    throw invalid(`The TLS key and certificate cannot be used: ${messageOf(error)}`, { cause: error });
  }
}

export const urlOf = (scheme: string, host: string, port: number) =>
  `${scheme}://${net.isIPv6(host) ? `[${host}]` : host}:${port}`;

export class Front {
  readonly #listener: net.Server;
  readonly #http1 = httpModules().http.createServer({
    headersTimeout: limits.headersMs,
    requestTimeout: limits.uploadMs,
    keepAliveTimeout: limits.idleMs,
    connectionsCheckingInterval: 2000,
  });
  readonly #http2 = http2.createServer({
    settings: { maxConcurrentStreams: limits.streamsPerConnection, initialWindowSize: 1 << 20 },
    maxSessionMemory: 100,
  });
  readonly #sockets = new Set<Socket>();
  readonly #sessions = new Set<ServerHttp2Session>();
  #draining = false;
  #closing = false;

  constructor(handlers: Handlers, keyPair: KeyPair | undefined) {
    const secure = { ALPNProtocols: ['h2', 'http/1.1'], handshakeTimeout: limits.headersMs, noDelay: true };
    this.#listener = keyPair
      ? tls.createServer({ ...checked(keyPair), ...secure })
      : net.createServer({ noDelay: true });
    this.#listener.maxConnections = limits.connections;
    this.#listener.on(keyPair ? 'secureConnection' : 'connection', (socket: Socket) => this.#sort(socket));
    this.#listener.on('tlsClientError', (_, socket: Socket) => socket.destroy());
    this.#listener.on('connection', (socket: Socket) => {
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
    });
    this.#serveHttp1(handlers);
    this.#serveHttp2(handlers);
  }

  async listen(port: number, host: string): Promise<number> {
    await once(this.#listener.listen(port, host), 'listening').catch((error: unknown) => {
      throw invalid(`Cannot listen on ${host}, port ${port}: ${messageOf(error)}. Choose another --port or --host`);
    });
    // Running out of descriptors loses one connection, not the server.
    this.#listener.on('error', (error) => process.emitWarning(error));
    // This is when an HTTP/1.1 server begins to enforce its timeouts.
    this.#http1.emit('listening');
    return (this.#listener.address() as AddressInfo).port;
  }

  /** For new connections. Those that are open carry on. */
  setKeyPair(keyPair: KeyPair | undefined): void {
    if (keyPair && this.#listener instanceof tls.Server) this.#listener.setSecureContext(checked(keyPair));
    else if (keyPair || this.#listener instanceof tls.Server) throw invalid('Turning TLS on or off needs a restart');
  }

  /** From now on an HTTP/1.1 connection ends after its reply, so that its client's next one can go to another server. */
  drain(): void {
    this.#draining = true;
  }

  /** Takes no more connections, lets requests finish for a while, and then cuts what is left. */
  async close(): Promise<void> {
    this.drain();
    this.#closing = true;
    this.#listener.close();
    this.#http1.close();
    for (const session of this.#sessions) session.close();
    for (const cutAtMs = performance.now() + limits.drainMs; performance.now() < cutAtMs; await sleep(20)) {
      this.#http1.closeIdleConnections();
      if (this.#sockets.size === 0) return;
    }
    // To a proxy that speaks HTTP/1.0, an orderly close would be the end of a whole reply.
    for (const socket of this.#sockets) socket.resetAndDestroy();
  }

  /** Hands the socket to the protocol that its first bytes show: no HTTP/1.1 method begins like HTTP/2's preface. */
  #sort(socket: Socket): void {
    const givenUpAtMs = performance.now() + limits.headersMs;
    const watch = setInterval(() => {
      if (this.#closing || performance.now() > givenUpAtMs) socket.destroy();
    }, 250).unref();
    const look = () => {
      const start = socket.read(3) as Buffer | null;
      if (!start) return;
      clearInterval(watch);
      socket.removeListener('readable', look).unshift(start);
      if (start.length < 3) socket.destroy();
      else (String(start) === 'PRI' ? this.#http2 : this.#http1).emit('connection', socket);
    };
    socket.on('error', ignore).on('readable', look);
    socket.once('close', () => clearInterval(watch));
  }

  #serveHttp1({ isDirect, direct, routed }: Handlers): void {
    this.#http1.timeout = limits.uploadMs;
    this.#http1.on('request', (request, response) => {
      const { method = '', url: path = '', headers } = request;
      if (!isDirect(path)) return routed(request, response);
      const reply = ({ status, headers, body }: Reply) => {
        headers['content-length'] = Buffer.byteLength(body);
        if (this.#draining || !request.complete) headers.connection = 'close';
        response.writeHead(status, headers).end(body);
      };
      direct({ method, path, headers, body: request, peer: () => request.socket.remoteAddress, reply });
    });
  }

  #serveHttp2({ isDirect, direct, routed }: Handlers): void {
    this.#http2.on('session', (session) => {
      this.#sessions.add(session.once('close', () => this.#sessions.delete(session)));
      session.setLocalWindowSize(8 << 20);
      session.setTimeout(limits.idleMs, () => {
        session.close();
        // Closing waits for open streams, and a client that never reads would keep one open for good.
        const timer = setTimeout(() => session.destroy(), limits.uploadMs).unref();
        session.once('close', () => clearTimeout(timer));
      });
      if (this.#closing) session.close();
    });
    this.#http2.on('stream', (stream, headers, _flags, rawHeaders: string[] = []) => {
      const { ':method': method = '', ':path': path = '' } = headers;
      stream.on('error', ignore);
      if (!isDirect(path)) {
        // These stand in for HTTP/1.1's request and response, which is what they are made for.
        const pair = [new Http2ServerRequest(stream, headers, {}, rawHeaders), new Http2ServerResponse(stream)];
        stream.once('finish', () => endUnread(stream));
        return routed(...(pair as unknown as Parameters<typeof routed>));
      }
      const reply = ({ status, headers, body }: Reply) => {
        if (stream.destroyed || stream.closed) return;
        headers[':status'] = status;
        stream.respond(headers);
        if (method !== 'HEAD') stream.end(body);
        if (!stream.readableEnded) endUnread(stream);
      };
      direct({ method, path, headers, body: stream, peer: () => stream.session?.socket.remoteAddress, reply });
    });
  }
}

/** Gives the answer time to leave, and then stops a client that would go on sending. */
function endUnread(stream: http2.ServerHttp2Stream): void {
  if (stream.destroyed) return;
  const timer = setTimeout(() => stream.state.remoteClose || stream.close(), 1000).unref();
  stream.once('close', () => clearTimeout(timer)).resume();
}
