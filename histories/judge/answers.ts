// What each of FCM's answers means, written from docs/delivery.md and not from the product's own table.
import type { Request } from './evidence.js';

export type Kind =
  | 'accepted'
  | 'unregistered'
  /** FCM blames the token's form. */
  | 'malformed'
  /** A final refusal that, when nearly all get it, is the campaign's fault. */
  | 'suspect'
  /** Any other final refusal. */
  | 'refused'
  /** A 401 or 403 that may be about the whole project. */
  | 'denied'
  | 'unclear'
  | 'target-rate'
  | 'quota'
  | 'overload'
  | 'unprocessed';

export function kindOf({ status, body, unprocessed }: Request): Kind {
  if (status === 200) return 'accepted';
  if (unprocessed) return 'unprocessed';
  if (status === 0 || status >= 500) return 'unclear';
  if (status === 429) {
    if (body.includes('quota metric')) return 'quota';
    return /Device|Topic/.test(body) ? 'target-rate' : 'overload';
  }
  if (body.includes('UNREGISTERED')) return 'unregistered';
  if (body.includes('THIRD_PARTY_AUTH_ERROR') || body.includes('BadDeviceToken')) return 'refused';
  if (body.includes('registration token')) return 'malformed';
  return status === 400 || status === 404 || body.includes('SENDER_ID_MISMATCH') ? 'suspect' : 'denied';
}

const among =
  (...kinds: Kind[]) =>
  (request: Request) =>
    kinds.includes(kindOf(request));

export const isRetryable = among('unclear', 'target-rate', 'quota', 'overload');
export const saysDead = among('unregistered', 'malformed');
export const countsAgainstCampaign = among('malformed', 'suspect', 'denied');
export const refusesForGood = among('suspect', 'refused', 'denied');

/** A refusal of the whole project spends none, and a run of 404s is one. */
export const maySpendNoAttempt = (request: Request): boolean =>
  among('unprocessed', 'denied')(request) || request.status === 404;

export const minBackoffMs = 10_000;
export const retryWindowMs = 3_600_000;
/** Due times are rounded up by less than this. */
export const dueRoundingMs = 1000;

/** The least and the most that a row waits after this answer, which was its so-manyth failure. */
export function retryWait(request: Request, failures: number): { minMs: number; maxMs: number } {
  const backoffMs = Math.min(minBackoffMs * 2 ** (failures - 1), 600_000);
  const askedMs = request.retryAfterMs ?? (request.status === 429 ? 60_000 : 0);
  const minMs = Math.max(backoffMs, askedMs);
  return { minMs, maxMs: minMs + backoffMs / 2 };
}
