import type { KeyInfo, KeyOptions, NewKey } from '../contract/keys.js';
import type { Lifecycle } from './lifecycle.js';

/** The store's named keys, which every server on it follows within two seconds. */
export class Keys {
  readonly #lifecycle: Lifecycle;

  constructor(lifecycle: Lifecycle) {
    this.#lifecycle = lifecycle;
  }

  /** The result's `key` is given this once, since the store keeps only its hash. */
  add(name: string, options: KeyOptions = {}): Promise<NewKey> {
    return this.#lifecycle.run((client) => client.addKey(name, options));
  }

  list(): Promise<KeyInfo[]> {
    return this.#lifecycle.run((client) => client.keys());
  }

  revoke(name: string): Promise<void> {
    return this.#lifecycle.run((client) => client.revokeKey(name));
  }
}
