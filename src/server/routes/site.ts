// What is outside /api: the dashboard's files, health and metrics.

import { readFile } from 'node:fs/promises';
import type { FastifyInstance } from 'fastify';
import type { Gateway } from '../gateway.js';
import { liveness, readiness } from '../monitoring/health.js';
import { createMetrics } from '../monitoring/metrics.js';

const dashboard = new URL('../../../dist/dashboard/', import.meta.url);
const assets = [
  ['/', 'index.html', 'text/html'],
  ['/app.js', 'app.js', 'text/javascript'],
  ['/app.css', 'app.css', 'text/css'],
] as const;

export function siteRoutes(app: FastifyInstance, gateway: Gateway): void {
  const config = { access: 'open' } as const;
  const health = (summary: string) => ({ config, schema: { tags: ['health'], summary, security: [] } });

  for (const [url, file, type] of assets) {
    app.get(url, { config, schema: { hide: true } }, async (_, reply) =>
      reply.type(`${type}; charset=utf-8`).send(await readFile(new URL(file, dashboard))),
    );
  }

  app.get('/healthz', health('Whether the process is alive'), async () => liveness);

  app.get('/readyz', health('Whether the store answers, and no shutdown has begun'), async (_, reply) => {
    const { code, body } = readiness(gateway.draining, gateway.projects);
    return reply.code(code).send(body);
  });

  const metrics = createMetrics(gateway);
  app.get(
    '/metrics',
    { config: { access: 'metrics' }, schema: { tags: ['health'], summary: 'Prometheus metrics' } },
    async (_, reply) => reply.type(metrics.contentType).send(await metrics.metrics()),
  );
  app.get('/api/openapi.json', { config: { access: 'read' }, schema: { hide: true } }, async () => app.swagger());
}
