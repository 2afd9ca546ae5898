import { z } from 'zod';
import { invalid } from '../../contract/errors.js';
import type { RolloutRoute } from '../../policy/rollout/index.js';
import { makePlan } from '../../policy/rollout/plan.js';
import { planFile } from '../../policy/rollout/schema.js';
import type { Gateway } from '../gateway.js';
import { limits } from '../limits.js';
import { type App, about } from './schemas.js';

const route = z.union([z.string(), planFile.shape.route.unwrap()]).optional();
const number = z.number().optional();

const planOptions = z.strictObject({
  targetRps: z.number(),
  fromRps: number,
  use: planFile.shape.use.optional(),
  steps: z.array(z.number()).max(200).optional().describe('Percentages, rising to 100'),
  rampHours: number,
  soakHours: number,
  guards: planFile.shape.guards.optional(),
  route: route.describe("The name of a route in the server's config"),
  quotaPerMinute: number,
  allowUnsafe: z.boolean().optional(),
});

const start = z.strictObject({
  plan: z.looseObject({ route }).describe('A plan file, or the reply of POST /api/rollout/plan'),
  allowUnsafe: z.boolean().optional(),
});

const withoutPassword = (route: RolloutRoute) => ({ ...route, proxy: route.proxy && new URL(route.proxy).origin });

function wayOf(route: RolloutRoute): string {
  const { endpoint, proxy, credentials } = withoutPassword(route);
  return JSON.stringify([endpoint && new URL(endpoint).href, proxy, credentials]);
}

/** A route decides where the project's bearer and its tokens go, so only the server's config can make one. */
function allowedRoute({ routes }: Gateway, asked: string | RolloutRoute | undefined): RolloutRoute | undefined {
  if (asked === undefined || (typeof asked === 'object' && wayOf(asked) === wayOf({}))) return asked;
  const [, found] =
    Object.entries(routes).find(([name, known]) =>
      typeof asked === 'string' ? name === asked : wayOf(known) === wayOf(asked),
    ) ?? [];
  if (found) return typeof asked === 'string' ? found : { ...found, region: asked.region ?? found.region };
  throw invalid(
    `route: an endpoint, proxy or key must be one of the "routes" in the server's config, which has ${Object.keys(routes).join(', ') || 'none'}`,
  );
}

export function rolloutRoutes(app: App, gateway: Gateway): void {
  const serviceOf = ({ project }: { project?: string }) => gateway.project(project).service;

  app.get(
    '/api/rollout',
    { schema: about('rollouts', 'The rollout, or null', 'anyRollout') },
    async ({ query }) => (await serviceOf(query).rollout()) ?? null,
  );
  app.post(
    '/api/rollout/plan',
    { schema: { ...about('rollouts', 'Make a plan. Nothing is started', 'rolloutPlan'), body: planOptions } },
    async ({ query, body }) => {
      const quotaPerMinute = body.quotaPerMinute ?? (await serviceOf(query).overview()).quotaPerMinute;
      const allowed = allowedRoute(gateway, body.route);
      return makePlan({ ...body, quotaPerMinute, route: allowed && withoutPassword(allowed) });
    },
  );
  app.post(
    '/api/rollout/start',
    { schema: { ...about('rollouts', 'Start a rollout', 'rollout'), body: start } },
    ({ query, body: { plan, allowUnsafe } }) =>
      serviceOf(query).startRollout({ ...plan, route: allowedRoute(gateway, plan.route) }, { allowUnsafe }),
  );
  for (const command of ['pause', 'resume', 'advance', 'back', 'abort'] as const) {
    app.post(`/api/rollout/${command}`, { schema: about('rollouts', `Steer it: ${command}`, 'rollout') }, ({ query }) =>
      serviceOf(query).steerRollout(command),
    );
  }
  app.post(
    '/api/rollout/clear',
    { schema: about('rollouts', 'Forget one that is done or aborted', 'nothing', 204) },
    async ({ query }, reply) => reply.code(204).send(await serviceOf(query).clearRollout()),
  );
  app.post(
    '/api/rollout/on-new-path',
    {
      config: { access: 'send' },
      bodyLimit: limits.listBytes,
      schema: {
        ...about('rollouts', 'Whether each token or user id is on the new path yet', 'onNewPath'),
        body: z.strictObject({ keys: z.array(z.string()).max(limits.listItems) }),
      },
    },
    async ({ query, body }) => ({ onNewPath: await serviceOf(query).onNewPath(body.keys) }),
  );
}
