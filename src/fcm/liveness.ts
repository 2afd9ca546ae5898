/** Well under the idle timeout of any NAT. A send after a longer silence pays one round trip for a ping. */
export const maxTrustedSilenceMs = 5000;
/** Requests wait for a check, and giving up wrongly costs only a new connection, so it is short. */
export const checkTimeoutMs = 1000;
/** Requests that have heard nothing for this long bring a ping, which then has as long again. */
const slowAnswerMs = 3000;
/** Google hangs up (`too_many_pings`) on the third ping with no request between them, whatever the interval. */
const maxPingsWithoutRequest = 2;

/**
 * Whether the other end of one connection is still there. A NAT forgets an idle connection without telling either end.
 * A request written to it cannot be told from one that FCM took, and so costs a timeout and a retry's backoff.
 *
 * Google allows too few pings to keep a connection open with them. So one that has been silent is no longer trusted, and is
 * pinged only when a request needs it.
 */
export class Liveness {
  #needsCheck = false;
  #heardAtMs = 0;
  #pingedAtMs: number | undefined;
  #pingsSinceRequest = 0;

  get needsCheck(): boolean {
    return this.#needsCheck;
  }

  get isPinging(): boolean {
    return this.#pingedAtMs !== undefined;
  }

  get mayPing(): boolean {
    return this.#pingsSinceRequest < maxPingsWithoutRequest;
  }

  distrust(): void {
    this.#needsCheck = true;
  }

  wrote(): void {
    this.#pingsSinceRequest = 0;
  }

  /** This restores no trust, since an answer may have lain in the socket's buffer while the process was suspended. */
  heard(nowMs: number): void {
    this.#heardAtMs = nowMs;
  }

  pinged(nowMs: number): void {
    this.#pingedAtMs = nowMs;
    this.#pingsSinceRequest++;
  }

  pingAnswered(nowMs: number): void {
    this.#pingedAtMs = undefined;
    this.#needsCheck = false;
    this.#heardAtMs = nowMs;
  }

  /** @param waitingSinceMs When the oldest request that has no answer was written, if there is one. */
  sweep(waitingSinceMs: number | undefined, nowMs: number): 'ping' | 'give-up' | undefined {
    if (this.#pingedAtMs !== undefined) {
      const timeoutMs = this.#needsCheck ? checkTimeoutMs : slowAnswerMs;
      return nowMs - Math.max(this.#pingedAtMs, this.#heardAtMs) >= timeoutMs ? 'give-up' : undefined;
    }
    if (waitingSinceMs === undefined) {
      if (nowMs - this.#heardAtMs >= maxTrustedSilenceMs) this.distrust();
      return undefined;
    }
    const isSlow = nowMs - Math.max(waitingSinceMs, this.#heardAtMs) >= slowAnswerMs;
    return isSlow && this.#pingsSinceRequest === 0 ? 'ping' : undefined;
  }
}
