const maxRemembered = 100_000;

/** The access tokens that the emulator has issued. */
export class Bearers {
  readonly #expiries = new Map<string, number>();

  grant(token: string, expiresAt: number): void {
    this.#expiries.set(token, expiresAt);
    if (this.#expiries.size > maxRemembered) this.#expiries.delete(this.#expiries.keys().next().value ?? '');
  }

  /** Ends one token early, or all of them. */
  revoke(token?: string): void {
    for (const each of token === undefined ? this.#expiries.keys() : [token])
      this.grant(each, Number.NEGATIVE_INFINITY);
  }

  refusal(token: string | undefined, now: number): 'unauthenticated' | 'access-token-expired' | undefined {
    const expiresAt = this.#expiries.get(token ?? '');
    if (expiresAt === undefined) return 'unauthenticated';
    return now < expiresAt ? undefined : 'access-token-expired';
  }
}
