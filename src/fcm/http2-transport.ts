import { type EventLoopUtilization, performance } from 'node:perf_hooks';
import { systemClock } from '../clock.js';
import { messageOf } from '../contract/errors.js';
import { safeLine } from './answer.js';
import { backoffMs } from './backoff.js';
import { BearerKeeper } from './bearer.js';
import type { FetchToken } from './credentials.js';
import type { Host, StartHost } from './host.js';
import type { Order, Report } from './pool.js';
import type { Route } from './route.js';
import { Sizing } from './sizing.js';
import type { Refusal, RequestBatch, Transport, TransportListener, Trouble } from './transport.js';

const tickMs = 50;
const lullMs = 250;
const maxCharsInFlight = 64 * 2 ** 20;
const largeBodyChars = 8192;
/** A message between threads costs more than it saves for fewer requests than this. */
const minSplit = 32;
const busyEnoughForAnotherThread = 0.7;

export interface DispatcherOptions {
  route: Route;
  fetchToken: FetchToken | undefined;
  startHost: StartHost;
  maxHosts: number;
}

/** One pool, as the dispatcher sees it. */
interface Shard {
  host: Host;
  /** The length of each request in flight, by id. */
  open: Map<number, number>;
  capacity: number;
  trouble: Trouble | undefined;
  /** Its load when the round began. Unknown until it is given work. */
  load: EventLoopUtilization | undefined;
}

const roomIn = ({ capacity, open }: Shard) => Math.max(0, capacity - open.size);

/** The transport: spreads requests over pools, sizes them, and keeps them supplied with a bearer. */
export class Http2Transport implements Transport {
  #shards: Shard[] = [];
  readonly #sizing = new Sizing();
  readonly #keeper: BearerKeeper | undefined;
  #wanted = 0;
  #inFlight = 0;
  #charsInFlight = 0;
  #workedAt = 0;
  #size = { streams: 0, hasWork: false };
  #ticker: NodeJS.Timeout | undefined;
  #deaths = 0;
  #nextStartAt = 0;
  #threadTrouble: Trouble | undefined;
  #trouble: Trouble | undefined;
  #isClosed = false;
  readonly #options: DispatcherOptions;
  readonly #listener: TransportListener;

  constructor(options: DispatcherOptions, listener: TransportListener) {
    this.#options = options;
    this.#listener = listener;
    const { fetchToken } = options;
    this.#keeper = fetchToken && new BearerKeeper(fetchToken, () => this.#onBearerChange());
  }

