/** The guide: whatever still fails after an hour is a misread error or an outage. */
export const defaultRetryWindowMs = 60 * 60_000;
/** The guide's least wait before any retry. */
export const minRetryDelayMs = 10_000;
const maxBackoffMs = 10 * 60_000;
/** The guide's wait for a 429 with no Retry-After. */
const unstated429WaitMs = 60_000;

export interface Failure {
  status?: number;
  retryAfterMs?: number;
}

/** How long FCM asked for, or what the guide says when it did not say. */
export function askedWaitMs({ status, retryAfterMs }: Failure): number {
  return retryAfterMs ?? (status === 429 ? unstated429WaitMs : 0);
}

/** Jitter, from 0 to 1, only adds: going lower would break the 10 s floor or Retry-After. */
export function retryDelayMs(failedAttempts: number, failure: Failure, jitter: number): number {
  const backoffMs = Math.min(minRetryDelayMs * 2 ** (failedAttempts - 1), maxBackoffMs);
  return Math.max(backoffMs, askedWaitMs(failure)) + (backoffMs * jitter) / 2;
}
