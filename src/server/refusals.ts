import type { FastifySchemaValidationError } from 'fastify';
import type { ApiError } from '../contract/api.js';
import { invalid, messageOf, PushpaceError } from '../contract/errors.js';

export type RefusalCode = ApiError['error']['code'];

/** A refusal that only a server has. */
export class HttpRefusal extends Error {
  constructor(
    readonly code: Exclude<RefusalCode, PushpaceError['code']>,
    message: string,
  ) {
    super(message);
  }
}

const statuses: Record<RefusalCode, number> = {
  'invalid-input': 400,
  unauthorized: 401,
  forbidden: 403,
  'not-found': 404,
  conflict: 409,
  'too-large': 413,
  'backlog-full': 429,
  internal: 500,
  halted: 503,
  'store-failed': 503,
  closed: 503,
};

const headersOf: Partial<Record<RefusalCode, Record<string, string>>> = {
  unauthorized: { 'www-authenticate': 'Bearer' },
  'backlog-full': { 'retry-after': '10' },
  // A halted project is probed this often.
  halted: { 'retry-after': '30' },
  'store-failed': { 'retry-after': '5' },
  closed: { 'retry-after': '1' },
};

export function refusalOf(error: unknown) {
  const known = error instanceof PushpaceError || error instanceof HttpRefusal;
  const code: RefusalCode = known ? error.code : 'internal';
  const message = known ? messageOf(error) : 'The server failed. Its log has the cause';
  const { option, campaign } = error instanceof PushpaceError ? error : {};
  return { status: statuses[code], code, message, option, campaign, headers: headersOf[code] ?? {} };
}

export const drainingError = () => new PushpaceError('closed', 'The server is shutting down. Nothing was taken');

export const tooLarge = (what: string, bytes: number) =>
  new HttpRefusal('too-large', `${what} is over the limit of ${bytes.toLocaleString('en-US')} bytes`);

/** The validator's `verbose` option adds the schema that was broken. */
type Problem = FastifySchemaValidationError & { parentSchema?: { description?: string } };

function ruleOf({ keyword, params, message, parentSchema }: Problem): string | undefined {
  if (keyword === 'additionalProperties') return `has no field "${String(params.additionalProperty).slice(0, 100)}"`;
  if (keyword === 'enum') return `must be one of ${(params.allowedValues as string[]).join(', ')}`;
  if (keyword === 'type') return `must be of type ${[params.type].flat().join(' or ')}`;
  const needsHelp = keyword === 'anyOf' || keyword === 'pattern';
  return needsHelp && parentSchema?.description ? `must be ${parentSchema.description}` : message;
}

/** Why a request does not fit its route's schema. `place` is such as "body". */
export function validationError(problems: Problem[], place: string): PushpaceError {
  // When no alternative fits, the problems of each come first, and the last one sums them up.
  const problem = problems.at(-1) as Problem;
  const path = problem.instancePath.split('/').slice(1);
  const option = path[0] ?? (problem.params.missingProperty as string | undefined);
  return invalid(`${path.join('.') || place}: ${ruleOf(problem)}`, { option });
}
