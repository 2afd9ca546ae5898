// Rollouts over HTTP. A route decides where the project's bearer and its tokens go, so only the server's config can make one.

import { invalid } from '../../contract/errors.js';
import type { ServiceClient } from '../../contract/index.js';
import type { Api } from '../../contract/rest/api.js';
import type { RolloutRoute } from '../../contract/rollout-plan.js';
import { makePlan } from '../../policy/rollout/plan.js';
import { planFile } from '../../policy/rollout/schema.js';

/** Those in the server's config, by name. */
export type RolloutRoutes = Record<string, RolloutRoute>;

const withoutPassword = (route: RolloutRoute) => ({ ...route, proxy: route.proxy && new URL(route.proxy).origin });

/** The same for routes that lead the same way, whatever their regions. */
function identityOf(route: RolloutRoute): string {
  const { endpoint, proxy, credentials } = withoutPassword(route);
  return JSON.stringify([endpoint && new URL(endpoint).href, proxy, credentials]);
}

function findRoute(routes: RolloutRoutes, asked: unknown): RolloutRoute | undefined {
  if (typeof asked === 'string') return Object.hasOwn(routes, asked) ? routes[asked] : undefined;
  const route = planFile.shape.route.safeParse(asked).data;
  if (!route) return undefined;
  // A region alone leads nowhere new.
  const known: RolloutRoute[] = [{}, ...Object.values(routes)];
  const found = known.find((candidate) => identityOf(candidate) === identityOf(route));
  return found && { ...found, region: route.region ?? found.region };
}

function allowedRoute(routes: RolloutRoutes, asked: unknown): RolloutRoute | undefined {
  if (asked === undefined) return undefined;
  const route = findRoute(routes, asked);
  if (route) return route;
  const names = Object.keys(routes).join(', ') || 'none';
  throw invalid(`route: must be a region alone, or one of the "routes" in the server's config, which has ${names}`, {
    option: 'route',
  });
}

export function rolloutApi(service: ServiceClient, routes: RolloutRoutes) {
  return {
    async planRollout(options) {
      const quotaPerMinute = options.quotaPerMinute ?? (await service.overview()).quotaPerMinute;
      const route = allowedRoute(routes, options.route);
      return service.previewRollout(makePlan({ ...options, quotaPerMinute, route }));
    },

    async startRollout(given, options) {
      const plan = given as { route?: unknown };
      return service.startRollout({ ...plan, route: allowedRoute(routes, plan.route) }, options);
    },
  } satisfies Partial<Api>;
}
