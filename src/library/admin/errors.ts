// From pushpace's outcomes and errors to firebase-admin's error codes.
import { Unreachable } from '../../client/http/connection.js';
import { brandError } from '../../contract/error-brand.js';
import { messageOf, PushpaceError } from '../../contract/errors.js';
import type { SingleResult } from '../../contract/singles.js';
import type { TargetKind } from '../../contract/states.js';

/** Shaped like firebase-admin's own, whose class it is not. */
export class FirebaseMessagingError extends Error {
  readonly errorInfo: { code: string; message: string };
  readonly codePrefix: string;

  /** `code` is whole, such as `messaging/invalid-argument`. */
  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.errorInfo = { code, message };
    this.codePrefix = code.slice(0, code.indexOf('/'));
  }

  get code(): string {
    return this.errorInfo.code;
  }

  hasCode(code: string): boolean {
    return this.code === `${this.codePrefix}/${code}`;
  }

  toJSON(): { code: string; message: string } {
    return { ...this.errorInfo };
  }
}

brandError(FirebaseMessagingError, 'FirebaseMessagingError');

const notRegistered = 'messaging/registration-token-not-registered';
const fidNotRegistered = 'messaging/installation-id-not-registered';
/** The SDK has no such code. It must not be one on which callers delete a token. */
const optedOut = 'messaging/recipient-opted-out';
const unknown = 'messaging/unknown-error';
export const unavailable = 'messaging/server-unavailable';
export const rateExceeded = 'messaging/message-rate-exceeded';

/** By FCM's own code, or else the answer's status. A bare `NOT_FOUND` says nothing about the token, so is not here. */
const codes = new Map([
  ['UNREGISTERED', notRegistered],
  ['INVALID_ARGUMENT', 'messaging/invalid-argument'],
  ['SENDER_ID_MISMATCH', 'messaging/mismatched-credential'],
  ['PERMISSION_DENIED', 'messaging/mismatched-credential'],
  ['IAM_PERMISSION_DENIED', 'messaging/mismatched-credential'],
  ['ACCESS_TOKEN_SCOPE_INSUFFICIENT', 'messaging/mismatched-credential'],
  ['CONSUMER_INVALID', 'messaging/mismatched-credential'],
  ['SERVICE_DISABLED', 'messaging/mismatched-credential'],
  ['THIRD_PARTY_AUTH_ERROR', 'messaging/third-party-auth-error'],
  ['UNAUTHENTICATED', 'messaging/third-party-auth-error'],
  ['ACCESS_TOKEN_EXPIRED', 'messaging/third-party-auth-error'],
  ['QUOTA_EXCEEDED', rateExceeded],
  ['RESOURCE_EXHAUSTED', rateExceeded],
  ['RATE_LIMIT_EXCEEDED', rateExceeded],
  ['INTERNAL', 'messaging/internal-error'],
  ['UNAVAILABLE', unavailable],
  // An answer that is not JSON.
  ['HTTP_400', 'messaging/invalid-argument'],
  ['HTTP_401', 'messaging/authentication-error'],
  ['HTTP_403', 'messaging/authentication-error'],
  ['HTTP_500', 'messaging/internal-error'],
  ['HTTP_503', unavailable],
  // No answer.
  ['TIMEOUT', 'app/network-timeout'],
  ['NO_CREDENTIALS', 'app/invalid-credential'],
  ['CREDENTIALS_REFUSED', 'app/invalid-credential'],
]);

/** Node's own codes, such as `ECONNREFUSED`, and the transport's. */
const networkReason = /^(E[A-Z_]+|CONNECT_FAILED|TOKEN_UNAVAILABLE)$/;

export function errorOfResult(
  { outcome, reason = '', detail, status }: SingleResult,
  kind: TargetKind,
): FirebaseMessagingError {
  if (reason === 'known-dead') return error(notRegistered, 'FCM has already said that this token is dead.');
  if (reason === 'suppressed') return error(optedOut, 'The message was not sent: its recipient has opted out.');
  if (outcome === 'expired' && detail === undefined)
    return error(rateExceeded, 'The message was not sent: its lifetime ran out while it waited for its turn.');
  if (detail === undefined) return error(unavailable, `The message was not sent: it ended as ${outcome} (${reason}).`);
  if (outcome === 'dead' && kind === 'fid' && codes.get(reason) === notRegistered)
    return error(fidNotRegistered, detail);
  const code = codes.get(reason) ?? (status ? unknown : 'app/network-error');
  return error(code === notRegistered && outcome !== 'dead' ? unknown : code, detail);
}

/** A stack costs more than sending does, and one made in a message handler shows nothing of the caller. */
function error(code: string, message: string): FirebaseMessagingError {
  const { stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', 0);
  const made = new FirebaseMessagingError(code, message);
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  return made;
}

export function adminError(cause: unknown, invalidCode = 'messaging/invalid-payload'): FirebaseMessagingError {
  if (cause instanceof FirebaseMessagingError) return cause;
  const as = (code: string) => new FirebaseMessagingError(code, messageOf(cause), { cause });
  if (cause instanceof Unreachable) return as('app/network-error');
  switch (cause instanceof PushpaceError && cause.code) {
    case 'invalid-input':
      return as((cause as PushpaceError).option === 'apiKey' ? 'app/invalid-credential' : invalidCode);
    case 'halted': {
      const { reason = '' } = ((cause as Error).cause ?? {}) as { reason?: string };
      const code = networkReason.test(reason) ? 'app/network-error' : codes.get(reason);
      return as(code && code !== notRegistered ? code : unknown);
    }
    case 'backlog-full':
      return as(rateExceeded);
    case 'closed':
      return as('app/app-deleted');
    default:
      return as('messaging/internal-error');
  }
}
