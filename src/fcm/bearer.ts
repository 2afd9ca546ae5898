import { messageOf } from '../contract/errors.js';
import { type Clock, systemClock } from '../runtime/clock.js';
import { safeLine } from './answer.js';
import { backoffMs } from './backoff.js';
import type { AccessToken, FetchToken } from './credentials.js';
import type { Bearer } from './pool.js';
import type { Trouble } from './transport.js';

const fetchTimeoutMs = 10_000;
/** As Google's own library does. */
const renewAheadMs = 5 * 60_000;
/** A token is not used this close to its end, since it could expire on the way. */
const expiryMarginMs = 10_000;
const minLifetimeMs = 1000;
/** The longest that Google issues. */
const maxLifetimeMs = 12 * 3600_000;
const refusedKey = /invalid_grant|invalid_client|invalid_scope|unauthorized_client|access_denied/;

/**
 * Keeps one valid access token for all of a transport's threads. It renews ahead of expiry, and goes on using the old
 * token while renewals fail. One timer serves whichever step is next: the fetch's timeout, a retry or the renewal.
 */
export class BearerKeeper {
  /** Set only while it is valid. */
  bearer: Bearer | undefined;
  #serial = 0;
  #failures = 0;
  #failure: Trouble | undefined;
  #fetching: AbortController | undefined;
  #cancelNextStep: (() => void) | undefined;
  #cancelExpiry: (() => void) | undefined;
  #isStarted = false;
  readonly #fetchToken: FetchToken;
  readonly #onChange: () => void;
  readonly #clock: Clock;

  constructor(fetchToken: FetchToken, onChange: () => void, clock: Clock = systemClock) {
    this.#fetchToken = fetchToken;
    this.#onChange = onChange;
    this.#clock = clock;
  }

  /** A failed renewal is no trouble while the old token lasts. */
  get trouble(): Trouble | undefined {
    return this.bearer ? undefined : this.#failure;
  }

  start(): void {
    if (!this.#isStarted) this.#renew();
    this.#isStarted = true;
  }

  /** FCM answered 401 to this bearer. However many requests say so, it is renewed once. */
  invalidate(serial: number): void {
    if (serial !== this.bearer?.serial) return;
    this.bearer = undefined;
    if (!this.#fetching) this.#renew();
  }

  /** The key has changed. The old bearer serves until there is a new one. */
  replace(): void {
    if (!this.#isStarted) return;
    this.#fetching?.abort();
    this.#renew();
  }

  stop(): void {
    this.#isStarted = false;
    this.#cancelNextStep?.();
    this.#cancelExpiry?.();
    this.#fetching?.abort();
    this.#fetching = undefined;
    this.bearer = undefined;
  }

  #renew(): void {
    const fetching = new AbortController();
    this.#fetching = fetching;
    const finish = (step: () => void) => {
      if (this.#fetching !== fetching) return;
      this.#fetching = undefined;
      fetching.abort();
      step();
      this.#onChange();
    };
    this.#next(fetchTimeoutMs, () => finish(() => this.#fail(new Error(`no answer in ${fetchTimeoutMs / 1000} s`))));
    this.#fetchToken(fetching.signal).then(
      (token) => finish(() => this.#keep(token)),
      (error) => finish(() => this.#fail(error)),
    );
  }

  #keep({ headers, expiresInMs }: AccessToken): void {
    const lifetimeMs = Math.min(Math.max(expiresInMs, minLifetimeMs), maxLifetimeMs);
    this.#serial++;
    this.bearer = { serial: this.#serial, headers };
    this.#failures = 0;
    this.#failure = undefined;
    this.#next(lifetimeMs - Math.min(renewAheadMs, lifetimeMs / 2), () => this.#renew());
    this.#cancelExpiry?.();
    this.#cancelExpiry = this.#clock.after(lifetimeMs - Math.min(expiryMarginMs, lifetimeMs / 10), () => {
      this.bearer = undefined;
      this.#onChange();
    });
  }

  #fail(error: unknown): void {
    this.#failure = explain(error);
    this.#failures++;
    // Refused credentials need a person, so they are tried less often than an endpoint that is down.
    const needsPerson = this.#failure.kind === 'project';
    const delayMs = needsPerson ? backoffMs(this.#failures, 1000, 30_000) : backoffMs(this.#failures, 250, 5000);
    this.#next(delayMs, () => this.#renew());
  }

  #next(delayMs: number, step: () => void): void {
    this.#cancelNextStep?.();
    this.#cancelNextStep = this.#clock.after(delayMs, step);
  }
}

function explain(error: unknown): Trouble {
  const words = safeLine(messageOf(error));
  if (words.includes('Could not load the default credentials')) {
    const detail = 'No credentials were found. Give `credentials`, or set GOOGLE_APPLICATION_CREDENTIALS';
    return { kind: 'project', reason: 'NO_CREDENTIALS', detail };
  }
  const { status = 0, name } = Object(error) as { status?: number; name?: string };
  const isRefused = [400, 401, 403, 404].includes(status) || name === 'PushpaceError' || refusedKey.test(words);
  if (!isRefused) {
    return { kind: 'unreachable', reason: 'TOKEN_UNAVAILABLE', detail: `Cannot get an access token: ${words}` };
  }
  const causes = words.includes('invalid_grant')
    ? ". Either the key was deleted or disabled, or this machine's clock is wrong"
    : '';
  return { kind: 'project', reason: 'CREDENTIALS_REFUSED', detail: `The credentials were refused: ${words}${causes}` };
}
