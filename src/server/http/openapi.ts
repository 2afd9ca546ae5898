// The OpenAPI document. Each operation's entry follows from its declaration, and the routes outside /api are written here.

import type { JsonSchema, Operation } from '../../contract/declare.js';
import { namedSchema, objectSchema } from '../../contract/kinds.js';
import { type Input, routeOf } from '../../contract/rest/requests.js';
import { ownVersion, readPackageJson } from '../../runtime/installation.js';

/** The build makes these from the contract's types: see scripts/api-schemas.js. */
export const schemas: Record<'replies' | 'named', Record<string, JsonSchema>> = readPackageJson(
  'dist/contract/schemas.json',
);

/** One route of an operation. An operation whose path ends in a fixed choice has a route for each. */
export interface ApiRoute {
  name: string;
  operation: Operation;
  path: string;
  choice?: string;
  inputs: Input[];
}

const text = { type: 'string' };
const json = (schema: object) => ({ 'application/json': { schema } });
const titled = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);
const header = (name: string, description: string) => ({ name, description, in: 'header', schema: text });
const refusal = { description: 'A refusal', content: json(namedSchema('ApiError')) };

export function replySchemaOf(name: string, { replyField }: Operation): JsonSchema {
  const reply = schemas.replies[name] as JsonSchema;
  return replyField ? { type: 'object', properties: { [replyField]: reply }, required: [replyField] } : reply;
}

function responsesOf({ name, operation }: ApiRoute) {
  const { statuses = [200], summary, file } = operation;
  const content =
    file === 'download'
      ? { 'application/x-ndjson': { schema: text }, 'text/csv': { schema: text } }
      : json(replySchemaOf(name, operation));
  const successes = statuses.map((status) => [status, { description: summary, ...(status !== 204 && { content }) }]);
  return { ...Object.fromEntries(successes), default: refusal };
}

const schemaOfInput = ({ field }: Input) => ({ ...(field.documentedAs ?? field.schema), description: field.help });

/** Adds the schema of its body to `named`. */
function entryOf(route: ApiRoute, named: Record<string, object>) {
  const { name, operation, path, choice, inputs } = route;
  const operationId = name + titled(choice ?? '');
  const parameters = inputs
    .filter(({ place }) => place !== 'body')
    .map(({ key, place, required, field }) => ({
      name: key,
      in: place,
      required,
      description: field.help,
      schema: field.schema,
    }));
  const inBody = inputs.filter(({ place }) => place === 'body');
  const bodyName = `${titled(operationId)}Request`;
  if (inBody.length > 0) {
    const properties = Object.fromEntries(inBody.map((input) => [input.key, schemaOfInput(input)]));
    named[bodyName] = objectSchema(
      properties,
      inBody.filter(({ required }) => required).map(({ key }) => key),
    );
  }
  const bytes = operation.file === 'upload' && {
    'application/octet-stream': { schema: { ...text, format: 'binary' } },
  };
  const content = inBody.length > 0 ? json(namedSchema(bodyName)) : bytes;
  return {
    operationId,
    tags: [path.split('/')[2]],
    summary: choice ? `${operation.summary}: ${choice}` : operation.summary,
    description: `Scope: ${[...new Set([operation.scope, 'admin'].flat())].join(', ')}`,
    parameters: [...parameters, { name: 'project', in: 'query', description: 'Default: the first', schema: text }],
    ...(content && { requestBody: { required: true, content } }),
    responses: responsesOf(route),
  };
}

const probe = (operationId: string, summary: string, responses: object) => ({
  get: { operationId, summary, tags: ['health'], security: [], responses },
});

const outsideApi = {
  '/v1/projects/{project}/messages:send': {
    post: {
      operationId: 'sendAsFcm',
      summary: "Send one message, with FCM's own request and answers",
      tags: ['messages'],
      parameters: [
        { name: 'project', in: 'path', required: true, schema: text },
        header('Pushpace-Priority', 'urgent, normal or bulk'),
        header('Pushpace-Expires', 'How long it may wait, such as 90s'),
        header('Pushpace-At-Most-Once', 'true: never send again after an unclear answer'),
        header('Pushpace-Replace-Key', 'Supersedes a waiting message to the same target with this key'),
        header('Pushpace-User-Id', 'For lookups and opt-outs, in UTF-8'),
        header('Pushpace-Category', 'Makes the message subject to opt-outs, in UTF-8'),
        header('Idempotency-Key', "A repeat within a day is not sent, and gets the first one's answer"),
      ],
      requestBody: {
        required: true,
        content: json(
          objectSchema({ message: namedSchema('BareMessage'), validate_only: { type: 'boolean' } }, ['message']),
        ),
      },
      responses: {
        200: {
          description: 'FCM accepted it, or with "Pushpace-Outcome: queued", it is on disk and will be sent',
          content: json({ type: 'object', properties: { name: text }, required: ['name'] }),
        },
        404: { description: 'The target is dead' },
        429: { description: 'The backlog is full, and nothing was taken' },
        503: { description: 'Sending has halted, and nothing was taken' },
        default: { description: "FCM's final answer, or a refusal in its form" },
      },
    },
  },
  '/healthz': probe('health', 'Whether the process is alive', { 200: { description: 'It is' } }),
  '/readyz': probe('readiness', 'Whether the store answers, and no shutdown has begun', {
    200: { description: 'It is ready' },
    503: { description: 'It is not' },
  }),
  '/metrics': {
    get: {
      operationId: 'metrics',
      summary: 'Prometheus metrics',
      tags: ['health'],
      responses: { 200: { description: 'The metrics', content: { 'text/plain': { schema: text } } }, default: refusal },
    },
  },
};

export function openApiDocument(routes: readonly ApiRoute[]): object {
  const named = { ...schemas.named };
  const paths: Record<string, object> = { ...outsideApi };
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [routeOf(route.operation).method.toLowerCase()]: entryOf(route, named) };
  }
  const version = ownVersion();
  return {
    openapi: '3.1.0',
    info: { title: 'pushpace', version, description: 'Paced, durable sending through Firebase Cloud Messaging.' },
    servers: [{ url: '/' }],
    security: [{ key: [] }],
    paths,
    components: { securitySchemes: { key: { type: 'http', scheme: 'bearer' } }, schemas: named },
  };
}
