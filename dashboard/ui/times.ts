import { formatDuration, secondMs } from '../../src/report/format.js';

/** `in 2m 5s`, `3d ago` or `now`. Beside a date, it makes one that is a day or a year off stand out. */
export function fromNow(atMs: number, nowMs: number): string {
  const aheadMs = Math.round((atMs - nowMs) / secondMs) * secondMs;
  if (aheadMs === 0) return 'now';
  return aheadMs > 0 ? `in ${formatDuration(aheadMs)}` : `${formatDuration(-aheadMs)} ago`;
}
