// What is outside /api: the dashboard's files, health and metrics.

import { readFile } from 'node:fs/promises';
import type { FastifyInstance, RouteHandlerMethod } from 'fastify';
import type { Registry } from 'prom-client';
import { liveness, type Readiness } from '../monitoring/health.js';

const dashboard = new URL('../../../dist/dashboard/', import.meta.url);
const assets = [
  ['/', 'index.html', 'text/html'],
  ['/app.js', 'app.js', 'text/javascript'],
  ['/app.css', 'app.css', 'text/css'],
] as const;

export function siteRoutes(app: FastifyInstance, readiness: () => Readiness, metrics: Registry): void {
  const config = { access: 'open' } as const;
  function addProbe(url: string, summary: string, handler: RouteHandlerMethod): void {
    const route = { url, config: { ...config, probe: true }, handler };
    app.route({ ...route, method: 'GET', schema: { tags: ['health'], summary, security: [] } });
    // HAProxy asks with OPTIONS unless it is told otherwise.
    for (const method of ['HEAD', 'OPTIONS']) app.route({ ...route, method, schema: { hide: true } });
  }

  for (const [url, file, type] of assets) {
    app.get(url, { config, schema: { hide: true } }, async (_, reply) =>
      reply.type(`${type}; charset=utf-8`).send(await readFile(new URL(file, dashboard))),
    );
  }

  addProbe('/healthz', 'Whether the process is alive', async () => liveness);

  addProbe('/readyz', 'Whether the store answers, and no shutdown has begun', async (_, reply) => {
    const { code, body } = readiness();
    return reply.code(code).send(body);
  });

  app.get(
    '/metrics',
    { config: { access: 'metrics' }, schema: { tags: ['health'], summary: 'Prometheus metrics' } },
    async (_, reply) => reply.type(metrics.contentType).send(await metrics.metrics()),
  );
  app.get('/api/openapi.json', { config: { access: 'read' }, schema: { hide: true } }, async () => app.swagger());
}
