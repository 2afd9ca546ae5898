// The REST API, the dashboard's files, health and metrics.
import swagger from '@fastify/swagger';
import { type FastifyError, type FastifyReply, type FastifyRequest, fastify } from 'fastify';
import { jsonSchemaTransform, validatorCompiler, type ZodTypeProvider } from 'fastify-type-provider-zod';
import { invalid } from '../contract/errors.js';
import { compatibleRoute } from './compatible.js';
import { Expiring } from './expiring.js';
import type { Gateway } from './gateway.js';
import { guard } from './guard.js';
import type { Access } from './keys.js';
import { limits } from './limits.js';
import { aboutApi } from './openapi.js';
import { refusalOf, tooLarge } from './refusals.js';
import { campaignRoutes } from './routes/campaigns.js';
import { fileRoutes } from './routes/files.js';
import { messageRoutes } from './routes/messages.js';
import { rolloutRoutes } from './routes/rollouts.js';
import { siteRoutes } from './routes/site.js';
import { statusRoutes } from './routes/status.js';

export interface RouteInfo {
  method: string;
  url: string;
  access: Access;
}

/** The framework's own refusals, in pushpace's terms. */
function translate(error: FastifyError, request: FastifyRequest): unknown {
  if (error.validation) {
    const problems = error.validation.slice(0, 3).map(({ instancePath, message }) => {
      const place = instancePath.slice(1).replaceAll('/', '.') || error.validationContext;
      return `${place}: ${message?.slice(0, 300)}`;
    });
    return invalid(problems.join('; '));
  }
  if (error.statusCode === 413) return tooLarge('The body', request.routeOptions.bodyLimit);
  if (error.statusCode === 415) return invalid('The body must be JSON, sent with "Content-Type: application/json"');
  return error.statusCode && error.statusCode < 500 ? invalid(error.message) : error;
}

export async function createApp(gateway: Gateway, allowedHosts: string[] | 'any') {
  function refuse(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
    const { status, code, message, headers } = refusalOf(translate(error, request));
    if (code === 'internal' && !request.raw.aborted) gateway.logFailure(error, request.routeOptions.url);
    reply
      .code(status)
      .headers(headers)
      .removeHeader('content-disposition')
      .type('application/json')
      .send({ error: { code, message: gateway.uploads.rename(message) } });
  }

  const app = fastify({
    bodyLimit: limits.messageBytes,
    exposeHeadRoutes: false,
    routerOptions: { maxParamLength: 2400 },
    frameworkErrors: refuse,
  }).withTypeProvider<ZodTypeProvider>();
  app.setValidatorCompiler(validatorCompiler);
  // Replies are typed where they are made. Their schemas are for the OpenAPI document.
  app.setSerializerCompiler(() => (data) => JSON.stringify(data));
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
  app.addContentTypeParser<string>('application/json', { parseAs: 'string' }, (request, body, done) =>
    body === '' ? done(null) : parseJson(request, body, done),
  );

  const routes: RouteInfo[] = [{ method: 'POST', url: compatibleRoute, access: 'send' }];
  app.addHook('onRoute', ({ method, url, config }) => {
    routes.push({ method: String(method), url, access: config?.access ?? 'admin' });
  });
  const tickets = new Expiring<true>('downloads', limits.downloads, limits.downloadKeptMs);
  guard(app, gateway, tickets, allowedHosts);

  await app.register(swagger, { openapi: await aboutApi(), transform: jsonSchemaTransform });
  siteRoutes(app, gateway);
  statusRoutes(app, gateway);
  messageRoutes(app, gateway);
  campaignRoutes(app, gateway);
  fileRoutes(app, gateway, tickets);
  rolloutRoutes(app, gateway);
  await app.ready();
  return { app, routes };
}
