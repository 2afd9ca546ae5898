import { z } from 'zod';
import type { ProjectInfo } from '../api-types.js';
import type { Gateway } from '../gateway.js';
import { type App, about, query } from './schemas.js';

const blackout = z.strictObject({
  name: z.string().max(200).optional(),
  from: z.string(),
  to: z.string(),
  share: z.number().optional(),
});

const change = z.strictObject({
  paused: z.boolean().optional(),
  quotaPerMinute: z.number().nullable().optional().describe("Null returns to each process's own setting"),
  blackouts: z.array(blackout).optional(),
});

export function statusRoutes(app: App, gateway: Gateway): void {
  app.get('/api/projects', { schema: about('status', 'The projects served', 'projects') }, async () =>
    gateway.projects.map(({ service: { project, destination } }): ProjectInfo => ({ project, destination })),
  );
  app.get(
    '/api/overview',
    { schema: about('status', 'The rate and why, backlog and workers', 'overview') },
    (request) => gateway.project(request.query.project).service.overview(),
  );
  app.get('/api/store', { schema: about('status', "The store's size and cap", 'store') }, (request) =>
    gateway.project(request.query.project).service.store(),
  );
  app.get(
    '/api/history',
    {
      schema: {
        ...about('status', 'A point for each second of the last 30 minutes', 'history'),
        querystring: query.extend({ since: z.coerce.number().optional().describe('Unix milliseconds') }),
      },
    },
    async ({ query }) => gateway.project(query.project).monitor.history(query.since),
  );
  app.get(
    '/api/settings',
    { schema: about('settings', 'The settings that change without a restart', 'controls') },
    async (request) => (await gateway.project(request.query.project).service.overview()).controls,
  );
  app.patch(
    '/api/settings',
    { schema: { ...about('settings', 'Change them, for every process on the store', 'controls'), body: change } },
    async ({ query, body }) => {
      const { service } = gateway.project(query.project);
      const controls = await service.setControls(body);
      gateway.log.info({ project: service.project, change: body }, 'settings changed');
      return controls;
    },
  );
}
