// Every JSON reply that a test gets from the REST API is checked here against the contract's types.
import { Ajv } from 'ajv';
import { apiOperations } from '../../src/contract/rest/api.js';
import { routeOf } from '../../src/contract/rest/requests.js';
import { replySchemaOf, schemas } from '../../src/server/http/openapi.js';

/** The published schemas leave room for new fields. Here a field that the contract lacks is a fault. */
const strictly = (schema) =>
  JSON.parse(JSON.stringify(schema), (_key, value) =>
    value?.type === 'object' && value.properties ? { additionalProperties: false, ...value } : value,
  );

const routes = Object.entries(apiOperations)
  .map(([name, operation]) => ({ name, operation, ...routeOf(operation) }))
  // A fixed segment wins over a parameter, as it does in the router.
  .sort((a, b) => Number(a.path.includes(':')) - Number(b.path.includes(':')));

const ajv = new Ajv({ strict: false, validateSchema: false, inlineRefs: false, code: { optimize: false } });
ajv.addSchema({ components: { schemas: strictly(schemas.named) } }, 'api');
const validators = new Map();

export function checkSchema(schema, json, what) {
  const key = JSON.stringify(strictly(schema)).replaceAll('"#/components', '"api#/components');
  if (!validators.has(key)) validators.set(key, ajv.compile(JSON.parse(key)));
  const validate = validators.get(key);
  if (!validate(json)) throw new Error(`${what} breaks the contract:\n${JSON.stringify(validate.errors, null, 1)}`);
}

export function checkReply(method, url, status, json) {
  const [path] = url.split('?');
  const route = routes.find(
    (one) => one.method === method && new RegExp(`^${one.path.replace(/:\w+/g, '[^/]+')}$`).test(path),
  );
  if (!route) return;
  const isSuccess = (route.operation.statuses ?? [200]).includes(status);
  const schema = isSuccess ? replySchemaOf(route.name, route.operation) : { $ref: '#/components/schemas/ApiError' };
  checkSchema(schema, json, `The ${status} reply of ${route.name}`);
}
