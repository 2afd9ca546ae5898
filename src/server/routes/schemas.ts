// The shapes of single sends' requests and replies. Values are judged where the CLI's and the library's are, in the same words.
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
export const lane = z.enum(lanes);
export const duration = z.string().describe('With its unit, such as 90s or 2h');
export const message = z.unknown().describe("FCM's JSON, or the Node Admin SDK's shape");

const refusal = z.object({ error: z.object({ code: z.string(), message: z.string() }) }).describe('A refusal');
const numbers = (...names: string[]) => Object.fromEntries(names.map((name) => [name, z.number()]));
const optionalText = (...names: string[]) => Object.fromEntries(names.map((name) => [name, z.string().optional()]));
const result = z.looseObject({
  outcome: z.enum([...outcomes, 'pending']),
  attempts: z.number().optional(),
  maybeSent: z.boolean().optional(),
  ...optionalText('reason', 'detail', 'messageId'),
});
const receipt = { id: z.string(), repeat: z.boolean() };

const replies = {
  receipt: result.extend(receipt),
  batch: z.object({ ...numbers('taken', 'refused'), results: z.array(z.union([z.object(receipt), refusal])) }),
  single: result.extend({ id: z.string() }),
};

/** A route's entry in the OpenAPI document, and the query that every route takes. */
export function about(tag: string, summary: string, reply: keyof typeof replies, ...statuses: number[]) {
  const successes = (statuses.length > 0 ? statuses : [200]).map((status) => [status, replies[reply]]);
  const response: unknown = { ...Object.fromEntries(successes), default: refusal };
  return { tags: [tag], summary, querystring: query, response };
}
