/** Long enough that a burst, new connections or the start of the last thread do not pass for a steady load. */
const minSpanMs = 1000;
/** A thread takes tens of milliseconds to start, so the next is started before the others are full. */
const fullShareOfCore = 0.75;

/**
 * Decides when another sending thread is worth its 50 MB: when each that runs is using most of a core. Being busy is not
 * enough. A thread that is busy and uses less is waiting for a core, and another would only wait beside it.
 */
export class ThreadDemand {
  #spanStart: { atMs: number; threads: number; cpuMs: number } | undefined;

  /** `cpuTimesMs` has each thread's CPU time so far. */
  wantsAnother(cpuTimesMs: readonly number[], nowMs: number): boolean {
    const threads = cpuTimesMs.length;
    const start = this.#spanStart?.threads === threads ? this.#spanStart : undefined;
    if (start && nowMs - start.atMs < minSpanMs) return false;
    const cpuMs = cpuTimesMs.reduce((sum, each) => sum + each, 0);
    this.#spanStart = { atMs: nowMs, threads, cpuMs };
    return start !== undefined && (cpuMs - start.cpuMs) / threads / (nowMs - start.atMs) > fullShareOfCore;
  }
}
