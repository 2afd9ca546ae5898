// Work is counted and not timed, so that a row renders the same on a busy machine.
const maxSteps = 10_000;
const maxChars = 1_000_000;

/** The work that one row may still take, over all the strings of its message. */
export class Budget {
  #steps = 0;
  #chars = 0;

  spendSteps(steps: number): void {
    this.#steps += steps;
    if (this.#steps > maxSteps) throw new Error(`the message takes more than ${maxSteps} steps`);
  }

  /** Counts text that is read or built. An item of a list counts as one character. */
  spendChars(chars: number): void {
    if (chars > 0) this.#chars += chars;
    if (this.#chars > maxChars) throw new Error(`the message passes the limit of ${maxChars} characters read or built`);
  }
}
