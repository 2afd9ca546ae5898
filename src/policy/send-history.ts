/** The fleet's running total of requests, as [time, total], oldest first. Plain JSON, since it is kept in the store. */
export type SendHistory = [atMs: number, total: number][];

/** The rate changes smoothly enough for a straight line between points this far apart. */
const spacingMs = 4000;
/** FCM's current quota minute, and the whole one before it. */
const keptMs = 120_000;

/** Adds requests that were sent up to `nowMs`. Changes `history` in place. */
export function noteSent(history: SendHistory, requests: number, nowMs: number): void {
  const total = (history.at(-1)?.[1] ?? 0) + requests;
  const [beforeLast, last] = history.slice(-2);
  // The last point moves forward until it is a full step from the one before it.
  if (beforeLast && last && last[0] - beforeLast[0] < spacingMs) history.pop();
  history.push([nowMs, total]);
  while (history[1] && history[1][0] < nowMs - keptMs) history.shift();
}

export function sentBetween(history: SendHistory, fromMs: number, toMs: number): number {
  return totalAt(history, toMs) - totalAt(history, fromMs);
}

function totalAt(history: SendHistory, atMs: number): number {
  const before = history.findLast(([pointMs]) => pointMs <= atMs);
  const after = history.find(([pointMs]) => pointMs > atMs);
  if (!before || !after) return (before ?? after)?.[1] ?? 0;
  return before[1] + ((after[1] - before[1]) * (atMs - before[0])) / (after[0] - before[0]);
}
