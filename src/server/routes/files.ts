// Lists in and out: uploads, saved audiences, results and dead tokens.
import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { type ExportFormat, exportDeadTokens, exportFormats, exportResults } from '../../client/export.js';
import type { Download } from '../../client/http/api-types.js';
import { invalid } from '../../contract/errors.js';
import { outcomes } from '../../service/index.js';
import type { Expiring } from '../expiring.js';
import type { Gateway } from '../gateway.js';
import { randomSecret } from '../keys.js';
import { limits } from '../limits.js';
import { tooLarge } from '../refusals.js';
import { type App, about, columns, commaList, id, query, sources, unixMs } from './schemas.js';

const fileQuery = query.extend({
  format: z.enum(exportFormats).default('ndjson'),
  ticket: z.string().optional().describe('From POST /api/downloads'),
});
const downloadable = /^\/api\/(dead-tokens|campaigns\/[^/?#]+\/results)(\?[^#]*)?$/;

/** The first page is read before the reply begins, so that a refusal can still be one. A later failure cuts the reply. */
async function download<Page>(
  reply: FastifyReply,
  name: string,
  format: ExportFormat,
  pages: AsyncGenerator<Page>,
  write: (pages: AsyncIterable<Page>, format: ExportFormat) => AsyncIterable<string>,
) {
  const first = await pages.next();
  async function* all() {
    if (first.done) return;
    yield first.value;
    yield* pages;
  }
  return reply
    .type(format === 'csv' ? 'text/csv; charset=utf-8' : 'application/x-ndjson')
    .header('content-disposition', `attachment; filename="${name.replace(/[^\w.-]/g, '_')}.${format}"`)
    .send(Readable.from(write(all(), format), { objectMode: false }));
}

function uploadRoutes(app: App, { uploads }: Gateway): void {
  app.register(async (raw: App) => {
    raw.removeAllContentTypeParsers();
    raw.addContentTypeParser('*', (_request, _body, done) => done(null));
    const name = z.string().regex(/^\P{C}{1,1000}$/u, 'must be a file name');
    const schema = {
      ...about('audiences', "Upload an audience file: the body is the file's bytes", 'upload', 201),
      querystring: query.extend({ name: name.default('upload') }),
    };
    raw.post('/api/uploads', { schema, config: { streamed: true } }, async (request, reply) => {
      if (Number(request.headers['content-length']) > limits.uploadBytes)
        throw tooLarge('The upload', limits.uploadBytes);
      if (request.headers['content-type']?.startsWith('multipart/'))
        throw invalid("Send the file's own bytes as the body, not a form: curl --data-binary @FILE");
      return reply.code(201).send(await uploads.add(request.query.name, request.raw));
    });
  });
  app.delete(
    '/api/uploads/:id',
    { schema: { ...about('audiences', 'Delete an upload', 'nothing', 204), params: id } },
    async ({ params }, reply) => reply.code(204).send(await uploads.remove(params.id)),
  );
}

function audienceRoutes(app: App, gateway: Gateway): void {
  const params = z.object({ name: z.string() });
  const from = z.union(sources, { error: 'must be { uploads: [ids] } or { rows }' });
  const body = z.strictObject({ from, ...columns });
  app.get('/api/audiences', { schema: about('audiences', 'Saved audiences', 'audiences') }, ({ query }) =>
    gateway.project(query.project).service.audiences(),
  );
  app.put(
    '/api/audiences/:name',
    { bodyLimit: limits.listBytes, schema: { ...about('audiences', 'Save or replace one', 'audience'), params, body } },
    ({ query, params, body: { from, ...options } }) =>
      gateway.readAudience(async () => {
        const source = 'uploads' in from ? await gateway.uploads.use(from.uploads) : from;
        return gateway.project(query.project).service.addAudience(params.name, source, options);
      }),
  );
  app.delete(
    '/api/audiences/:name',
    { schema: { ...about('audiences', 'Remove one', 'nothing', 204), params } },
    async ({ query, params }, reply) =>
      reply.code(204).send(await gateway.project(query.project).service.removeAudience(params.name)),
  );
}

function deadTokenRoutes(app: App, gateway: Gateway): void {
  const querystring = fileQuery.extend({ since: unixMs.optional() });
  app.get(
    '/api/dead-tokens',
    { config: { download: true }, schema: { ...about('dead tokens', 'Export them', 'text'), querystring } },
    ({ query }, reply) => {
      const pages = gateway.project(query.project).service.deadTokens({ sinceMs: query.since });
      return download(reply, 'dead-tokens', query.format, pages, exportDeadTokens);
    },
  );
  app.get('/api/dead-tokens/count', { schema: about('dead tokens', 'Count them', 'count') }, async ({ query }) => ({
    count: await gateway.project(query.project).service.countDeadTokens(),
  }));
  const body = z.union(
    [z.strictObject({ targets: z.array(z.string()).max(limits.listItems) }), z.strictObject({ all: z.literal(true) })],
    { error: `must be { targets } with at most ${limits.listItems} of them, or { all: true }` },
  );
  app.post(
    '/api/dead-tokens/clear',
    { bodyLimit: limits.listBytes, schema: { ...about('dead tokens', 'Forget some or all', 'cleared'), body } },
    async ({ query, body }) => ({
      cleared: await gateway.project(query.project).service.clearDeadTokens('all' in body ? undefined : body.targets),
    }),
  );
}

export function fileRoutes(app: App, gateway: Gateway, tickets: Expiring<true>): void {
  uploadRoutes(app, gateway);
  audienceRoutes(app, gateway);
  deadTokenRoutes(app, gateway);

  const querystring = fileQuery.extend({ outcome: commaList([...outcomes, 'pending']) });
  app.get(
    '/api/campaigns/:id/results',
    {
      config: { download: true },
      schema: { ...about('campaigns', 'One record for each recipient', 'text'), params: id, querystring },
    },
    ({ query, params }, reply) => {
      const pages = gateway.project(query.project).service.results(params.id, { outcomes: query.outcome });
      return download(reply, `${params.id}-results`, query.format, pages, exportResults);
    },
  );

  const path = z.string().max(4000).regex(downloadable, "must be a campaign's results, or the dead tokens");
  app.post(
    '/api/downloads',
    {
      schema: {
        ...about('campaigns', 'An address for one download, without a key, within a minute', 'download'),
        body: z.strictObject({ path }),
      },
    },
    async ({ query, body }): Promise<Download> => {
      tickets.checkRoom();
      // Spelled as a browser will spell it, since the ticket is for this address alone.
      const { pathname, searchParams } = new URL(body.path, 'http://localhost');
      if (query.project && !searchParams.has('project')) searchParams.set('project', query.project);
      searchParams.set('ticket', randomSecret());
      const url = `${pathname}?${searchParams}`;
      tickets.put(url, true);
      return { url };
    },
  );
}
