// The routes that follow from the contract, with their validation.

import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import { inTraceOf } from '../../client/tracing.js';
import type { JsonSchema, Operation } from '../../contract/declare.js';
import { objectSchema } from '../../contract/kinds.js';
import { type Api, apiOperations } from '../../contract/rest/api.js';
import { argumentsOf, type Input, inputsOf, type Place, routeOf } from '../../contract/rest/requests.js';
import { flag, optional } from '../../contract/values.js';
import { type Caller, onlySomeProjects } from '../access/keys.js';
import { refuseOptionHeaders } from '../compatible/option-headers.js';
import { limits } from '../limits.js';
import type { Project, Projects } from '../projects.js';

type Values = Record<string, unknown>;
type Handler = (project: Project, args: unknown[], request: FastifyRequest, reply: FastifyReply) => Promise<unknown>;

const projectSchema = { type: 'string' };

/** Unknown fields are refused, in a query too: a mistyped `project` would otherwise mean the first. */
function schemaOf(inputs: Input[], place: Place, more = {}): JsonSchema {
  const here = inputs.filter((input) => input.place === place);
  const properties = here.map(({ key, field }) => [key, { ...field.schema, description: field.help }]);
  const required = here.filter((input) => input.required).map(({ key }) => key);
  return objectSchema({ ...more, ...Object.fromEntries(properties) }, required);
}

/** A query holds only text, and a list in it has commas between its items. */
function fromQueryText(text: unknown, { type }: JsonSchema): unknown {
  if (typeof text !== 'string') return text;
  if (type === 'array') return text.split(',');
  if (type === 'number' || type === 'integer') return Number(text);
  return type === 'boolean' ? flag(text) : text;
}

function valuesOf({ params, query, headers, body }: FastifyRequest, inputs: Input[]): Values {
  const places = { path: params, query, header: headers, body } as Record<Place, Values>;
  const all = inputs.map(({ name, place, key }) => [name, places[place][key]]);
  return Object.fromEntries(all.filter(([, value]) => value !== undefined));
}

/** Adds one route. `handle` gets the arguments that the operation declares, once they have been validated. */
export function addRoute(
  app: FastifyInstance,
  projects: Projects,
  name: string,
  operation: Operation,
  handle: Handler,
) {
  const { method, path } = routeOf(operation);
  const inputs = inputsOf(operation);
  const takes = (place: Place) => inputs.some((input) => input.place === place);
  // A last segment with a few fixed choices is a route for each, so that the document lists them.
  const chosen = inputs.find(({ key, field }) => path.endsWith(`/:${key}`) && field.schema.enum);
  const inQuery = inputs.filter(({ place }) => place === 'query');
  const stated = inputs.filter((input) => input !== chosen);
  for (const choice of (chosen?.field.schema.enum as string[] | undefined) ?? [undefined]) {
    const url = choice ? path.replace(/:\w+$/, choice) : path;
    app.route({
      method,
      url,
      config: { access: operation.scope, api: { name, operation, path: url, choice, inputs: stated } },
      bodyLimit: operation.large ? limits.listBytes : limits.messageBytes,
      schema: {
        params: schemaOf(stated, 'path'),
        querystring: schemaOf(stated, 'query', { project: projectSchema }),
        ...(takes('header') && { headers: { ...schemaOf(stated, 'header'), additionalProperties: true } }),
        ...(takes('body') && { body: schemaOf(stated, 'body') }),
      },
      async preValidation(request) {
        const query = request.query as Values;
        for (const { key, field } of inQuery)
          query[key] = optional(key, query[key], (text) => fromQueryText(text, field.schema));
      },
      async handler(request, reply) {
        if (takes('body')) refuseOptionHeaders(request.headers);
        const values = { ...valuesOf(request, stated), ...(chosen && { [chosen.name]: choice }) };
        if (operation.allProjects && request.caller.projects) throw onlySomeProjects();
        const project = projects.forCaller(request.caller, (request.query as { project?: string }).project);
        return inTraceOf(request.headers, () => handle(project, argumentsOf(operation, values), request, reply));
      },
    });
  }
}

function replyWith(reply: FastifyReply, operation: Operation, result: unknown): FastifyReply {
  const { statuses = [200], secondStatusIf, replyField } = operation;
  const [usual, second = usual] = statuses;
  reply.code(secondStatusIf?.(result as never) ? second : usual);
  if (usual === 204) return reply.send();
  return reply.send(replyField ? { [replyField]: result } : (result ?? null));
}

export function operationRoutes(
  app: FastifyInstance,
  projects: Projects,
  makeApi: (project: Project, caller: Caller) => Api,
  log: Logger,
): void {
  /** One for each caller and project. Those of a key go when the key does. */
  const apis = new WeakMap<Caller, Map<Project, Api>>();
  function apiFor(project: Project, caller: Caller): Api {
    const byProject = apis.get(caller) ?? new Map<Project, Api>();
    const api = byProject.get(project) ?? makeApi(project, caller);
    apis.set(caller, byProject.set(project, api));
    return api;
  }

  for (const [name, operation] of Object.entries<Operation>(apiOperations)) {
    addRoute(app, projects, name, operation, async (project, args, request, reply) => {
      const { caller } = request;
      const result = await Reflect.apply(apiFor(project, caller)[name as keyof Api], undefined, args);
      if (operation.changes && operation.scope !== 'send')
        log.info(
          { project: project.service.project, caller: caller.name, operation: name, path: request.url },
          'changed',
        );
      return replyWith(reply, operation, result);
    });
  }
}