  free(): number {
    if (this.#keeper && !this.#keeper.bearer) return 0;
    let room = 0;
    for (const shard of this.#shards) room += roomIn(shard);
    const roomInMemory = Math.floor((maxCharsInFlight - this.#charsInFlight) / largeBodyChars);
    return Math.max(0, Math.min(room, this.#sizing.limit - this.#inFlight, roomInMemory));
  }

  want(requests: number): void {
    this.#wanted = requests;
    if (requests <= 0 || this.#isClosed) return;
    this.#keeper?.start();
    this.#ticker ??= setInterval(() => this.#tick(), tickMs).unref();
    this.#resize(systemClock.monotonic());
  }

  send({ firstId, bodies, notAfter }: RequestBatch): void {
    if (this.#isClosed) return;
    const evenShare = Math.ceil((this.#inFlight + bodies.length) / this.#shards.length);
    for (let start = 0; start < bodies.length; ) {
      const shard = this.#idlestShard();
      if (!shard) {
        const ids = bodies.map((_, index) => firstId + index);
        setImmediate(() => this.#refuse(ids, { kind: 'unsent', reason: 'NOT_WRITTEN', detail: 'No connection' }));
        return;
      }
      const count = Math.min(roomIn(shard) || bodies.length, Math.max(evenShare - shard.open.size, minSplit));
      const part = bodies.slice(start, start + count);
      let id = firstId + start;
      for (const { length } of part) {
        shard.open.set(id++, length);
        this.#charsInFlight += length;
      }
      this.#inFlight += part.length;
      shard.load ??= shard.host.load();
      shard.host.order({ type: 'send', firstId: firstId + start, bodies: part, notAfter });
      start += part.length;
    }
    this.#wanted = Math.max(0, this.#wanted - bodies.length);
    this.#sizing.noteDemand(this.#inFlight, this.#wanted);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#ticker);
    this.#keeper?.stop();
    await Promise.all(this.#shards.splice(0).map(({ host }) => host.close()));
  }

  #idlestShard(): Shard | undefined {
    let best = this.#shards[0];
    for (const shard of this.#shards) {
      if (best && roomIn(shard) > 0 && (roomIn(best) === 0 || shard.open.size < best.open.size)) best = shard;
    }
    return best;
  }

  #tick(): void {
    const now = systemClock.monotonic();
    const freeBefore = this.free();
    if (this.#sizing.isRoundOver(now)) this.#endRound(now);
    this.#resize(now);
    if (!this.#size.hasWork) {
      this.#sizing.rest(now);
      for (const shard of this.#shards) shard.load = undefined;
    }
    if (this.#size.streams === 0) {
      clearInterval(this.#ticker);
      this.#ticker = undefined;
    }
    this.#announce(freeBefore);
  }

  #endRound(now: number): void {
    let busy = 0;
    let working = 0;
    for (const shard of this.#shards) {
      if (!shard.load) continue;
      const load = shard.host.load();
      busy += performance.eventLoopUtilization(load, shard.load).utilization || 0;
      working++;
      shard.load = load;
    }
    if (working === 0) return;
    this.#sizing.endRound(busy / working, now);
    if (working === this.#shards.length && busy / working > busyEnoughForAnotherThread) this.#addShard(now);
  }

  #resize(now: number): void {
    if (this.#wanted > 0 || this.#inFlight > 0) this.#workedAt = now;
    const hasWork = now - this.#workedAt < lullMs;
    if (hasWork && this.#shards.length === 0) this.#addShard(now);
    this.#sizing.noteDemand(this.#inFlight, this.#wanted);
    const streams = Math.ceil(this.#sizing.streams(now) / Math.max(1, this.#shards.length));
    if (streams === this.#size.streams && hasWork === this.#size.hasWork) return;
    this.#size = { streams, hasWork };
    this.#orderAll({ type: 'size', ...this.#size });
  }

  #addShard(now: number): void {
    const { route, startHost, maxHosts } = this.#options;
    if (this.#shards.length >= maxHosts || now < this.#nextStartAt) return;
    let host: Host;
    try {
      host = startHost(
        route,
        (report) => this.#onReport(shard, report),
        (error) => this.#onDeath(shard, error),
      );
    } catch (error) {
      this.#noteThreadFailure(error);
      return;
    }
    const shard: Shard = { host, open: new Map(), capacity: 0, trouble: undefined, load: undefined };
    this.#shards.push(shard);
    if (this.#keeper?.bearer) host.order({ type: 'bearer', ...this.#keeper.bearer });
    // The next resize then tells every pool its share.
    this.#size = { streams: -1, hasWork: true };
  }

  #onReport(shard: Shard, { ids, verdicts, latenciesMs, capacity, trouble, refusedSerial }: Report): void {
    if (this.#isClosed) return;
    const freeBefore = this.free();
    shard.capacity = capacity;
    shard.trouble = trouble;
    this.#threadTrouble = undefined;
    this.#keeper?.refuse(refusedSerial);
    let answered = 0;
    let totalLatencyMs = 0;
    for (let index = 0; index < ids.length; index++) {
      this.#release(shard, ids[index] as number);
      const verdict = verdicts[index];
      if (typeof verdict !== 'string' && verdict?.status === undefined) continue;
      answered++;
      totalLatencyMs += latenciesMs[index] as number;
    }
    if (answered > 0) this.#deaths = 0;
    this.#sizing.noteAnswers(answered, totalLatencyMs, systemClock.monotonic());
    if (ids.length > 0) this.#listener.answers({ ids, verdicts, latenciesMs });
    this.#announce(ids.length > 0 ? Number.POSITIVE_INFINITY : freeBefore);
  }

  #release(shard: Shard, id: number): void {
    this.#charsInFlight -= shard.open.get(id) ?? 0;
    this.#inFlight--;
    shard.open.delete(id);
  }

  #onDeath(shard: Shard, error: unknown): void {
    if (this.#isClosed) return;
    this.#shards = this.#shards.filter((other) => other !== shard);
    this.#size = { streams: -1, hasWork: true };
    const detail = this.#noteThreadFailure(error);
    const ids = [...shard.open.keys()];
    for (const id of ids) this.#release(shard, id);
    this.#refuse(ids, { kind: 'unclear', reason: 'THREAD_DIED', detail });
    this.#announce(Number.POSITIVE_INFINITY);
  }

  #noteThreadFailure(error: unknown): string {
    const detail = safeLine(`A sending thread failed: ${messageOf(error)}`);
    this.#nextStartAt = systemClock.monotonic() + backoffMs(++this.#deaths, 50, 5000);
    if (this.#deaths > 1) {
      const advice = 'In a bundled app, set threads to 0';
      this.#threadTrouble = { kind: 'unreachable', reason: 'THREAD_DIED', detail: `${detail}. ${advice}` };
    }
    return detail;
  }

  #refuse(ids: number[], refusal: Refusal): void {
    if (this.#isClosed || ids.length === 0) return;
    this.#listener.answers({ ids, verdicts: ids.map(() => refusal), latenciesMs: ids.map(() => 0) });
  }

  #onBearerChange(): void {
    if (this.#keeper?.bearer) this.#orderAll({ type: 'bearer', ...this.#keeper.bearer });
    this.#announce(0);
  }

  #orderAll(order: Order): void {
    for (const { host } of this.#shards) host.order(order);
  }

  /** Tells the listener of any change in the trouble, and of more room than there was. */
  #announce(freeBefore: number): void {
    if (this.#isClosed) return;
    const isConnected = this.#shards.some((shard) => shard.capacity > 0 && !shard.trouble);
    const poolTrouble = this.#shards.find((shard) => shard.trouble)?.trouble ?? this.#threadTrouble;
    const trouble = this.#keeper?.trouble ?? (isConnected ? undefined : poolTrouble);
    if (trouble?.reason !== this.#trouble?.reason || trouble?.kind !== this.#trouble?.kind) {
      this.#trouble = trouble;
      this.#listener.trouble(trouble);
    }
    if (this.free() > freeBefore) this.#listener.ready();
  }
}
