/** A token bucket that spaces requests evenly. Times are monotonic milliseconds. */
export class Gate {
  #ratePerSecond = 0;
  #maxCredit = 0;
  /** Below zero after it has been overdrawn. */
  #credit = 0;
  #atMs: number | undefined;
  #everSet = false;
  #earned = 0;
  #wasted = 0;

  get ratePerSecond(): number {
    return this.#ratePerSecond;
  }

  /** The first call fills the gate. */
  set(ratePerSecond: number, maxCredit: number, nowMs: number): void {
    this.available(nowMs);
    this.#ratePerSecond = ratePerSecond;
    this.#maxCredit = maxCredit;
    this.#credit = this.#everSet ? Math.min(this.#credit, maxCredit) : maxCredit;
    this.#everSet = true;
  }

  /** Whole requests that may go now. */
  available(nowMs: number): number {
    const earned = (this.#ratePerSecond * (nowMs - (this.#atMs ?? nowMs))) / 1000;
    this.#atMs = nowMs;
    this.#earned += earned;
    this.#wasted += Math.max(0, this.#credit + earned - this.#maxCredit);
    this.#credit = Math.min(this.#credit + earned, this.#maxCredit);
    return Math.floor(this.#credit);
  }

  spend(requests: number): void {
    this.#credit -= requests;
  }

  /** How long after the last `available` one more request may go. */
  waitMs(): number {
    return this.#credit >= 1 ? 0 : ((1 - this.#credit) / this.#ratePerSecond) * 1000;
  }

  /** The part of the credit earned since the last call that was not lost to a full bucket. */
  takeUtilisation(nowMs: number): number {
    this.available(nowMs);
    const utilisation = this.#earned > 0 ? 1 - this.#wasted / this.#earned : 0;
    this.#earned = 0;
    this.#wasted = 0;
    return utilisation;
  }
}
