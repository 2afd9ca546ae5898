import { AsyncLocalStorage } from 'node:async_hooks';
import { hostname, userInfo } from 'node:os';
import type { OperationName, ServiceClient } from '../../contract/index.js';
import type { KeyRights } from '../../contract/keys.js';

/** Who asked for an operation through a server. */
export type Actor = Pick<KeyRights, 'name' | 'owner'>;

/** Such as `deploy@web-1`. */
export function systemUser(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // A container may run under a user id that has no name.
    return `${process.getuid?.()}@${hostname()}`;
  }
}

/** Lets an operation learn who asked for it, however many run at once, with no argument to pass down. */
export class Callers {
  readonly #storage = new AsyncLocalStorage<Actor>();
  #running = 0;

  get current(): Actor | undefined {
    return this.#storage.getStore();
  }

  /** Returns a function that calls one of the client's operations for a named caller. */
  callsOn(client: ServiceClient) {
    return async (caller: Actor, name: OperationName, args: unknown[]): Promise<unknown> => {
      this.#running++;
      try {
        return await this.#storage.run(caller, () => Reflect.apply(client[name], client, args));
      } finally {
        this.#running--;
        // Before Node 24, a storage that is enabled slows every promise of its thread.
        if (this.#running === 0) this.#storage.disable();
      }
    };
  }
}
