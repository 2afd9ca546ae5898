// People sign in at the company's proxy, which adds a signed token to each of their requests.
import type { IncomingHttpHeaders } from 'node:http';
import { createRemoteJWKSet, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { invalid } from '../../contract/errors.js';
import { HttpRefusal } from '../http/refusals.js';
import { FailedSignIn, type FailureReason } from './failed-sign-in.js';
import { bearerOf, type Caller } from './keys.js';
import { isSafeToFetch, type SignInConfig } from './sign-in-config.js';

const fetchMs = 5000;
const clockToleranceSeconds = 30;

/** Where an OpenID provider says that its public keys are. */
async function discoverKeys(issuer: string): Promise<string> {
  const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
  const response = await fetch(url, { signal: AbortSignal.timeout(fetchMs), redirect: 'error' });
  if (!response.ok) throw new Error(`${url} answered ${response.status}. If it is no OpenID provider, set \`jwksUrl\``);
  const stated = (await response.json()) as { issuer?: unknown; jwks_uri?: unknown };
  if (stated.issuer !== issuer) throw new Error(`${url} names the issuer ${JSON.stringify(stated.issuer)}`);
  if (!isSafeToFetch(stated.jwks_uri)) throw new Error(`${url} gives no https:// address for its keys`);
  return String(stated.jwks_uri);
}

function reasonOf(error: unknown): FailureReason {
  if (error instanceof errors.JWTExpired) return 'expired-token';
  if (!(error instanceof errors.JWTClaimValidationFailed)) return 'bad-signature';
  if (error.claim === 'iss') return 'other-issuer';
  return error.claim === 'aud' ? 'other-audience' : 'bad-times';
}

export class SignIn {
  readonly #config: SignInConfig;
  readonly #served: readonly string[];
  readonly #onFailure: (error: unknown) => void;
  /** Nothing is fetched before the first token comes, so a provider that is down cannot stop a server from starting. */
  #publicKeys: Promise<JWTVerifyGetKey> | undefined;

  /** `served` has the ids of the server's projects. `onFailure` hears why the provider's keys cannot be read. */
  constructor(config: SignInConfig, served: readonly string[], onFailure: (error: unknown) => void) {
    this.#onFailure = onFailure;
    this.#config = config;
    this.#served = served;
    const unknown = config.allow.flatMap(({ projects = [] }) => projects).find((id) => !served.includes(id));
    if (unknown) throw invalid(`server.signIn.allow: this server does not serve the project "${unknown}"`);
  }

  tokenIn(headers: IncomingHttpHeaders): string | undefined {
    const value = String(headers[this.#config.header ?? 'authorization'] ?? '');
    return bearerOf(value) ?? (value || undefined);
  }

  /** The first rule that fits a person gives their rights. */
  async identify(token: string): Promise<Caller> {
    const claims = await this.#verify(token);
    const email = typeof claims.email === 'string' ? claims.email.toLowerCase() : '';
    // The `@` keeps a person apart from every key in the audit log.
    if (!/^[^\s@\p{C}]{1,64}@[^\s@\p{C}]{1,255}$/u.test(email)) throw new FailedSignIn('no-email');
    if (String(claims.email_verified) === 'false') throw new FailedSignIn('unverified-email', { name: email });
    const groups = [claims[this.#config.groupsClaim ?? 'groups']].flat();
    const rule = this.#config.allow.find(
      (one) => one.email === email || one.domain === email.split('@')[1] || (one.group && groups.includes(one.group)),
    );
    if (!rule) throw new FailedSignIn('no-rule', { name: email });
    const { scope, projects } = rule;
    const served = this.#served.every((id) => projects?.includes(id) ?? true) ? undefined : projects;
    return { name: email, owner: email, scope, projects, served, denyTopics: false };
  }

  async #verify(token: string): Promise<JWTPayload> {
    const { issuer, audience } = this.#config;
    const options = { issuer, audience, requiredClaims: ['exp'], clockTolerance: clockToleranceSeconds };
    try {
      return (await jwtVerify(token, this.#keyFor, options)).payload;
    } catch (error) {
      throw error instanceof HttpRefusal ? error : new FailedSignIn(reasonOf(error));
    }
  }

  /** A set of public keys has none for a token that is unsigned, or signed with a shared secret. */
  readonly #keyFor: JWTVerifyGetKey = async (header, token) => {
    try {
      this.#publicKeys ??= this.#findPublicKeys();
      return await (await this.#publicKeys)(header, token);
    } catch (error) {
      const tokensOwn = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported];
      if (tokensOwn.some((kind) => error instanceof kind)) throw error;
      this.#onFailure((error as Error).cause ?? error);
      throw new HttpRefusal(
        'unavailable',
        "The sign-in provider's keys cannot be read. The server's log has the cause",
      );
    }
  };

  async #findPublicKeys(): Promise<JWTVerifyGetKey> {
    const { jwksUrl, issuer } = this.#config;
    try {
      return createRemoteJWKSet(new URL(jwksUrl ?? (await discoverKeys(issuer))), { timeoutDuration: fetchMs });
    } catch (error) {
      this.#publicKeys = undefined;
      throw error;
    }
  }
}
