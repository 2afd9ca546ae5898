import { PushpaceError } from '../../contract/errors.js';
import { limits } from '../limits.js';

/** Reading an audience takes memory and the sending thread's time, so a server reads a few at once, and the rest wait in line. */
export class Readings {
  #count = 0;
  readonly #waiting: (() => void)[] = [];

  async run<T>(read: () => Promise<T>): Promise<T> {
    if (this.#count < limits.readings) this.#count++;
    else await this.#waitForPlace();
    try {
      return await read();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#count--;
    }
  }

  #waitForPlace(): Promise<void> {
    if (this.#waiting.length >= limits.waitingReadings)
      throw new PushpaceError(
        'backlog-full',
        `${limits.waitingReadings} audiences are waiting to be read. Try again shortly`,
      );
    return new Promise((resolve) => this.#waiting.push(resolve));
  }
}
