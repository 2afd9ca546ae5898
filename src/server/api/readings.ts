import { PushpaceError } from '../../contract/errors.js';
import { limits } from '../limits.js';

/** Reading an audience takes memory and the sending thread's time, so a server reads only a few at once. */
export class Readings {
  #count = 0;

  async run<T>(read: () => Promise<T>): Promise<T> {
    if (this.#count >= limits.readings)
      throw new PushpaceError('backlog-full', `${limits.readings} audiences are being read already. Try again shortly`);
    this.#count++;
    try {
      return await read();
    } finally {
      this.#count--;
    }
  }
}
