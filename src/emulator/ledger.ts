import { invalid } from '../contract/errors.js';
import { type Digest, digestOf } from './chance.js';
import type { Json } from './schema.js';
import { Tally } from './tally.js';

const ledgerModes = ['counts', 'targets', 'full'] as const;
/** `counts` keeps totals, `targets` adds each target's attempts, `full` adds bodies and headers. */
export type LedgerMode = (typeof ledgerModes)[number];

export interface Attempt {
  /** Arrival, in Unix milliseconds. */
  at: number;
  /** 0 when the sender was given no whole answer. */
  status: number;
  delivered: boolean;
}

export interface RecordedRequest extends Attempt {
  project: string;
  target: string;
  message: Json;
  validateOnly: boolean;
  body: string | object;
  headers: Readonly<Record<string, string | string[] | undefined>>;
}

export interface LedgerSummary {
  requests: number;
  deliveries: number;
  /** These three are null when only counts are kept. */
  targets: number | null;
  deliveredTargets: number | null;
  duplicates: number | null;
  byStatus: Record<number, number>;
  firstAt: number | null;
  lastAt: number | null;
  perSecond: number[];
  peakPerSecond: number;
  peakPerMinute: number;
}

const maxAttempts = 50_000_000;
const maxRecorded = 200_000;
const maxRecordedCharacters = 256 * 2 ** 20;
const maxNamedDuplicates = 10_000;
const maxSeconds = 7 * 86_400;
const minuteMs = 60_000;
const pageAttempts = 4096;
/** Where each field is among an attempt's bytes. `previous` is the number of the same target's attempt before it. */
const offsets = { time: 0, previous: 8, status: 12, delivered: 14 };
const attemptBytes = 15;

/**
 * What arrived. Targets are kept as digests, so ask about one by name.
 *
 * To hold tens of millions of attempts, it packs each into a few bytes of a page. Each links to its target's attempt
 * before it, and a table gives each target's latest.
 */
export class Ledger {
  requests = 0;
  deliveries = 0;
  byStatus: Record<number, number> = {};
  /** Arrivals in each second since the first. */
  perSecond: number[] = [];
  /** The most arrivals in any 60 s span, to the millisecond. */
  peakPerMinute = 0;
  firstAt: number | null = null;
  lastAt: number | null = null;
  /** Targets delivered to more than once, up to a limit. */
  duplicated: string[] = [];
  #recorded: RecordedRequest[] = [];
  #recordedCharacters = 0;
  #pages: DataView[] = [];
  #lastAttempt = new Tally();
  #delivered = new Tally();
  /** A ring of the arrivals in each millisecond of the last minute. */
  #lastMinute = new Uint32Array(minuteMs);
  #inLastMinute = 0;
  #reachedMs = 0;

  constructor(readonly mode: LedgerMode = 'targets') {
    if (!ledgerModes.includes(mode)) throw invalid(`The ledger must be one of ${ledgerModes.join(', ')}.`);
  }

  /** Distinct targets asked for. */
  get targets(): number {
    this.#needTargets();
    return this.#lastAttempt.size;
  }

  get deliveredTargets(): number {
    this.#needTargets();
    return this.#delivered.size;
  }

  /** Deliveries beyond each target's first. */
  get duplicates(): number {
    return this.deliveries - this.deliveredTargets;
  }

  /** Requests in order of arrival, with bodies and headers. */
  get log(): readonly RecordedRequest[] {
    if (this.mode !== 'full') throw invalid("Bodies are not being kept. Start the emulator with ledger: 'full'.");
    return this.#recorded;
  }

  count(status: number): number {
    return this.byStatus[status] ?? 0;
  }

  deliveriesTo(target: string): number {
    this.#needTargets();
    return this.#delivered.get(digestOf(target));
  }

  /** A target's attempts, oldest first. */
  attempts(target: string): Attempt[] {
    this.#needTargets();
    const attempts: Attempt[] = [];
    for (let number = this.#lastAttempt.get(digestOf(target)); number > 0; ) {
      const page = this.#pageOf(number);
      const at = (number % pageAttempts) * attemptBytes;
      attempts.push({
        at: page.getFloat64(at + offsets.time),
        status: page.getUint16(at + offsets.status),
        delivered: page.getUint8(at + offsets.delivered) > 0,
      });
      number = page.getUint32(at + offsets.previous);
    }
    return attempts.reverse();
  }

