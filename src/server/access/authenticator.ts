// Finds out who sent a request, and records each attempt that fails.
import { type AccessLog, addressesOf, type Source } from './access-log.js';
import { FailedSignIn } from './failed-sign-in.js';
import { bearerOf, type Caller, type Keys } from './keys.js';
import type { SignIn } from './sign-in.js';
import type { SignInConfig } from './sign-in-config.js';
import type { ServedStore } from './stores.js';

/** A signed token begins with the base64 of `{"`, and has three parts. */
const isToken = (bearer: string) => /^eyJ[\w-]*\.[\w-]*\.[\w-]*$/.test(bearer);

export class Authenticator {
  /** Absent on a server that only takes keys. */
  #signIn: SignIn | undefined;
  readonly #keys: Keys;
  readonly #log: AccessLog;
  readonly #stores: readonly ServedStore[];

  constructor(keys: Keys, log: AccessLog, stores: readonly ServedStore[]) {
    this.#keys = keys;
    this.#log = log;
    this.#stores = stores;
  }

  /** If the config is bad, the one before stays. `onFailure` hears why the provider's keys cannot be read. */
  async setSignIn(config: SignInConfig | undefined, onFailure: (error: unknown) => void): Promise<void> {
    const served = this.#stores.flatMap(({ projects }) => projects);
    this.#signIn = config && new (await import('./sign-in.js')).SignIn(config, served, onFailure);
  }

  /** It never waits, so it suits the hot path. */
  byKey(source: Source): Caller {
    try {
      return this.#keys.identify(source.headers.authorization);
    } catch (error) {
      throw this.#recorded(error, source);
    }
  }

  /** A request that brings a key is that key's, even if the proxy has added a person's token to it. */
  async byKeyOrToken(source: Source): Promise<Caller> {
    const signIn = this.#signIn;
    const token = signIn?.tokenIn(source.headers);
    const bearer = bearerOf(source.headers.authorization);
    const bringsKey = bearer !== undefined && (!isToken(bearer) || this.#keys.has(bearer));
    if (!signIn || token === undefined || bringsKey) return this.byKey(source);
    return signIn.identify(token).catch((error: unknown) => Promise.reject(this.#recorded(error, source)));
  }

  #recorded(error: unknown, source: Source): unknown {
    if (!(error instanceof FailedSignIn)) return error;
    const { name = 'unknown', served } = error.holder;
    const details = { ...addressesOf(source), reason: error.reason };
    for (const { service, projects } of this.#stores) {
      // One store must not learn the names of another's keys.
      if (served && !projects.some((project) => served.includes(project))) continue;
      // The refusal does not wait for it, and the engine reports a failing store.
      this.#log.record(service, { actor: 'unknown', action: 'failedSignIn', subject: name, details }).catch(() => {});
    }
    return error;
  }
}
