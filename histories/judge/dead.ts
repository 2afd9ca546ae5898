import type { Evidence, Span } from './evidence.js';
import { isInstallationId } from './lists.js';
import { dayMs } from './schedule.js';

/** A little under the 90 days for which a dead token is remembered. */
const rememberedMs = 80 * dayMs;

/** Whether the store surely listed this token as dead throughout this time. */
export function wasKnownDead(
  target: string,
  { fromMs, toMs }: Span,
  { reports, forgotten, erasures }: Evidence,
): boolean {
  // An installation ID is never skipped, since the app may register under it again.
  return (
    !isInstallationId(target) &&
    forgotten.length === 0 &&
    erasures.every(({ call }) => call.fromMs > toMs) &&
    reports.some(
      (one) =>
        one.result.outcome === 'dead' && one.target === target && one.atMs < fromMs && toMs - one.atMs < rememberedMs,
    )
  );
}
