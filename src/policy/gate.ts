/** A token bucket that spaces requests evenly. Times are monotonic milliseconds. */
export class Gate {
  ratePerSecond = 0;
  #cap = 0;
  #credit = 0;
  #atMs: number | undefined;
  #everSet = false;
  #earned = 0;
  #wasted = 0;

  /** The first call fills the gate. */
  set(ratePerSecond: number, cap: number, nowMs: number): void {
    if (!this.#everSet) this.#credit = this.#cap = cap;
    this.#everSet = true;
    this.available(nowMs);
    this.ratePerSecond = ratePerSecond;
    this.#cap = cap;
    this.#credit = Math.min(this.#credit, cap);
  }

  /** Whole requests that may go now. */
  available(nowMs: number): number {
    const earned = (this.ratePerSecond * (nowMs - (this.#atMs ?? nowMs))) / 1000;
    this.#atMs = nowMs;
    this.#earned += earned;
    this.#wasted += Math.max(0, this.#credit + earned - this.#cap);
    this.#credit = Math.min(this.#credit + earned, this.#cap);
    return Math.floor(this.#credit);
  }

  spend(requests: number): void {
    this.#credit -= requests;
  }

  /** How long after the last `available` one more request may go. */
  waitMs(): number {
    return this.#credit >= 1 ? 0 : ((1 - this.#credit) / this.ratePerSecond) * 1000;
  }

  /** The part of the credit earned since the last call that did not spill over the cap. */
  takeUtilisation(nowMs: number): number {
    this.available(nowMs);
    const utilisation = this.#earned > 0 ? 1 - this.#wasted / this.#earned : 0;
    this.#earned = this.#wasted = 0;
    return utilisation;
  }
}
