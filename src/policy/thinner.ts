/** How far ahead of their turn preferred requests may go. Those that follow pay it back. */
const maxAdvance = 20;

/** Lets a set fraction of the requests through, evenly spaced. */
export class Thinner {
  #fraction = 1;
  #credit = 0;

  setFraction(fraction: number): void {
    this.#fraction = fraction;
    if (fraction >= 1) this.#credit = 0;
  }

  pass(isPreferred: boolean): boolean {
    this.#credit += this.#fraction;
    if (this.#credit < 1 - (isPreferred ? maxAdvance : 0)) return false;
    this.#credit--;
    return true;
  }
}
