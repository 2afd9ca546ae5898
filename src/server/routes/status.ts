import { z } from 'zod';
import type { ProjectInfo } from '../../client/http/api-types.js';
import type { Gateway } from '../gateway.js';
import { type App, about, query, unixMs } from './schemas.js';

const details = { name: z.string().max(200).optional(), share: z.number().optional() };
const blackout = z.union(
  [
    z.strictObject({ ...details, from: z.string(), to: z.string() }),
    z.strictObject({ ...details, fromMs: z.number(), toMs: z.number() }).required(),
  ],
  { error: 'must be { from, to, name, share }, or a blackout as the settings give it' },
);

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
        querystring: query.extend({ since: unixMs.optional() }),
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
