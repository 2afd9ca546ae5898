// A line for each thing that happened, and one a minute for the traffic. Never one for each request.
import { destination, type Level, type Logger, pino } from 'pino';
import type { LocalClient } from '../../client/local.js';
import { messageOf } from '../../contract/errors.js';
import { escapeControls } from '../../text/safe-text.js';
import type { Project } from '../projects.js';
import type { Traffic } from './traffic.js';

export type LogLevel = Level | 'silent';

export function openLog(level: LogLevel): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  // JSON leaves some control characters as they are, and a log is often read in a terminal.
  const hooks = { streamWrite: escapeControls };
  return pino(
    { level, formatters, hooks, timestamp: pino.stdTimeFunctions.isoTime },
    destination({ fd: 2, sync: true }),
  );
}

const repeatLogMs = 10_000;

/** Makes a function that says whether something that can happen many times a second has gone unlogged for long enough. */
function sparingly(): (what: string) => boolean {
  const loggedAtMs = new Map<string, number>();
  return (what) => {
    const nowMs = performance.now();
    if (nowMs - (loggedAtMs.get(what) ?? Number.NEGATIVE_INFINITY) < repeatLogMs) return false;
    loggedAtMs.set(what, nowMs);
    return true;
  };
}

/** Makes a function that logs a request which failed on a bug. */
export function failureLog(log: Logger): (error: unknown, route?: string) => void {
  const worthLogging = sparingly();
  return (error, route) => {
    if (!worthLogging(String(route))) return;
    // Only the words and the stack: a database's error has fields that quote the row.
    log.error({ route, cause: messageOf(error), stack: (error as Error | undefined)?.stack }, 'request failed');
  };
}

export function logEvents(serverLog: Logger, service: LocalClient): void {
  const log = serverLog.child({ project: service.project });
  const worthLogging = sparingly();
  service.listen((event) => {
    switch (event.type) {
      case 'campaign':
        return log[event.status.state === 'halted' ? 'error' : 'info'](
          { campaign: event.status },
          `campaign ${event.status.state}`,
        );
      case 'halted':
        return log.error({ reason: event.reason, detail: event.detail }, 'sending halted');
      case 'recovered':
        return log.info('sending recovered');
      case 'rollout':
        return log.info({ rollout: event.event }, `rollout ${event.event.type}`);
      case 'setting-changed':
        return log.warn({ setting: event.setting, value: event.value }, event.message);
      case 'throttled':
        return (
          worthLogging(event.type) &&
          log.warn({ cause: event.cause, route: event.route, ratePerSecond: event.ratePerSecond }, 'slowed down')
        );
      case 'store-failed':
        return (
          worthLogging(event.type) && log.error({ cause: event.message, passing: event.transient }, 'store failed')
        );
      default:
        return undefined;
    }
  });
}

const summaryMs = 60_000;

/** Returns a function that stops it. */
export function logSummaries(log: Logger, projects: readonly Project[], traffic: Traffic): () => void {
  let refusedBefore: Record<string, number> = {};
  const timer = setInterval(() => {
    for (const { service, monitor } of projects) {
      const { points } = monitor.history((monitor.latest?.nowMs ?? 0) - summaryMs);
      const backlog = points.at(-1)?.backlog ?? {};
      if (!points.some(({ sent }) => sent > 0) && !Object.values(backlog).some(Boolean)) continue;
      const refusals: Record<string, number> = {};
      for (const [cause, count] of points.flatMap((point) => Object.entries(point.refusals)))
        refusals[cause] = (refusals[cause] ?? 0) + count;
      const sentPerSecond = Math.round((points.reduce((sum, { sent }) => sum + sent, 0) / points.length) * 10) / 10;
      const why = monitor.latest?.phase.why;
      log.info({ project: service.project, sentPerSecond, refusals, backlog, why }, 'the last minute');
    }

    const refused: Record<string, number> = {};
    for (const [, status, count] of traffic.repliesByRoute.all())
      if (status >= 400) refused[status] = (refused[status] ?? 0) + count;
    const fresh = Object.entries(refused)
      .map(([status, count]) => [status, count - (refusedBefore[status] ?? 0)])
      .filter(([, count]) => count);
    if (fresh.length > 0) log.info({ byStatus: Object.fromEntries(fresh) }, 'error replies in the last minute');
    refusedBefore = refused;
  }, summaryMs).unref();
  return () => clearInterval(timer);
}
