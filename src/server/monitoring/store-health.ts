/** How long a lasting failure counts, and how long the store may go without answering a read. */
const staleMs = 10_000;
/** Transient failures count once they have gone on for this long, so that one lost connection fails no probe. */
const minTransientRunMs = 1500;
/** A store that stays unwritable is reported at least each second, so a longer silence means that it is back. */
const maxTransientGapMs = 2500;

/** Whether one project's store can be used, judged from its reads and its failures. Times are monotonic. */
export class StoreHealth {
  #readAtMs = Number.NEGATIVE_INFINITY;
  #failedAtMs = Number.NEGATIVE_INFINITY;
  #transientRun = { fromMs: Number.NEGATIVE_INFINITY, toMs: Number.NEGATIVE_INFINITY };

  wasRead(nowMs: number): void {
    this.#readAtMs = nowMs;
  }

  failed(transient: boolean, nowMs: number): void {
    if (!transient) this.#failedAtMs = nowMs;
    else if (nowMs - this.#transientRun.toMs > maxTransientGapMs) this.#transientRun = { fromMs: nowMs, toMs: nowMs };
    else this.#transientRun.toMs = nowMs;
  }

  /** What is wrong, if anything. It is shown without a key, so it names no path or host. The log has those. */
  trouble(nowMs: number): string | undefined {
    if (nowMs - this.#readAtMs > staleMs) return 'The store does not answer.';
    // A store on a full disk can still be read.
    if (nowMs - this.#failedAtMs < staleMs) return 'The store cannot be written.';
    const { fromMs, toMs } = this.#transientRun;
    if (nowMs - toMs > maxTransientGapMs || toMs - fromMs < minTransientRunMs) return undefined;
    const isReadable = nowMs - this.#readAtMs < maxTransientGapMs;
    return isReadable ? 'The store is locked by another process, or is read-only.' : 'The store does not answer.';
  }
}
