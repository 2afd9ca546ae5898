import { isDeepStrictEqual } from 'node:util';
import { invalid, messageOf } from '../contract/errors.js';
import { safeLine } from './answer.js';
import { type AccessToken, type Credentials, type Identity, identify, type Network } from './credentials.js';

const proofTimeoutMs = 10_000;

interface Supplied {
  isClosed: boolean;
  replaceBearer(): void;
}

/**
 * Lets the service-account key change while a process runs. The key is read again when it fails, and when a person asks.
 * A new key takes the old one's place only once Google has given a token for it.
 */
export class KeyRing {
  #identity: Identity;
  #credentials: Credentials | undefined;
  #transports: Supplied[] = [];
  readonly #network: Network;

  constructor(identity: Identity, credentials: Credentials | undefined, network: Network) {
    this.#identity = identity;
    this.#credentials = credentials;
    this.#network = network;
  }

  supply(transport: Supplied): void {
    this.#transports = [...this.#transports.filter(({ isClosed }) => !isClosed), transport];
  }

  readonly fetchToken = async (signal: AbortSignal): Promise<AccessToken> => {
    const tried = this.#identity;
    try {
      return await tried.fetchToken(signal);
    } catch (error) {
      // A file that cannot be read now says less than the failure itself.
      const next = await identify(this.#credentials, this.#network).catch(() => tried);
      if (isDeepStrictEqual(next.key, tried.key)) throw error;
      return this.#changeTo(next, signal);
    }
  };

  /** `checkProject` throws if the key is not one for this project. */
  async reload(credentials: Credentials | undefined, checkProject: (next: Identity) => Promise<void>): Promise<void> {
    const next = await identify(credentials, this.#network);
    await checkProject(next);
    this.#credentials = credentials;
    if (isDeepStrictEqual(next.key, this.#identity.key)) return;
    await this.#changeTo(next, AbortSignal.timeout(proofTimeoutMs)).catch((error: unknown) => {
      throw invalid(`Google gave no token for the new key, so the old one stays in use: ${safeLine(messageOf(error))}`);
    });
    for (const transport of this.#transports) transport.replaceBearer();
  }

  async #changeTo(next: Identity, signal: AbortSignal): Promise<AccessToken> {
    const token = await next.fetchToken(signal);
    this.#identity = next;
    return token;
  }
}
