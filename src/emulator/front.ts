import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import net, { type AddressInfo, type Socket } from 'node:net';
import tls from 'node:tls';
import { invalid, messageOf } from '../contract/errors.js';
import { Connection, type ConnectionCounts, type ConnectionHost } from './connection.js';
import { type Exchange, readBody } from './exchange.js';
import { countRequests } from './frames.js';
import type { EmulatorSettings } from './settings.js';

export interface KeyPair {
  key: string;
  cert: string;
}

const protocolError = 1;
const ignore = () => {};

const zeroCounts = (open: number): ConnectionCounts => ({
  opened: 0,
  open,
  peakOpen: open,
  peakStreams: 0,
  http1Requests: 0,
  goaways: 0,
  unprocessed: 0,
  protocolErrors: 0,
  cuts: 0,
  pings: 0,
  tooManyPings: 0,
});

/**
 * The emulator's network side: one port that speaks HTTP/2 and HTTP/1.1, told apart by a socket's first bytes. It hands
 * each whole request to `serve`, and plays the faults that belong to a connection and not to a request: late settings,
 * GOAWAYs and cuts.
 */
export class Front implements ConnectionHost {
  readonly counts = zeroCounts(0);
  readonly #listener: net.Server;
  readonly #http1 = http.createServer({ keepAliveTimeout: 240_000 }, (...pair) => this.#onHttp1(...pair));
  readonly #sockets = new Set<Socket>();
  readonly #connections = new Set<Connection>();
  #sends = 0;

  constructor(
    public settings: EmulatorSettings,
    readonly serve: (exchange: Exchange) => void,
    keyPair: KeyPair | undefined,
  ) {
    const accept = (socket: Socket) => this.#sniff(socket);
    try {
      this.#listener = keyPair
        ? tls.createServer({ ...keyPair, ALPNProtocols: ['h2', 'http/1.1'], noDelay: true }, accept)
        : net.createServer({ noDelay: true }, accept);
    } catch (error) {
      throw invalid(`The TLS key and certificate must be a matching PEM pair: ${messageOf(error)}`, { cause: error });
    }
    this.#listener.on('connection', (socket: Socket) => {
      this.#sockets.add(socket);
      socket.on('close', () => this.#sockets.delete(socket));
    });
  }

  async listen(port: number, host: string): Promise<number> {
    try {
      await once(this.#listener.listen(port, host), 'listening');
    } catch (error) {
      throw invalid(`The emulator cannot listen on ${host}, port ${port}: ${messageOf(error)}`, { cause: error });
    }
    return (this.#listener.address() as AddressInfo).port;
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#listener.close(resolve));
    for (const { socket } of this.#connections) socket.destroy();
    for (const socket of this.#sockets) socket.destroy();
    await closed;
  }

  update(settings: EmulatorSettings): void {
    this.settings = settings;
    for (const connection of this.#connections) connection.applySettings();
  }

  reset(): void {
    this.#sends = 0;
    Object.assign(this.counts, zeroCounts(this.counts.open));
  }

  goawayAll(code: number, reason: string): void {
    for (const connection of this.#connections) connection.goaway(code, reason);
  }

  cutAll(): void {
    for (const { socket } of this.#connections) this.cut(socket);
  }

  cut(socket: Socket): void {
    if (socket.destroyed) return;
    this.counts.cuts++;
    // Only a plain socket that is still writing can send a TCP reset.
    if (socket instanceof tls.TLSSocket || socket.writableEnded) socket.destroy();
    else socket.resetAndDestroy();
  }

  nextFault(): 'goaway' | 'cut' | undefined {
    const { cutEvery, goawayEvery } = this.settings;
    this.#sends++;
    if (cutEvery && this.#sends % cutEvery === 0) return 'cut';
    return goawayEvery && this.#sends % goawayEvery === 0 ? 'goaway' : undefined;
  }

  /** HTTP/2 opens with `PRI`, which is no HTTP/1.1 method. */
  #sniff(socket: Socket): void {
    socket.on('error', ignore);
    const onReadable = () => {
      const opening: Buffer | null = socket.read(3);
      if (opening === null) return;
      socket.off('readable', onReadable);
      if (opening.length < 3) {
        socket.destroy();
        return;
      }
      socket.unshift(opening);
      if (opening.toString('latin1') === 'PRI') this.#acceptHttp2(socket);
      else this.#http1.emit('connection', socket);
    };
    socket.on('readable', onReadable);
  }

  #acceptHttp2(socket: Socket): void {
    const { counts } = this;
    counts.opened++;
    counts.open++;
    counts.peakOpen = Math.max(counts.peakOpen, counts.open);
    socket.on('close', () => counts.open--);
    const delayMs = this.settings.settingsDelayMs;
    if (delayMs === 'never') socket.on('data', ignore).resume();
    else if (delayMs === 0) this.#startHttp2(socket);
    else setTimeout(() => this.#startLate(socket), delayMs).unref();
  }

  /** A client that has had no settings yet may have opened more streams than they allow, which ends the connection. */
  #startLate(socket: Socket): void {
    // With no size, Node 26 gives only the first chunk.
    const early: Buffer | null = socket.read(socket.readableLength);
    if (early === null || socket.destroyed) return;
    socket.unshift(early);
    const connection = this.#startHttp2(socket);
    if (countRequests(early) <= this.settings.maxStreams) return;
    this.counts.protocolErrors++;
    setImmediate(() => connection.goaway(protocolError, 'exceeded_max_concurrent_streams'));
  }

  #startHttp2(socket: Socket): Connection {
    const connection = new Connection(socket, this);
    this.#connections.add(connection);
    socket.on('close', () => this.#connections.delete(connection));
    return connection;
  }

  #onHttp1(request: IncomingMessage, response: ServerResponse): void {
    const { method = '', url: path = '', headers, socket } = request;
    if (path.startsWith('/v1/')) this.counts.http1Requests++;
    const finish: Exchange['finish'] = (reply, kind = 'answer') => {
      if (kind === 'answer') response.writeHead(reply.status, reply.headers).end(reply.body);
      else if (kind === 'headers-only') response.writeHead(reply.status, reply.headers).flushHeaders();
      else if (kind !== 'hang') this.cut(socket);
    };
    readBody(request, path, (body) => this.serve({ method, path, headers, body, finish }));
  }
}
