// The framework that serves everything but the FCM-compatible endpoint: its parsers, its refusals and its list of routes.

import { type FastifyError, type FastifyReply, type FastifyRequest, fastify } from 'fastify';
import type { Logger } from 'pino';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { lossIn } from '../../text/json-text.js';
import type { Access } from '../access/keys.js';
import { compatibleRoute } from '../compatible/endpoint.js';
import { limits } from '../limits.js';
import { failureLog } from '../monitoring/logs.js';
import type { Traffic } from '../monitoring/traffic.js';
import { limitBodies } from './body-budget.js';
import { refusalOf, tooLarge } from './refusals.js';
import { validatorCompiler } from './validation.js';

export interface RouteInfo {
  method: string;
  url: string;
  access: Access;
}

/** The framework's own refusals, in pushpace's terms. */
function translate(error: FastifyError, request: FastifyRequest): unknown {
  if (error instanceof PushpaceError) return error;
  if (error.statusCode === 413) return tooLarge('The body', request.routeOptions.bodyLimit);
  if (error.statusCode === 415) return invalid('The body must be JSON, sent with "Content-Type: application/json"');
  return error.statusCode && error.statusCode < 500 ? invalid(error.message) : error;
}

/** It has no routes yet. `routes` grows as they are added. */
export async function createApp(log: Logger, traffic: Traffic) {
  const logFailure = failureLog(log);
  function refuse(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
    const { status, headers, ...refusal } = refusalOf(translate(error, request));
    if (refusal.code === 'internal' && !request.raw.aborted) logFailure(error, request.routeOptions.url);
    reply
      .code(status)
      .headers(headers)
      .removeHeader('content-disposition')
      .type('application/json')
      .send({ error: refusal });
  }

  const app = fastify({
    bodyLimit: limits.messageBytes,
    exposeHeadRoutes: false,
    routerOptions: { maxParamLength: 2400 },
    frameworkErrors: refuse,
  });
  app.setValidatorCompiler(validatorCompiler());
  app.setErrorHandler(refuse);
  app.setNotFoundHandler(async (request, reply) => {
    const advice = 'There is no such route. /api/openapi.json lists them';
    // Whatever was posted may have come from an Admin SDK, which reads a 404 as a dead token.
    if (request.method !== 'GET') throw invalid(advice);
    return reply.code(404).type('text/plain').send(`${advice}\n`);
  });

  const parseJson = app.getDefaultJsonParser('error', 'error');
  app.removeAllContentTypeParsers();
  // Clients that always state a content type state it for a command with no body too.
  app.addContentTypeParser<string>('application/json', { parseAs: 'string' }, (request, body, done) => {
    if (body === '') return done(null);
    parseJson(request, body, (error, value) => {
      const loss = error ? undefined : lossIn(body);
      done(loss ? invalid(`In the body, ${loss}`) : error, value);
    });
  });

  const routes: RouteInfo[] = [{ method: 'POST', url: compatibleRoute, access: 'send' }];
  app.addHook('onRoute', ({ method, url, config }) => {
    routes.push({ method: String(method), url, access: config?.access ?? 'admin' });
  });
  app.addHook('onResponse', async (request, reply) =>
    traffic.countReply(request.routeOptions.url ?? 'unknown', reply.statusCode, request.caller),
  );
  limitBodies(app);

  return { app, routes };
}
