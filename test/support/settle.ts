import { setImmediate } from 'node:timers/promises';
import pg from 'pg';
import { vi } from 'vitest';

const stepMs = 20;
/** A turn of the event loop, or a file that is being read, such as a module. */
const realWork = /^Immediate$|Req/;

/**
 * Returns a function that waits for work which needs both a virtual clock and real time. The clock moves only while
 * nothing real is under way, so a slow machine sees no more virtual time pass than a quick one.
 */
export function settlerFor({ onTestFinished }, clock) {
  const connect = vi.spyOn(pg.Pool.prototype, 'connect');
  onTestFinished(() => connect.mockRestore());
  const isAsking = (pool) => pool.totalCount > pool.idleCount || pool.waitingCount > 0;
  const isWorking = () =>
    process.getActiveResourcesInfo().some((kind) => realWork.test(kind)) ||
    [...new Set(connect.mock.contexts)].some(isAsking);

  return async function settle(work) {
    let ended = false;
    const end = () => {
      ended = true;
    };
    work.then(end, end);
    for (await setImmediate(); !ended; await setImmediate()) if (!isWorking()) await clock.advance(stepMs);
    return work;
  };
}
