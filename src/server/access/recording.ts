// Puts each call of an operation that tells of people in the audit log, before it is answered.
import type { FastifyInstance } from 'fastify';
import { readName } from '../../contract/readers.js';
import { optional } from '../../contract/values.js';
import type { Projects } from '../projects.js';
import { type AccessLog, addressesOf } from './access-log.js';
import { sourceOf } from './guard.js';

export function recordReads(app: FastifyInstance, projects: Projects, log: AccessLog): void {
  app.addHook('preHandler', async (request) => {
    const { api } = request.routeOptions.config;
    const action = api?.operation.recordedAs;
    const { project, checkOnly, target, who = target } = request.query as Record<string, string | undefined>;
    if (!api || !action || checkOnly) return;
    const campaign = optional('id', (request.params as { id?: string }).id, readName);
    const { service } = projects.forCaller(request.caller, project);
    await log.record(service, {
      actor: request.caller.name,
      action,
      subject: who?.trim() ?? campaign ?? service.project,
      isPersonal: who !== undefined,
      details: { operation: api.name, campaign: who && campaign, ...addressesOf(sourceOf(request)) },
    });
  });
}
