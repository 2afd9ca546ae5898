// Every JSON reply that a test gets from the REST API is checked here against the contract's types.
import { z } from 'zod';
import { apiOperations } from '../../src/contract/api.js';
import { routeOf } from '../../src/contract/http.js';
import { responsesOf } from '../../src/server/http/openapi.js';

/** The published schemas leave room for new fields. Here a field that the contract lacks is a fault. */
const strictly = (schema) =>
  JSON.parse(JSON.stringify(schema), (_key, value) =>
    value?.type === 'object' && value.properties ? { additionalProperties: false, ...value } : value,
  );

const routes = Object.entries(apiOperations)
  .map(([name, operation]) => ({ name, operation, ...routeOf(operation) }))
  // A fixed segment wins over a parameter, as it does in the router.
  .sort((a, b) => Number(a.path.includes(':')) - Number(b.path.includes(':')));

const schemas = new Map();

function schemaOf({ name, operation }, status) {
  const key = `${name} ${status}`;
  if (!schemas.has(key)) {
    const responses = responsesOf(name, operation);
    schemas.set(key, z.fromJSONSchema(strictly(responses[status] ?? responses.default)));
  }
  return schemas.get(key);
}

export function checkReply(method, url, status, json) {
  const [path] = url.split('?');
  const route = routes.find(
    (one) => one.method === method && new RegExp(`^${one.path.replace(/:\w+/g, '[^/]+')}$`).test(path),
  );
  if (!route) return;
  const { error } = schemaOf(route, status).safeParse(json);
  if (error) throw new Error(`The ${status} reply of ${route.name} breaks the contract:\n${z.prettifyError(error)}`);
}
