import { performance } from 'node:perf_hooks';

/** Node 20 and the early releases of 22 lack this. */
const { threadCpuUsage } = process as { threadCpuUsage?: () => NodeJS.CpuUsage };

/** The CPU time of this thread. On an older Node it also counts the time that the thread has waited for a core. */
export function ownCpuMs(): number {
  if (!threadCpuUsage) return performance.eventLoopUtilization().active;
  const { user, system } = threadCpuUsage();
  return (user + system) / 1000;
}
