// Checks requests against the contract's schemas, and words what is wrong as pushpace's other errors are worded.
import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import type { FastifySchemaCompiler } from 'fastify';
import type { JsonSchema } from '../../contract/declare.js';
import { invalid, type PushpaceError } from '../../contract/errors.js';

function ruleOf({ keyword, params, message, parentSchema }: ErrorObject): string | undefined {
  if (keyword === 'additionalProperties') return `has no field "${String(params.additionalProperty).slice(0, 100)}"`;
  if (keyword === 'enum') return `must be one of ${(params.allowedValues as string[]).join(', ')}`;
  if (keyword === 'type') return `must be of type ${[params.type].flat().join(' or ')}`;
  const needsHelp = keyword === 'anyOf' || keyword === 'pattern';
  return needsHelp && parentSchema?.description ? `must be ${parentSchema.description}` : message;
}

/** Why a request does not fit its route's schema. `place` is such as "body". */
function validationError(problems: ErrorObject[], place: string): PushpaceError {
  // When no alternative fits, the problems of each come first, and the last one sums them up.
  const problem = problems.at(-1) as ErrorObject;
  const path = problem.instancePath.split('/').slice(1);
  const option = path[0] ?? (problem.params.missingProperty as string | undefined);
  return invalid(`${path.join('.') || place}: ${ruleOf(problem)}`, { option });
}

/** Each schema is compiled when it is first needed. Compiling them all would add about 150 ms to the server's start. */
export function validatorCompiler(): FastifySchemaCompiler<JsonSchema> {
  const ajv = new Ajv({ allowUnionTypes: true, verbose: true, meta: false, validateSchema: false });
  return ({ schema, httpPart = 'request' }) => {
    let validate: ValidateFunction | undefined;
    return (data) => {
      validate ??= ajv.compile(schema);
      return validate(data) || { error: validationError(validate.errors ?? [], httpPart) };
    };
  };
}
