// What is outside /api: the dashboard's files, health and metrics.

import { readFile } from 'node:fs/promises';
import type { FastifyInstance, RouteHandlerMethod } from 'fastify';
import type { Registry } from 'prom-client';
import { packageFile } from '../../runtime/installation.js';
import { type ApiRoute, openApiDocument } from '../http/openapi.js';
import { liveness, type Readiness } from '../monitoring/health.js';

const assets = [
  ['/', 'index.html', 'text/html'],
  ['/app.js', 'app.js', 'text/javascript'],
  ['/app.css', 'app.css', 'text/css'],
] as const;

/** The OpenAPI document has the routes that are added after these. */
export function siteRoutes(app: FastifyInstance, readiness: () => Readiness, metrics: Registry): void {
  const config = { access: 'open' } as const;
  // HAProxy asks with OPTIONS unless it is told otherwise.
  const addProbe = (url: string, handler: RouteHandlerMethod) => {
    for (const method of ['GET', 'HEAD', 'OPTIONS'])
      app.route({ url, method, config: { ...config, probe: true }, handler });
  };
  const apiRoutes: ApiRoute[] = [];
  app.addHook('onRoute', (route) => {
    if (route.config?.api) apiRoutes.push(route.config.api);
  });

  for (const [url, file, type] of assets) {
    app.get(url, { config }, async (_, reply) =>
      reply.type(`${type}; charset=utf-8`).send(await readFile(packageFile(`dist/dashboard/${file}`))),
    );
  }

  addProbe('/healthz', async () => liveness);

  addProbe('/readyz', async (_, reply) => {
    const { code, body } = readiness();
    return reply.code(code).send(body);
  });

  app.get('/metrics', { config: { access: 'metrics' } }, async (_, reply) =>
    reply.type(metrics.contentType).send(await metrics.metrics()),
  );
  app.get('/api/openapi.json', { config: { access: ['read', 'campaigns'] } }, async () => openApiDocument(apiRoutes));
}
