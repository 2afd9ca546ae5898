// The REST API: every operation of the service, and those that only a server has.

import type { ApiSource, AudienceInfo } from '../audiences.js';
import { type SaveOptions, saveOptions } from '../campaign-options.js';
import type { RecipientResult } from '../campaigns.js';
import { type MethodsOf, type Operation, operation } from '../declare.js';
import { type CampaignPlan, type CampaignRequest, type Launched, type Prepared, requestFields } from '../drafts.js';
import { operations } from '../index.js';
import type { KeyRights } from '../keys.js';
import * as kinds from '../kinds.js';
import type { ControlsView } from '../overview.js';
import type { PlanOptions, RolloutPlan, RolloutRoute } from '../rollout-plan.js';
import { allowUnsafe, rolloutPlanOptions } from '../rollouts.js';
import type { Lane } from '../states.js';
import { messageOperations } from './messages.js';
import { type HttpRequest, idempotencyKey, requestOf, resultOf } from './requests.js';
import { thinOperations } from './thin.js';

export interface ProjectInfo {
  project: string;
  destination: string;
}

/** One second of the whole fleet. Rates are requests a second. */
export interface HistoryPoint {
  atMs: number;
  sent: number;
  allowed: number;
  ceiling: number;
  /** Null when nothing was answered. */
  p50Ms: number | null;
  p95Ms: number | null;
  /** How many since the point before, by cause. */
  refusals: Record<string, number>;
  backlog: Record<Lane, number>;
}

export interface History {
  nowMs: number;
  /** Oldest first: those after `since`, within the last 30 minutes. */
  points: HistoryPoint[];
  /** Those within 30 minutes of now, either way. Empty when they are turned off. */
  quietWindows: { fromMs: number; toMs: number }[];
}

export interface Upload {
  id: string;
  name: string;
  bytes: number;
  expiresAtMs: number;
}

/** Its `exclude` holds the ids of uploads. */
export type CampaignBody = CampaignRequest<ApiSource>;

export interface RolloutPlanBody extends Omit<PlanOptions, 'route'> {
  /** The name of a route in the server's config, or a route equal to one, or a region alone. */
  route?: string | RolloutRoute;
}

const serverOperations = {
  whoami: operation<() => Promise<KeyRights>>({
    route: 'GET /api/whoami',
    summary: 'Who the caller is, and what they may do',
    scope: ['read', 'campaigns'],
    changes: false,
  }),
  projects: operation<() => Promise<ProjectInfo[]>>({
    route: 'GET /api/projects',
    summary: 'The projects served',
    scope: ['read', 'campaigns'],
    changes: false,
  }),
  history: operation<(only?: { since?: number }) => Promise<History>>({
    route: 'GET /api/history',
    summary: 'A point for each second of the last 30 minutes',
    scope: ['read', 'campaigns'],
    changes: false,
    options: { since: kinds.unixMs },
  }),
  controls: operation<() => Promise<ControlsView>>({
    route: 'GET /api/settings',
    summary: 'The settings that change without a restart',
    scope: 'read',
    changes: false,
  }),
  /** `prepare` and `launch` in one request. */
  startCampaign: operation<(request: CampaignBody & { idempotencyKey?: string }) => Promise<Launched>>({
    route: 'POST /api/campaigns',
    summary: 'Start a campaign',
    scope: 'campaigns',
    changes: true,
    options: { ...requestFields, idempotencyKey },
    large: true,
    statuses: [201, 200],
    secondStatusIf: ({ resumed }: Launched) => resumed,
  }),
  /** One record for each row with that target. */
  recipient: operation<(id: string, target: string) => Promise<RecipientResult[]>>({
    route: 'GET /api/campaigns/:id/recipient',
    summary: 'What became of one recipient',
    scope: ['read', 'campaigns'],
    changes: false,
    recordedAs: 'lookup',
    args: { id: kinds.name, target: kinds.text },
  }),
  planRollout: operation<(options: RolloutPlanBody) => Promise<RolloutPlan>>({
    route: 'POST /api/rollout/plan',
    summary: 'Make a plan for a rollout. Nothing is started',
    scope: 'read',
    changes: false,
    options: {
      ...rolloutPlanOptions,
      targetRps: { ...rolloutPlanOptions.targetRps, required: true },
      guards: {
        schema: { type: 'object', additionalProperties: true },
        help: '{ p95Ms, errorPercent, windowHours, minRequests }',
      },
      route: { schema: {}, help: "the name of a route in the server's config" },
      quotaPerMinute: { schema: { type: 'number' } },
      allowUnsafe,
    },
  }),
  uploadColumns: operation<(id: string, options?: { encoding?: string }) => Promise<string[]>>({
    route: 'GET /api/uploads/:id/columns',
    summary: "The names of an upload's columns, from its first rows",
    scope: 'campaigns',
    changes: false,
    args: { id: kinds.text },
    options: { encoding: saveOptions.encoding },
  }),
  removeUpload: operation<(id: string) => Promise<void>>({
    route: 'DELETE /api/uploads/:id',
    summary: 'Delete an upload',
    scope: 'campaigns',
    changes: false,
    args: { id: kinds.text },
    statuses: [204],
  }),
  /** For a campaign's results or the dead tokens. `url` is a path on this server that works once. */
  download: operation<(path: string) => Promise<{ url: string }>>({
    route: 'POST /api/downloads',
    summary: 'An address for one download, without a key, within a minute',
    scope: ['read', 'campaigns'],
    changes: false,
    args: { path: { schema: { type: 'string', maxLength: 4000 } } },
  }),
};

export const apiOperations = { ...operations, ...serverOperations, ...messageOperations, ...thinOperations };

/** Over HTTP, uploads stand in for files, and clearing every dead token has to be asked for. */
interface DifferentOverHttp {
  plan(request: CampaignBody): Promise<CampaignPlan>;
  prepare(request: CampaignBody): Promise<Prepared>;
  addAudience(name: string, from: ApiSource, options?: SaveOptions): Promise<AudienceInfo>;
  clearDeadTokens(targets?: string[], options?: { all?: true }): Promise<number>;
}

/** The REST API of one project, as methods. */
export interface Api extends Omit<MethodsOf<typeof apiOperations>, keyof DifferentOverHttp>, DifferentOverHttp {}

/** Makes those methods for a caller. `send` resolves with the reply's JSON. */
export function apiMethods(send: (request: HttpRequest, operation: Operation) => Promise<unknown>): Api {
  const methods = Object.entries(apiOperations).map(([name, operation]: [string, Operation]) => [
    name,
    async (...args: unknown[]) => resultOf(operation, await send(requestOf(operation, args), operation)),
  ]);
  return Object.fromEntries(methods);
}

/** scripts/reply-schemas.js reads every reply's type from this file. @public */
export type { ApiError } from './requests.js';
