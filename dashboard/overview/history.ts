import type { History, HistoryPoint } from '../../src/contract/rest/api.js';
import { minuteMs } from '../../src/report/format.js';
import { usePoll } from '../hooks.js';

const keptMs = 30 * minuteMs;
/** Points come every second. A longer silence is drawn as a gap, and not as a line across it. */
const gapMs = 5000;

/** The last half hour, of which only the new points are fetched each time. */
export function useHistory() {
  return usePoll<History>(async (call, before) => {
    const earlier = before?.points ?? [];
    const sinceMs = earlier.at(-1)?.atMs ?? 0;
    const fresh = await call.history({ since: Math.floor(sinceMs) });
    const points = [...earlier, ...fresh.points.filter(({ atMs }) => atMs > sinceMs)];
    return { ...fresh, points: points.filter(({ atMs }) => atMs >= fresh.nowMs - keptMs) };
  }, 1000);
}

/** The points as a chart's columns. `read` is also given the seconds that its point covers. */
export function columnsOf(points: HistoryPoint[]) {
  const slots = points.flatMap((point, index): { atMs: number; point?: HistoryPoint; seconds: number }[] => {
    const spanMs = point.atMs - (points[index - 1]?.atMs ?? point.atMs - 1000);
    const slot = { atMs: point.atMs, point, seconds: spanMs / 1000 };
    return spanMs > gapMs ? [{ atMs: point.atMs - 1000, seconds: 1 }, slot] : [slot];
  });
  return {
    timesMs: slots.map(({ atMs }) => atMs),
    column: (read: (point: HistoryPoint, seconds: number) => number | null) =>
      slots.map(({ point, seconds }) => (point ? read(point, seconds) : null)),
  };
}

/** Each cause with its count, the commonest first. */
export function causesOf(points: HistoryPoint[]): [cause: string, count: number][] {
  const counts = new Map<string, number>();
  for (const { refusals } of points)
    for (const [cause, count] of Object.entries(refusals)) counts.set(cause, (counts.get(cause) ?? 0) + count);
  return [...counts].filter(([, count]) => count > 0).sort((a, b) => b[1] - a[1]);
}
