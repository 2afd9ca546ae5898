// A line for each thing that happened, and one a minute for the traffic. Never one for each request.
import { destination, type Level, type Logger, pino } from 'pino';
import { escapeControls } from '../../text/safe-text.js';
import type { Gateway, Project } from '../gateway.js';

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

export function logEvents(gateway: Gateway, { service }: Project): void {
  const log = gateway.log.child({ project: service.project });
  service.listen((event) => {
    const worthLogging = () => gateway.worthLogging(`${event.type} ${service.project}`);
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
          worthLogging() &&
          log.warn({ cause: event.cause, route: event.route, ratePerSecond: event.ratePerSecond }, 'slowed down')
        );
      case 'store-failed':
        return worthLogging() && log.error({ cause: event.message, passing: event.transient }, 'store failed');
      default:
        return undefined;
    }
  });
}

const summaryMs = 60_000;

/** Returns a function that stops it. */
export function logSummaries({ log, projects, replies }: Gateway): () => void {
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
    for (const [status, count] of [...replies.values()].flatMap((counts) => [...counts]))
      if (status >= 400) refused[status] = (refused[status] ?? 0) + count;
    const fresh = Object.entries(refused)
      .map(([status, count]) => [status, count - (refusedBefore[status] ?? 0)])
      .filter(([, count]) => count);
    if (fresh.length > 0) log.info({ byStatus: Object.fromEntries(fresh) }, 'error replies in the last minute');
    refusedBefore = refused;
  }, summaryMs).unref();
  return () => clearInterval(timer);
}
