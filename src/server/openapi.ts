// The parts of the OpenAPI document that do not follow from the framework's routes.
import { readFile } from 'node:fs/promises';
import type { FastifyDynamicSwaggerOptions } from '@fastify/swagger';

const header = (name: string, description: string) =>
  ({ name, description, in: 'header', schema: { type: 'string' } }) as const;

export async function aboutApi(): Promise<FastifyDynamicSwaggerOptions['openapi']> {
  const { version } = JSON.parse(await readFile(new URL('../../package.json', import.meta.url), 'utf8'));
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
