import assert from 'node:assert';
import { type EventLoopUtilization, performance } from 'node:perf_hooks';
import { messageOf } from '../contract/errors.js';
import { Alarm, type Clock } from '../runtime/clock.js';
import { safeLine } from './answer.js';
import { backoffMs } from './backoff.js';
import { BearerKeeper } from './bearer.js';
import type { FetchToken } from './credentials.js';
import type { Upstream } from './network.js';
import type { PoolCommand, PoolReport } from './pool.js';
import { Sizing } from './sizing.js';
import { ThreadDemand } from './thread-demand.js';
import type { PoolThread, StartThread } from './threads.js';
import type { Refusal, RequestBatch, Transport, TransportListener, Trouble } from './transport.js';

const tickMs = 50;
/** A gap in the work that is shorter than this is not idleness. */
const lullMs = 250;
/** Bounds the memory of bodies in flight. A request not yet written is assumed to be twice FCM's 4 KB payload. */
const maxCharsInFlight = 64 * 2 ** 20;
const largeBodyChars = 8192;
/** A message between threads costs more than it saves for fewer requests than this. */
const minSplit = 32;

export interface Http2TransportOptions {
  upstream: Upstream;
  fetchToken: FetchToken | undefined;
  startThread: StartThread;
  maxThreads: number;
  clock: Clock;
}

/** One thread's pool, as the transport sees it. */
interface Shard {
  thread: PoolThread;
  /** The length of each request in flight, by id. */
  open: Map<number, number>;
  capacity: number;
  trouble: Trouble | undefined;
  /** Its load when the round began. Unknown until it is given work. */
  load: EventLoopUtilization | undefined;
}

const roomIn = ({ capacity, open }: Shard) => Math.max(0, capacity - open.size);

/**
 * The engine's transport to FCM. It starts with no thread, and adds them as `ThreadDemand` says. Each has a pool of
 * connections. The transport spreads requests evenly over the pools, tells them how many streams to keep (see `Sizing`),
 * and supplies them all with one bearer. When a thread dies, its requests are unclear and it is replaced.
 */
export class Http2Transport implements Transport {
  #shards: Shard[] = [];
  readonly #sizing = new Sizing();
  readonly #threadDemand = new ThreadDemand();
  /** This thread's load when the last round ended. */
  #ownLoad = performance.eventLoopUtilization();
  readonly #bearers: BearerKeeper | undefined;
  #wanted = 0;
  #inFlight = 0;
  #charsInFlight = 0;
  #workedAtMs = 0;
  /** What every pool was last told. Cleared when the pools change, so that they are all told again. */
  #size: { streams: number; hasWork: boolean } | undefined;
  readonly #nextTick: Alarm;
  readonly #clock: Clock;
  #deaths = 0;
  #nextStartAtMs = 0;
  #threadTrouble: Trouble | undefined;
  #trouble: Trouble | undefined;
  #isClosed = false;
  readonly #options: Http2TransportOptions;
  readonly #listener: TransportListener;

