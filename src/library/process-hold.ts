/** The holds whose `beforeExit` is still to be called. One listener serves them all, however many senders there are. */
const armed = new Set<ProcessHold>();

function callBeforeExit(): void {
  for (const hold of armed) {
    hold.disarm();
    hold.beforeExit();
  }
}

/** Keeps the process alive while a sender has work of its own, and gives it the last word when nothing else does. */
export class ProcessHold {
  readonly #timer = setInterval(() => {}, 2 ** 30).unref();

  /** `beforeExit` is called once for each `arm`. Work that it starts puts off the exit. */
  constructor(readonly beforeExit: () => void) {}

  keepAlive(keep: boolean): void {
    if (keep) this.#timer.ref();
    else this.#timer.unref();
  }

  arm(): void {
    if (armed.size === 0) process.on('beforeExit', callBeforeExit);
    armed.add(this);
  }

  disarm(): void {
    armed.delete(this);
    if (armed.size === 0) process.off('beforeExit', callBeforeExit);
  }

  release(): void {
    clearInterval(this.#timer);
    this.disarm();
  }
}
