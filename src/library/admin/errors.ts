// From pushpace's outcomes and errors to firebase-admin's error codes.
import { Unreachable } from '../../client/http/connection.js';
import { messageOf, PushpaceError } from '../../contract/errors.js';
import type { SingleResult } from '../../contract/singles.js';
import type { TargetKind } from '../../contract/states.js';
import { FirebaseMessagingError, type HttpResponse } from './messaging-error.js';

const notRegistered = 'messaging/registration-token-not-registered';
const fidNotRegistered = 'messaging/installation-id-not-registered';
/** The SDK has neither of these two codes. They must not be ones on which callers delete a token. */
const optedOut = 'messaging/recipient-opted-out';
const capped = 'messaging/recipient-capped';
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

function codeAndMessageOf(
  { outcome, reason = '', detail, status }: SingleResult,
  kind: TargetKind,
): [code: string, message: string] {
  if (reason === 'known-dead') return [notRegistered, 'FCM has already said that this token is dead.'];
  if (reason === 'suppressed') return [optedOut, 'The message was not sent: its recipient has opted out.'];
  if (reason === 'capped') return [capped, 'The message was not sent: its recipient is over a frequency cap.'];
  if (outcome === 'expired' && detail === undefined)
    return [rateExceeded, 'The message was not sent: its lifetime ran out while it waited for its turn.'];
  if (detail === undefined) return [unavailable, `The message was not sent: it ended as ${outcome} (${reason}).`];
  if (outcome === 'dead' && kind === 'fid' && codes.get(reason) === notRegistered) return [fidNotRegistered, detail];
  const code = codes.get(reason) ?? (status ? unknown : 'app/network-error');
  return [code === notRegistered && outcome !== 'dead' ? unknown : code, detail];
}

function responseOf({ status, body, retryAfterMs }: SingleResult): HttpResponse | undefined {
  if (status === undefined) return undefined;
  const headers: HttpResponse['headers'] = {};
  if (retryAfterMs !== undefined) headers['retry-after'] = String(Math.ceil(retryAfterMs / 1000));
  try {
    return { status, headers, data: JSON.parse(body ?? '') };
  } catch {
    return { status, headers, data: body };
  }
}

/** A stack costs more than sending does, and one made in a message handler shows nothing of the caller. */
export function errorOfResult(result: SingleResult, kind: TargetKind): FirebaseMessagingError {
  const [code, message] = codeAndMessageOf(result, kind);
  const { stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', 0);
  const made = new FirebaseMessagingError({ code, message, httpResponse: responseOf(result) });
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  return made;
}

export function adminError(cause: unknown, invalidCode = 'messaging/invalid-payload'): FirebaseMessagingError {
  if (cause instanceof FirebaseMessagingError) return cause;
  const as = (code: string) => new FirebaseMessagingError({ code, message: messageOf(cause), cause });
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