  summary(): LedgerSummary {
    const tracked = this.#tracksTargets();
    return {
      requests: this.requests,
      deliveries: this.deliveries,
      targets: tracked ? this.targets : null,
      deliveredTargets: tracked ? this.deliveredTargets : null,
      duplicates: tracked ? this.duplicates : null,
      byStatus: { ...this.byStatus },
      firstAt: this.firstAt,
      lastAt: this.lastAt,
      perSecond: [...this.perSecond],
      peakPerSecond: this.perSecond.reduce((most, count) => Math.max(most, count), 0),
      peakPerMinute: this.peakPerMinute,
    };
  }

  reset(): void {
    Object.assign(this, new Ledger(this.mode));
    this.#recorded = [];
    this.#recordedCharacters = 0;
    this.#pages = [];
    this.#lastAttempt = new Tally();
    this.#delivered = new Tally();
    this.#lastMinute.fill(0);
    this.#inLastMinute = 0;
    this.#reachedMs = 0;
  }

  record(request: RecordedRequest, digest: Digest): void {
    this.requests++;
    this.byStatus[request.status] = this.count(request.status) + 1;
    if (request.delivered) this.deliveries++;
    this.#countArrival(request.at);
    if (request.target && this.#tracksTargets()) this.#addAttempt(request, digest);
    if (this.mode === 'full' && this.requests <= maxRecorded && this.#recordedCharacters < maxRecordedCharacters) {
      this.#recorded.push(request);
      if (typeof request.body === 'string') this.#recordedCharacters += request.body.length;
    }
  }

  #countArrival(at: number): void {
    this.firstAt ??= at;
    this.lastAt = at;
    const elapsedMs = Math.max(this.#reachedMs, Math.floor(at - this.firstAt));
    const second = Math.floor(elapsedMs / 1000);
    if (second < maxSeconds) {
      while (this.perSecond.length < second) this.perSecond.push(0);
      this.perSecond[second] = (this.perSecond[second] ?? 0) + 1;
    }
    const ring = this.#lastMinute;
    for (let ms = Math.max(this.#reachedMs, elapsedMs - minuteMs) + 1; ms <= elapsedMs; ms++) {
      this.#inLastMinute -= ring[ms % minuteMs] ?? 0;
      ring[ms % minuteMs] = 0;
    }
    this.#reachedMs = elapsedMs;
    ring[elapsedMs % minuteMs] = (ring[elapsedMs % minuteMs] ?? 0) + 1;
    this.#inLastMinute++;
    this.peakPerMinute = Math.max(this.peakPerMinute, this.#inLastMinute);
  }

  #addAttempt(request: RecordedRequest, digest: Digest): void {
    const page = this.#pageOf(this.requests);
    const at = (this.requests % pageAttempts) * attemptBytes;
    page.setFloat64(at + offsets.time, request.at);
    page.setUint32(at + offsets.previous, this.#lastAttempt.get(digest));
    page.setUint16(at + offsets.status, request.status);
    page.setUint8(at + offsets.delivered, Number(request.delivered));
    this.#lastAttempt.set(digest, this.requests);
    if (!request.delivered) return;
    const deliveries = this.#delivered.increment(digest);
    if (deliveries === 2 && this.duplicated.length < maxNamedDuplicates) this.duplicated.push(request.target);
  }

  #pageOf(attemptNumber: number): DataView {
    const index = Math.floor(attemptNumber / pageAttempts);
    this.#pages[index] ??= new DataView(new ArrayBuffer(pageAttempts * attemptBytes));
    return this.#pages[index];
  }

  #tracksTargets(): boolean {
    return this.mode !== 'counts' && this.requests <= maxAttempts;
  }

  #needTargets(): void {
    if (this.#tracksTargets()) return;
    throw invalid(`The ledger keeps only counts: it was started that way, or is past ${maxAttempts} requests.`);
  }
}
