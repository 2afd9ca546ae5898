/** The wait after so many failures in a row, with jitter so that senders that failed together do not return together. */
export function backoffMs(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), maxMs) * (0.8 + Math.random() * 0.4);
}
