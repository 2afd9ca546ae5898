// The parts of the OpenAPI document that do not follow from the framework's routes.

import { readFileSync } from 'node:fs';
import type { FastifyDynamicSwaggerOptions } from '@fastify/swagger';
import type { Operation } from '../../contract/declare.js';

const readJson = (path: string) => JSON.parse(readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8'));

/** The build makes these from the contract's types: see scripts/reply-schemas.js. */
const replies = readJson('dist/contract/replies.json');

const header = (name: string, description: string) =>
  ({ name, description, in: 'header', schema: { type: 'string' } }) as const;

/** The schemas of an operation's replies, by status. */
export function responsesOf(name: string, { statuses = [200], replyField }: Operation): Record<string, object> {
  const reply = replyField ? { type: 'object', properties: { [replyField]: replies[name] } } : replies[name];
  return { ...Object.fromEntries(statuses.map((status) => [status, reply])), default: replies.refusal };
}

export function aboutApi(): FastifyDynamicSwaggerOptions['openapi'] {
  const { version } = readJson('package.json');
  return {
    openapi: '3.1.0',
    info: { title: 'pushpace', version, description: 'Paced, durable sending through Firebase Cloud Messaging.' },
    components: { securitySchemes: { key: { type: 'http', scheme: 'bearer' } } },
    security: [{ key: [] }],
    paths: {
      '/v1/projects/{project}/messages:send': {
        post: {
          summary: "Send one message, with FCM's own request and answers",
          tags: ['messages'],
          parameters: [
            { name: 'project', in: 'path', required: true, schema: { type: 'string' } },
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
            content: { 'application/json': { schema: { type: 'object', required: ['message'] } } },
          },
          responses: {
            200: { description: 'FCM accepted it, or with "Pushpace-Outcome: queued", it is on disk and will be sent' },
            404: { description: 'The target is dead' },
            429: { description: 'The backlog is full, and nothing was taken' },
            503: { description: 'Sending has halted, and nothing was taken' },
            default: { description: "FCM's final answer, or a refusal in its form" },
          },
        },
      },
    },
  };
}
