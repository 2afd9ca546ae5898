// The answers of /healthz and /readyz, for a server and for a worker.
import type { Monitor } from './monitor.js';

export const liveness = { status: 'alive' };

export interface Readiness {
  code: number;
  body: { status: 'ready' | 'draining' | 'store-failed'; cause?: string };
}

/** A halt leaves a process ready: every server would halt together, and take the dashboard with them. */
export function readiness(draining: boolean, projects: readonly { monitor: Monitor }[]): Readiness {
  if (draining) return { code: 503, body: { status: 'draining' } };
  const cause = projects.map(({ monitor }) => monitor.storeTrouble).find(Boolean);
  return cause ? { code: 503, body: { status: 'store-failed', cause } } : { code: 200, body: { status: 'ready' } };
}
