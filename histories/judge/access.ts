// What each scope of key may do, as docs/access.md gives it.
import type { KeyUse } from './evidence.js';
import type { Check } from './facts.js';

/** Those beside `admin`. Each is asked with no body, or about nothing, so that a request which is let in changes nothing. */
export const scopesByRoute: Record<string, string[]> = {
  'POST /api/messages': ['send'],
  'POST /api/messages/batch': ['send'],
  'POST /v1/projects/demo-project/messages:send': ['send'],
  'POST /api/campaigns': ['campaigns'],
  'POST /api/campaigns/none/pause': ['campaigns'],
  'POST /api/campaigns/none/resume': ['campaigns'],
  'POST /api/campaigns/none/cancel': ['campaigns'],
  'POST /api/campaigns/none/amend': ['campaigns'],
  'POST /api/campaigns/none/approve': ['campaigns'],
  'GET /api/campaigns/none/results': ['campaigns', 'read'],
  'GET /api/lookup': ['read'],
  'GET /api/dead-tokens?since=never': ['read'],
  'GET /api/audit?limit=0': ['read'],
  'DELETE /api/campaigns/none': [],
  'DELETE /api/audiences/none': [],
  'POST /api/suppressions/remove': [],
  'POST /api/erasures': [],
  'PUT /api/caps': [],
  'POST /api/rollout/start': [],
  'GET /api/keys': [],
  'POST /api/keys': [],
};

function isRight({ scope, standing, route, status }: KeyUse): boolean {
  if (standing !== 'good') return status === 401;
  return scopesByRoute[route]?.includes(scope) ? status !== 401 && status !== 403 : status === 403;
}

export const scopesHold: Check = {
  promise: 'A key may do what its scope says, until it is revoked or has expired',
  breaches: ({ evidence }) =>
    evidence.keyUses
      .filter((use) => !isRight(use))
      .map(({ scope, standing, route, status }) => ({
        detail: `${route} gave ${status} to a ${standing} ${scope} key`,
      })),
};
