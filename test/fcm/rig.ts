import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import net, { type AddressInfo, type Server, type Socket } from 'node:net';
import { test as base, vi } from 'vitest';
import { type Emulator, type EmulatorOptions, startEmulator } from '../../src/emulator/index.js';
import { connectFcm, type FcmOptions } from '../../src/fcm/index.js';
import type { OpenTransport, Refusal, Transport, Trouble, Verdict } from '../../src/fcm/transport.js';
import { systemClock } from '../../src/runtime/clock.js';
import { SkippingClock } from '../support/skipping-clock.js';

export const until = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 120_000, interval: 5 });
export const bodyFor = (token: string, data?: object) => JSON.stringify({ message: { token, data } });
export const refusals = (verdicts: Verdict[]) => verdicts.filter((each): each is Refusal => typeof each !== 'string');

interface Job {
  body: string;
  resolve(verdict: Verdict): void;
}

/** Stands in for the engine: sends as fast as the transport allows, and sends `unsent` requests again. */
class Driver {
  readonly transport: Transport;
  readonly troubles: (Trouble | undefined)[] = [];
  answered = 0;
  /** Requests that were written, and that the server did not read. */
  unread = 0;
  peakInFlight = 0;
  private readonly queue: Job[] = [];
  private readonly inFlight = new Map<number, Job>();
  private nextId = 0;
  private nextToken = 0;

  constructor(open: OpenTransport) {
    this.transport = open({
      ready: () => this.pump(),
      trouble: (trouble) => this.troubles.push(trouble),
      answers: ({ ids, verdicts }) => {
        for (const [index, id] of ids.entries()) this.settle(id, verdicts[index] as Verdict);
        this.pump();
      },
    });
  }

  /** Sends to so many new tokens, named `token-0` onwards. */
  send(count: number, data?: object): Promise<Verdict[]> {
    return this.sendBodies(Array.from({ length: count }, () => bodyFor(`token-${this.nextToken++}`, data)));
  }

  sendBodies(bodies: string[]): Promise<Verdict[]> {
    const verdicts = bodies.map((body) => new Promise<Verdict>((resolve) => this.queue.push({ body, resolve })));
    this.pump();
    return Promise.all(verdicts);
  }

  private settle(id: number, verdict: Verdict): void {
    const job = this.inFlight.get(id);
    if (!job) throw new Error(`Request ${id} got a second verdict`);
    this.inFlight.delete(id);
    this.answered++;
    if (typeof verdict !== 'string' && verdict.kind === 'unsent') {
      if (verdict.reason !== 'NOT_WRITTEN') this.unread++;
      this.queue.push(job);
    } else job.resolve(verdict);
  }

  private pump(): void {
    this.transport.want(this.queue.length);
    const jobs = this.queue.splice(0, this.transport.free());
    if (jobs.length === 0) return;
    const firstId = this.nextId;
    for (const job of jobs) this.inFlight.set(this.nextId++, job);
    this.peakInFlight = Math.max(this.peakInFlight, this.inFlight.size);
    this.transport.send({ firstId, bodies: jobs.map(({ body }) => body), notAfter: Number.POSITIVE_INFINITY });
  }
}

/** Starts the things that a test needs, and stops them after it. */
class Rig {
  readonly closers: (() => unknown)[] = [];
  /** The time of every transport that has no threads. */
  readonly clock = new SkippingClock();

  async emulator(options: EmulatorOptions = {}): Promise<Emulator> {
    const emulator = await startEmulator(options);
    this.closers.push(emulator.close);
    return emulator;
  }

  connect({ url, ca }: { url: string; ca?: string }, options: Partial<FcmOptions> = {}) {
    const clock = options.threads ? systemClock : this.clock;
    return connectFcm({ endpoint: url, ca, clock, threads: 0, timeoutMs: 15_000, proxy: '', ...options });
  }

  async driver(server: { url: string; ca?: string }, options?: Partial<FcmOptions>): Promise<Driver> {
    return this.drive((await this.connect(server, options)).open);
  }

  drive(open: OpenTransport): Driver {
    const driver = new Driver(open);
    this.closers.push(() => driver.transport.close());
    return driver;
  }

  async listen(server: Server): Promise<{ url: string }> {
    server.on('connection', (socket: Socket) => {
      socket.on('error', () => {});
      this.closers.push(() => socket.destroy());
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    this.closers.push(() => server.close());
    return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
  }

  /** A proxy that tunnels to ports on this machine, and asks for `login` if one is given. */
  async proxy(login?: string): Promise<{ url: string; targets: string[] }> {
    const targets: string[] = [];
    const server = http.createServer().on('connect', (request, client) => {
      if (login && request.headers['proxy-authorization'] !== `Basic ${btoa(login)}`) {
        return void client.end('HTTP/1.1 407 No\r\n\r\n');
      }
      targets.push(request.url);
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      const upstream = net.connect(request.url.split(':')[1], '127.0.0.1').on('error', () => client.destroy());
      client.on('close', () => upstream.destroy());
      client.pipe(upstream).pipe(client);
    });
    return { ...(await this.listen(server)), targets };
  }

  /** A bare HTTP/2 server, for faults that the emulator does not have. */
  raw(onStream: (stream: http2.ServerHttp2Stream) => void): Promise<{ url: string }> {
    const server = http2.createServer();
    server.on('stream', (stream) => onStream(stream.on('error', () => {}).resume()));
    return this.listen(server);
  }
}

export const test = base.extend<{ rig: Rig }>({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads the fixtures that are used from this pattern
  rig: async ({}, use) => {
    const rig = new Rig();
    await use(rig);
    for (const close of rig.closers.reverse()) await close();
  },
});
