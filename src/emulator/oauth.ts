import { randomBytes } from 'node:crypto';
import type { Reply } from './answers.js';
import type { Bearers } from './bearers.js';
import { jsonReply } from './exchange.js';
import { isObject } from './schema.js';
import type { EmulatorSettings } from './settings.js';

const jwtBearer = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
const messagingScope = /\/auth\/(firebase\.messaging|cloud-platform)(\s|$)/;
const clockSkewSeconds = 300;

const refusal = (status: number, error: string, description: string) =>
  jsonReply(status, { error, error_description: description });

function claimsOf(assertion: string): unknown {
  const [, claims = '', signature] = assertion.split('.');
  try {
    return signature && JSON.parse(Buffer.from(claims, 'base64url').toString());
  } catch {
    return undefined;
  }
}

/** Google's token endpoint. Signatures are not checked, so any service-account key works. */
export class TokenEndpoint {
  readonly counts = { requests: 0, issued: 0 };
  readonly #bearers: Bearers;

  constructor(bearers: Bearers) {
    this.#bearers = bearers;
  }

  issue(lifetimeSeconds: number, now: number): string {
    const token = `ya29.emulator-${randomBytes(48).toString('base64url')}`;
    this.#bearers.grant(token, now + lifetimeSeconds * 1000);
    this.counts.issued++;
    return token;
  }

  exchange(body: string, settings: EmulatorSettings, now: number): Reply {
    const { tokenFailure, tokenLifetimeSeconds } = settings;
    if (tokenFailure === 'unavailable') return refusal(503, 'temporarily_unavailable', 'Try again later.');
    if (tokenFailure === 'invalid_grant') return refusal(400, 'invalid_grant', 'Invalid JWT Signature.');
    const form = new URLSearchParams(body);
    if (form.get('grant_type') !== jwtBearer) return refusal(400, 'unsupported_grant_type', 'Invalid grant_type.');
    const claims = claimsOf(form.get('assertion') ?? '');
    if (!isObject(claims) || !claims.iss) return refusal(400, 'invalid_request', 'The assertion is not a signed JWT.');
    const seconds = now / 1000;
    if (!(Number(claims.iat) < seconds + clockSkewSeconds && Number(claims.exp) > seconds)) {
      return refusal(400, 'invalid_grant', 'Invalid JWT: iat and exp are not in a reasonable timeframe.');
    }
    if (!messagingScope.test(String(claims.scope)))
      return refusal(400, 'invalid_scope', 'The scope does not cover FCM.');
    const token = this.issue(tokenLifetimeSeconds, now);
    return jsonReply(200, { access_token: token, token_type: 'Bearer', expires_in: tokenLifetimeSeconds });
  }
}