  constructor(options: Http2TransportOptions, listener: TransportListener) {
    this.#options = options;
    this.#listener = listener;
    const { fetchToken, clock } = options;
    this.#clock = clock;
    this.#nextTick = new Alarm(clock, () => this.#tick());
    this.#bearers = fetchToken && new BearerKeeper(fetchToken, () => this.#onBearerChange(), clock);
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  free(): number {
    if (this.#bearers && !this.#bearers.bearer) return 0;
    let room = 0;
    for (const shard of this.#shards) room += roomIn(shard);
    const roomInMemory = Math.floor((maxCharsInFlight - this.#charsInFlight) / largeBodyChars);
    return Math.max(0, Math.min(room, this.#sizing.limit - this.#inFlight, roomInMemory));
  }

  want(requests: number): void {
    this.#wanted = requests;
    if (requests <= 0 || this.#isClosed) return;
    this.#bearers?.start();
    const nowMs = this.#clock.monotonic();
    this.#nextTick.by(nowMs + tickMs);
    this.#resize(nowMs);
  }

  send({ firstId, bodies, notAfter }: RequestBatch): void {
    if (this.#isClosed) return;
    const evenShare = Math.ceil((this.#inFlight + bodies.length) / this.#shards.length);
    for (let start = 0; start < bodies.length; ) {
      const shard = this.#idlestShard();
      if (!shard) {
        const ids = bodies.map((_, index) => firstId + index);
        setImmediate(() => this.#answerAll(ids, { kind: 'unsent', reason: 'NOT_WRITTEN', detail: 'No connection' }));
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
      if (!shard.load) shard.load = shard.thread.load();
      shard.thread.run({ type: 'send', firstId: firstId + start, bodies: part, notAfter });
      start += part.length;
    }
    this.#wanted = Math.max(0, this.#wanted - bodies.length);
    this.#sizing.noteDemand(this.#inFlight, this.#wanted);
  }

  replaceBearer(): void {
    this.#bearers?.replace();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#nextTick.clear();
    this.#bearers?.stop();
    await Promise.all(this.#shards.splice(0).map(({ thread }) => thread.close()));
  }

  #idlestShard(): Shard | undefined {
    let best = this.#shards[0];
    for (const shard of this.#shards) {
      if (best && roomIn(shard) > 0 && (roomIn(best) === 0 || shard.open.size < best.open.size)) best = shard;
    }
    return best;
  }

  #tick(): void {
    const nowMs = this.#clock.monotonic();
    const freeBefore = this.free();
    if (this.#sizing.isRoundOver(nowMs)) this.#endRound(nowMs);
    const { streams, hasWork } = this.#resize(nowMs);
    if (!hasWork) {
      this.#sizing.noteIdle(nowMs);
      for (const shard of this.#shards) shard.load = undefined;
    }
    if (streams > 0) this.#nextTick.by(nowMs + tickMs);
    this.#tellListener(freeBefore);
  }

  #endRound(nowMs: number): void {
    let busy = 0;
    let working = 0;
    for (const shard of this.#shards) {
      if (!shard.load) continue;
      const load = shard.thread.load();
      busy += performance.eventLoopUtilization(load, shard.load).utilization || 0;
      working++;
      shard.load = load;
    }
    if (working === 0) return;
    const ownLoad = performance.eventLoopUtilization();
    const feederBusy = performance.eventLoopUtilization(ownLoad, this.#ownLoad).utilization || 0;
    this.#ownLoad = ownLoad;
    this.#sizing.endRound(busy / working, feederBusy, nowMs);
    const cpuTimesMs = this.#shards.map(({ thread }) => thread.cpuMs());
    if (this.#threadDemand.wantsAnother(cpuTimesMs, nowMs)) this.#addShard(nowMs);
  }

  #resize(nowMs: number): { streams: number; hasWork: boolean } {
    if (this.#wanted > 0 || this.#inFlight > 0) this.#workedAtMs = nowMs;
    const hasWork = nowMs - this.#workedAtMs < lullMs;
    if (hasWork && this.#shards.length === 0) this.#addShard(nowMs);
    this.#sizing.noteDemand(this.#inFlight, this.#wanted);
    const streams = Math.ceil(this.#sizing.streams(nowMs) / Math.max(1, this.#shards.length));
    if (streams === this.#size?.streams && hasWork === this.#size.hasWork) return this.#size;
    this.#size = { streams, hasWork };
    this.#runInAll({ type: 'size', ...this.#size });
    return this.#size;
  }

  #addShard(nowMs: number): void {
    const { upstream, startThread, maxThreads } = this.#options;
    if (this.#shards.length >= maxThreads || nowMs < this.#nextStartAtMs) return;
    let thread: PoolThread;
    try {
      thread = startThread(
        upstream,
        (report) => this.#onReport(shard, report),
        (error) => this.#onDeath(shard, error),
        this.#clock,
      );
    } catch (error) {
      this.#noteThreadFailure(error);
      return;
    }
    const shard: Shard = { thread, open: new Map(), capacity: 0, trouble: undefined, load: undefined };
    this.#shards.push(shard);
    if (this.#bearers?.bearer) thread.run({ type: 'bearer', ...this.#bearers.bearer });
    this.#size = undefined;
  }

  #onReport(shard: Shard, { ids, verdicts, latenciesMs, capacity, trouble, invalidSerial }: PoolReport): void {
    if (this.#isClosed) return;
    const freeBefore = this.free();
    shard.capacity = capacity;
    shard.trouble = trouble;
    this.#threadTrouble = undefined;
    this.#bearers?.invalidate(invalidSerial);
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
    this.#sizing.noteAnswers(answered, totalLatencyMs, this.#clock.monotonic());
    if (ids.length > 0) this.#listener.answers({ ids, verdicts, latenciesMs });
    // Answers tell the listener that there is room, so it needs no other word of it.
    this.#tellListener(ids.length > 0 ? Number.POSITIVE_INFINITY : freeBefore);
  }

  #release(shard: Shard, id: number): void {
    const chars = shard.open.get(id);
    assert(chars !== undefined, 'A pool answered a request that it was not given');
    this.#charsInFlight -= chars;
    this.#inFlight--;
    shard.open.delete(id);
  }

  #onDeath(shard: Shard, error: unknown): void {
    if (this.#isClosed) return;
    this.#shards = this.#shards.filter((other) => other !== shard);
    this.#size = undefined;
    const detail = this.#noteThreadFailure(error);
    const ids = [...shard.open.keys()];
    for (const id of ids) this.#release(shard, id);
    this.#answerAll(ids, { kind: 'unclear', reason: 'THREAD_DIED', detail });
    this.#tellListener(Number.POSITIVE_INFINITY);
  }

  #noteThreadFailure(error: unknown): string {
    const detail = safeLine(`A sending thread failed: ${messageOf(error)}`);
    this.#deaths++;
    this.#nextStartAtMs = this.#clock.monotonic() + backoffMs(this.#deaths, 50, 5000);
    if (this.#deaths > 1) {
      const advice = 'With threads set to 0, none is needed';
      this.#threadTrouble = { kind: 'unreachable', reason: 'THREAD_DIED', detail: `${detail}. ${advice}` };
    }
    return detail;
  }

  #answerAll(ids: number[], refusal: Refusal): void {
    if (this.#isClosed || ids.length === 0) return;
    this.#listener.answers({ ids, verdicts: ids.map(() => refusal), latenciesMs: ids.map(() => 0) });
  }

  #onBearerChange(): void {
    if (this.#bearers?.bearer) this.#runInAll({ type: 'bearer', ...this.#bearers.bearer });
    this.#tellListener(0);
  }

  #runInAll(command: PoolCommand): void {
    for (const { thread } of this.#shards) thread.run(command);
  }

  /** Tells the listener of any change in the trouble, and of more room than there was. */
  #tellListener(freeBefore: number): void {
    if (this.#isClosed) return;
    const isConnected = this.#shards.some((shard) => shard.capacity > 0 && !shard.trouble);
    const poolTrouble = this.#shards.find((shard) => shard.trouble)?.trouble ?? this.#threadTrouble;
    const trouble = this.#bearers?.trouble ?? (isConnected ? undefined : poolTrouble);
    if (trouble?.reason !== this.#trouble?.reason || trouble?.kind !== this.#trouble?.kind) {
      this.#trouble = trouble;
      this.#listener.trouble(trouble);
    }
    if (this.free() > freeBefore) this.#listener.ready();
  }
}
