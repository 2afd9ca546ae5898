import { invalid } from '../errors.js';
import { type Digest, digestOf } from './chance.js';
import type { Json } from './schema.js';
import { Tally } from './tally.js';

const LEDGER_MODES = ['counts', 'targets', 'full'] as const;
/** `counts` keeps totals, `targets` adds each target's attempts, `full` adds bodies and headers. */
export type LedgerMode = (typeof LEDGER_MODES)[number];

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

const MAX_ATTEMPTS = 50_000_000;
const MAX_RECORDED = 200_000;
const MAX_RECORDED_CHARACTERS = 256 * 2 ** 20;
const MAX_NAMED_DUPLICATES = 10_000;
const MAX_SECONDS = 7 * 86_400;
const MINUTE_MS = 60_000;
const PAGE_ATTEMPTS = 4096;
// An attempt is its time, then the number of the same target's attempt before it, its status, and whether it delivered.
const ATTEMPT_BYTES = 15;

/** What arrived. Targets are kept as digests, so ask about one by name. */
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
  private recorded: RecordedRequest[] = [];
  private recordedCharacters = 0;
  private pages: DataView[] = [];
  private lastAttempt = new Tally();
  private delivered = new Tally();
  private lastMinute = new Uint32Array(MINUTE_MS);
  private inLastMinute = 0;
  private reachedMs = 0;

  constructor(readonly mode: LedgerMode = 'targets') {
    if (!LEDGER_MODES.includes(mode)) throw invalid(`The ledger must be one of ${LEDGER_MODES.join(', ')}.`);
  }

  /** Distinct targets asked for. */
  get targets(): number {
    this.needTargets();
    return this.lastAttempt.size;
  }

  get deliveredTargets(): number {
    this.needTargets();
    return this.delivered.size;
  }

  /** Deliveries beyond each target's first. */
  get duplicates(): number {
    return this.deliveries - this.deliveredTargets;
  }

  /** Requests in order of arrival, with bodies and headers. */
  get log(): readonly RecordedRequest[] {
    if (this.mode !== 'full') throw invalid("Bodies are not being kept. Start the emulator with ledger: 'full'.");
    return this.recorded;
  }

  count(status: number): number {
    return this.byStatus[status] ?? 0;
  }

  deliveriesTo(target: string): number {
    this.needTargets();
    return this.delivered.get(digestOf(target));
  }

  /** A target's attempts, oldest first. */
  attempts(target: string): Attempt[] {
    this.needTargets();
    const attempts: Attempt[] = [];
    for (let number = this.lastAttempt.get(digestOf(target)); number > 0; ) {
      const page = this.pageOf(number);
      const at = (number % PAGE_ATTEMPTS) * ATTEMPT_BYTES;
      attempts.push({
        at: page.getFloat64(at),
        status: page.getUint16(at + 12),
        delivered: page.getUint8(at + 14) > 0,
      });
      number = page.getUint32(at + 8);
    }
    return attempts.reverse();
  }

  summary(): LedgerSummary {
    const tracked = this.tracksTargets();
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
  }

  record(request: RecordedRequest, digest: Digest): void {
    this.requests++;
    this.byStatus[request.status] = this.count(request.status) + 1;
    if (request.delivered) this.deliveries++;
    this.countArrival(request.at);
    if (request.target && this.tracksTargets()) this.addAttempt(request, digest);
    if (this.mode === 'full' && this.requests <= MAX_RECORDED && this.recordedCharacters < MAX_RECORDED_CHARACTERS) {
      this.recorded.push(request);
      if (typeof request.body === 'string') this.recordedCharacters += request.body.length;
    }
  }

  private countArrival(at: number): void {
    this.firstAt ??= at;
    this.lastAt = at;
    const elapsedMs = Math.max(this.reachedMs, Math.floor(at - this.firstAt));
    const second = Math.floor(elapsedMs / 1000);
    if (second < MAX_SECONDS) {
      while (this.perSecond.length < second) this.perSecond.push(0);
      this.perSecond[second] = (this.perSecond[second] ?? 0) + 1;
    }
    const ring = this.lastMinute;
    for (let ms = Math.max(this.reachedMs, elapsedMs - MINUTE_MS) + 1; ms <= elapsedMs; ms++) {
      this.inLastMinute -= ring[ms % MINUTE_MS] ?? 0;
      ring[ms % MINUTE_MS] = 0;
    }
    this.reachedMs = elapsedMs;
    ring[elapsedMs % MINUTE_MS] = (ring[elapsedMs % MINUTE_MS] ?? 0) + 1;
    this.peakPerMinute = Math.max(this.peakPerMinute, ++this.inLastMinute);
  }

  private addAttempt(request: RecordedRequest, digest: Digest): void {
    const page = this.pageOf(this.requests);
    const at = (this.requests % PAGE_ATTEMPTS) * ATTEMPT_BYTES;
    page.setFloat64(at, request.at);
    page.setUint32(at + 8, this.lastAttempt.get(digest));
    page.setUint16(at + 12, request.status);
    page.setUint8(at + 14, Number(request.delivered));
    this.lastAttempt.set(digest, this.requests);
    if (request.delivered && this.delivered.increment(digest) === 2 && this.duplicated.length < MAX_NAMED_DUPLICATES) {
      this.duplicated.push(request.target);
    }
  }

  private pageOf(attemptNumber: number): DataView {
    const index = Math.floor(attemptNumber / PAGE_ATTEMPTS);
    this.pages[index] ??= new DataView(new ArrayBuffer(PAGE_ATTEMPTS * ATTEMPT_BYTES));
    return this.pages[index];
  }

  private tracksTargets(): boolean {
    return this.mode !== 'counts' && this.requests <= MAX_ATTEMPTS;
  }

  private needTargets(): void {
    if (this.tracksTargets()) return;
    throw invalid(`The ledger keeps only counts: it was started that way, or is past ${MAX_ATTEMPTS} requests.`);
  }
}
