// Retries end when their hour or the message's own lifetime has, as docs/pacing.md and docs/messages.md say.
import { isRetryable, retryWindowMs } from './answers.js';
import type { Check, Row } from './facts.js';

/** From its first attempt. A deadline that was given takes its place. */
export const ownLifetimeMs = ({ order }: Row): number =>
  (order.expiresMs === undefined ? order.ttlMs : undefined) ?? Number.POSITIVE_INFINITY;

export const retriesEnd: Check = {
  promise: 'Nothing is retried after its hour, or its own lifetime',
  *breaches(facts) {
    const { forgotten, terms } = facts.evidence;
    for (const [row, { requests }] of forgotten.length > 0 ? [] : facts.loneRows()) {
      const first = requests.find((request) => isRetryable(request) && !facts.doubts.mayBeUnrecorded(request));
      // The hour stands still at night.
      const windowMs = Math.min(row.order.night ? Number.POSITIVE_INFINITY : retryWindowMs, ownLifetimeMs(row));
      const late = first && requests.find(({ atMs }) => atMs > first.answeredAtMs + windowMs + terms.storeTripMs);
      if (late) yield { detail: `${row.name} was sent at @${late.atMs}`, requests };
    }
  },
};
