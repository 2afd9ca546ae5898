// What the faults leave open: which calls took effect, which answers were recorded, and when a change had spread.
import { countsAgainstCampaign } from './answers.js';
import type { Call, Evidence, Life, Request, Span } from './evidence.js';

export const overlap = (a: Span, b: Span): boolean => a.fromMs <= b.toMs && b.fromMs <= a.toMs;

/** Whether something must have been so, and whether it can have been. */
export interface Bounds {
  surely: boolean;
  maybe: boolean;
}

export interface Change<T> {
  value: T;
  call: Call;
}

export class Doubts {
  /** By process: the times in which it may have lost its lease, and with it whatever it had not recorded. */
  readonly #losses: Span[][];
  readonly #evidence: Evidence;

  constructor(evidence: Evidence) {
    this.#evidence = evidence;
    this.#losses = evidence.lives.map(({ process }) => this.#lossesOf(process));
  }

  /** It was answered, and the store has kept what it did. */
  tookEffect(call: Call): boolean {
    return call.answer !== undefined && !this.#evidence.forgotten.some((span) => overlap(span, call));
  }

  /** It was not plainly refused. A call that failed with the store, or was never answered, may have been committed. */
  mayHaveTakenEffect({ error }: Call): boolean {
    return error === undefined || error === 'store-failed';
  }

  /** Its sender may have lost its lease before it had recorded the answer. */
  mayBeUnrecorded(request: Request, decidedByMs = Number.POSITIVE_INFINITY): boolean {
    const { maxUnrecordedMs, storeTripMs } = this.#evidence.terms;
    // A refusal that may be the campaign's fault is kept back until later answers show whose it is.
    const recordedByMs = countsAgainstCampaign(request)
      ? decidedByMs
      : request.answeredAtMs + maxUnrecordedMs + 4 * storeTripMs;
    const span = { fromMs: request.atMs, toMs: recordedByMs };
    return this.#losses[request.process]?.some((loss) => overlap(loss, span)) === true;
  }

  /** It happened while the store forgot, or before its process can have found that out. */
  mayBeForgotten({ atMs }: { atMs: number }): boolean {
    const { forgotten, terms } = this.#evidence;
    return forgotten.some(({ fromMs, toMs }) => atMs >= fromMs && atMs <= toMs + terms.leaseMs);
  }

  /** It may be for a campaign or a correction that the store has forgotten, and not for the row that it looks like. */
  mayBeOfForgottenCampaign({ message, version, atMs }: Request): boolean {
    const { launches, amendments, forgotten } = this.#evidence;
    const beginnings = [
      ...launches.filter(({ order, call }) => order.message === message && !call.answer?.resumed),
      ...amendments.filter((one) => one.replaceSent && one.version === version),
    ];
    return beginnings.some(
      ({ call }) =>
        call.fromMs <= atMs && this.mayHaveTakenEffect(call) && forgotten.some((span) => overlap(span, call)),
    );
  }

  /** Some process may have lost its lease in this time. */
  anyLoss(span: Span): boolean {
    return this.#losses.some((losses) => losses.some((loss) => overlap(loss, span)));
  }

  /** How long ago a change may have been made, and still be unknown to the sender of this request. */
  lagMs({ process, atMs }: Pick<Request, 'process' | 'atMs'>): number {
    const { renewMs, leaseMs, storeTripMs } = this.#evidence.terms;
    const lately = { fromMs: atMs - leaseMs, toMs: atMs };
    const missedRenewal = this.#evidence.silences.some(
      (silence) => (silence.process ?? process) === process && overlap(silence, lately),
    );
    // A worker that has not renewed for four fifths of its lease stops sending.
    return missedRenewal ? 0.8 * leaseMs + storeTripMs : 2 * renewMs + 4 * storeTripMs;
  }

  /** The running workers whose own settings the sender of this request surely knew. */
  knownWorkers(request: Pick<Request, 'process' | 'atMs'>): Life[] {
    const { lives, terms } = this.#evidence;
    const { atMs } = request;
    if (this.anyLoss({ fromMs: atMs - terms.leaseMs, toMs: atMs })) return [];
    const startedByMs = atMs - 2 * this.lagMs(request);
    return lives.filter(({ working }) => working.fromMs < startedByMs && working.toMs > atMs);
  }

  /** Every value that a setting may have had, as the sender of this request knew it. */
  possibleValues<T>(initial: T, changes: readonly Change<T>[], request: Pick<Request, 'process' | 'atMs'>): T[] {
    if (changes.length === 0) return [initial];
    return this.valuesDuring(initial, changes, { fromMs: request.atMs - this.lagMs(request), toMs: request.atMs });
  }

  /** Every value that a setting may have had in the store in this time. */
  valuesDuring<T>(initial: T, changes: readonly Change<T>[], { fromMs, toMs }: Span): T[] {
    const made = changes.filter(({ call }) => call.fromMs <= toMs && this.mayHaveTakenEffect(call));
    const known = made.filter(({ call }) => call.toMs < fromMs && this.tookEffect(call));
    const standing = made.filter(({ call }) => !known.some((later) => later.call.fromMs > call.toMs));
    return [...(known.length === 0 ? [initial] : []), ...standing.map(({ value }) => value)];
  }

  /** A silence costs the lease only if it is long. Silences with no time for a renewal between them count as one. */
  #lossesOf(process: number): Span[] {
    const { silences, forgotten, terms } = this.#evidence;
    const betweenRenewalsMs = 2 * terms.renewMs + 4 * terms.storeTripMs;
    const own = [
      ...silences.filter((silence) => (silence.process ?? process) === process),
      ...forgotten.map(({ fromMs, toMs }) => ({ fromMs, toMs: toMs + terms.leaseMs })),
    ].sort((a, b) => a.fromMs - b.fromMs);
    const merged: Span[] = [];
    for (const { fromMs, toMs } of own) {
      const last = merged.at(-1);
      if (last && fromMs - last.toMs <= terms.renewMs) last.toMs = Math.max(last.toMs, toMs);
      else merged.push({ fromMs, toMs });
    }
    return merged.filter(({ fromMs, toMs }) => toMs - fromMs >= terms.leaseMs - betweenRenewalsMs - terms.renewMs);
  }
}
