// The shapes of requests and replies. Values are judged where the CLI's and the library's are, in the same words.
import type {
  FastifyBaseLogger,
  FastifyInstance,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { lanes } from '../../policy/lanes.js';
import { outcomes } from '../../service/index.js';
import { limits } from '../limits.js';

export type App = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  ZodTypeProvider
>;

/** Strict, because a mistyped `project` would otherwise mean the first. */
export const query = z.strictObject({ project: z.string().optional().describe('Default: the first') });
export const id = z.object({ id: z.string() });
export const keyed = z.looseObject({ 'idempotency-key': z.string().min(1).max(1000).optional() });
export const unixMs = z.coerce.number().min(0).max(Number.MAX_SAFE_INTEGER).describe('Unix milliseconds');
export const lane = z.enum(lanes);
export const duration = z.string().describe('With its unit, such as 90s or 2h');
export const message = z.unknown().describe("FCM's JSON, or the Node Admin SDK's shape");
export const campaignStates = ['running', 'paused', 'halted', 'cancelled', 'finished'] as const;

export function commaList<const Choice extends string>(choices: readonly Choice[]) {
  return z
    .string()
    .transform((list) => list.split(','))
    .pipe(z.array(z.enum(choices)))
    .optional()
    .describe(`Any of ${choices.join(', ')}, with commas between`);
}

export const uploadIds = z.array(z.string()).max(limits.uploads).describe('Ids from POST /api/uploads');
export const sources = [z.strictObject({ uploads: uploadIds.min(1) }), z.strictObject({ rows: z.array(z.unknown()) })];
export const columns = {
  column: z.string().optional(),
  idColumn: z.string().optional(),
  localeColumn: z.string().optional(),
  zoneColumn: z.string().optional(),
};

const refusal = z.object({ error: z.object({ code: z.string(), message: z.string() }) }).describe('A refusal');
const numbers = (...names: string[]) => Object.fromEntries(names.map((name) => [name, z.number()]));
const optionalText = (...names: string[]) => Object.fromEntries(names.map((name) => [name, z.string().optional()]));
const counts = numbers('total', ...outcomes, 'pending');
const backlog = z.object(numbers(...lanes));
const span = z.looseObject(numbers('fromMs', 'toMs'));
const result = z.looseObject({
  outcome: z.enum([...outcomes, 'pending']),
  attempts: z.number().optional(),
  maybeSent: z.boolean().optional(),
  ...optionalText('reason', 'detail', 'messageId'),
});
const campaign = z.looseObject({
  id: z.string(),
  state: z.enum(campaignStates),
  priority: lane,
  ...counts,
  ...numbers('maybeSent', 'createdAtMs', 'startsAtMs', 'plannedEndMs', 'activeAtMs'),
  ...optionalText('cause'),
});
const plan = z.looseObject({
  ...numbers('total', 'sendable', 'startMs', 'endMs', 'quotaPerMinute', 'ceiling'),
  warnings: z.array(z.string()),
  advice: z.array(z.string()),
});
const controls = z.object({ paused: z.boolean(), quotaPerMinute: z.number().nullable(), blackouts: z.array(span) });
const rolloutPlan = z.looseObject({
  steps: z.array(z.object(numbers('percent', 'fromRps', 'toRps', 'rampHours', 'soakHours'))),
  advice: z.array(z.string()),
});
const rollout = z.looseObject({
  phase: z.string(),
  description: z.string(),
  ...numbers('step', 'stepCount', 'percent'),
  plan: rolloutPlan,
});
const audience = z.looseObject({ name: z.string(), ...numbers('savedAtMs', 'total', 'sendable') });
const place = { project: z.string(), destination: z.string() };
const receipt = { id: z.string(), repeat: z.boolean() };

const replies = {
  nothing: z.null(),
  text: z.string(),
  projects: z.array(z.object(place)),
  overview: z.looseObject({
    ...place,
    ...numbers('nowMs', 'quotaPerMinute', 'ceiling', 'allowedPerSecond', 'sentPerSecond'),
    phase: z.object({ kind: z.string(), why: z.string(), untilMs: z.number().optional() }),
    backlog,
    singles: z.object(counts),
    workers: z.array(
      z.looseObject({ host: z.string(), ...optionalText('region'), ...numbers('pid', 'sentPerSecond') }),
    ),
    controls,
    rollout: rollout.optional(),
  }),
  store: z.object({ kind: z.string(), label: z.string(), ...numbers('sizeBytes', 'capBytes') }),
  history: z.object({
    nowMs: z.number(),
    points: z.array(
      z.object({
        ...numbers('atMs', 'sent', 'allowed', 'ceiling'),
        p50Ms: z.number().nullable(),
        p95Ms: z.number().nullable(),
        refusals: z.record(z.string(), z.number()),
        backlog,
      }),
    ),
    quietWindows: z.array(span),
  }),
  controls,
  receipt: result.extend(receipt),
  batch: z.object({ ...numbers('taken', 'refused'), results: z.array(z.union([z.object(receipt), refusal])) }),
  single: result.extend({ id: z.string() }),
  recipients: z.array(result.extend({ target: z.string(), file: z.string(), row: z.number() })),
  upload: z.object({ id: z.string(), name: z.string(), ...numbers('bytes', 'expiresAtMs') }),
  plan,
  draft: z.object({ draft: z.string(), plan, earlier: campaign.optional() }),
  launched: z.object({ status: campaign, resumed: z.boolean() }),
  campaign,
  campaigns: z.array(campaign),
  audience,
  audiences: z.array(audience),
  count: z.object(numbers('count')),
  cleared: z.object(numbers('cleared')),
  download: z.object({ url: z.string() }),
  rollout,
  anyRollout: rollout.nullable(),
  rolloutPlan,
  onNewPath: z.object({ onNewPath: z.array(z.boolean()) }),
};

/** A route's entry in the OpenAPI document, and the query that every route takes. */
export function about(tag: string, summary: string, reply: keyof typeof replies, ...statuses: number[]) {
  const successes = (statuses.length > 0 ? statuses : [200]).map((status) => [status, replies[reply]]);
  const response: unknown = { ...Object.fromEntries(successes), default: refusal };
  return { tags: [tag], summary, querystring: query, response };
}
