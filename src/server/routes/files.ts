// The routes whose bodies are files, and so are written by hand: uploads and exports.
import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply } from 'fastify';
import {
  type ExportFormat,
  exportDeadTokens,
  exportFormats,
  exportResults,
  exportSingleResults,
  exportSuppressions,
} from '../../client/export.js';
import type { ResultFilter } from '../../contract/campaigns.js';
import type { Operation } from '../../contract/declare.js';
import { endMark } from '../../contract/end-mark.js';
import { invalid } from '../../contract/errors.js';
import * as kinds from '../../contract/kinds.js';
import { outcomes } from '../../contract/states.js';
import { tooLarge } from '../http/refusals.js';
import { limits } from '../limits.js';
import type { Projects } from '../projects.js';
import type { Uploads } from '../uploads/index.js';
import { addRoute } from './operations.js';

const fileOptions = {
  format: kinds.choice(exportFormats),
  endMark: { ...kinds.flag, help: `end an NDJSON export with the line ${endMark}, which shows that it is whole` },
  checkOnly: { ...kinds.flag, help: 'answer 204 in place of the file, or else the refusal that it would get' },
  ticket: { ...kinds.text, help: 'from POST /api/downloads' },
};

const upload: Operation = {
  route: 'POST /api/uploads',
  summary: "Upload an audience file: the body is the file's bytes",
  scope: 'campaigns',
  changes: false,
  options: { name: { schema: { type: 'string', pattern: String.raw`^\P{C}{1,1000}$` }, help: 'a file name' } },
  inQuery: true,
  file: 'upload',
  statuses: [201],
};

const results: Operation = {
  route: 'GET /api/campaigns/:id/results',
  summary: 'One record for each recipient. In NDJSON, each line is a ResultRecord',
  scope: ['read', 'campaigns'],
  changes: false,
  recordedAs: 'export',
  file: 'download',
  args: { id: kinds.name },
  options: {
    ...fileOptions,
    outcomes: { ...kinds.list(kinds.choice([...outcomes, 'pending'])), queryName: 'outcome' },
  },
};

const singleResults: Operation = {
  route: 'GET /api/messages/export',
  summary: 'Export the results of single sends, in the order in which they ended',
  scope: 'read',
  changes: false,
  recordedAs: 'export',
  file: 'download',
  options: { ...fileOptions, since: kinds.unixMs },
};

const deadTokens: Operation = {
  route: 'GET /api/dead-tokens',
  summary: 'Export the dead tokens',
  scope: 'read',
  changes: false,
  recordedAs: 'export',
  file: 'download',
  options: { ...fileOptions, since: kinds.unixMs },
};

const suppressions: Operation = {
  route: 'GET /api/suppressions/export',
  summary: 'Export the suppressions',
  scope: 'read',
  changes: false,
  recordedAs: 'export',
  file: 'download',
  options: { ...fileOptions, category: kinds.category },
};

interface FileOptions {
  format?: ExportFormat;
  endMark?: boolean;
  checkOnly?: boolean;
}

/** The first page is read before the reply begins, so that a refusal can still be one. A later failure cuts the reply. */
async function download<Page>(
  reply: FastifyReply,
  name: string,
  { format = 'ndjson', endMark: isMarked, checkOnly }: FileOptions,
  pages: AsyncGenerator<Page>,
  write: (pages: AsyncIterable<Page>, format: ExportFormat) => AsyncIterable<string>,
) {
  if (isMarked && format !== 'ndjson') throw invalid('endMark: is only for ndjson', { option: 'endMark' });
  const first = await pages.next();
  if (checkOnly) {
    await pages.return(undefined);
    return reply.code(204).send();
  }
  async function* all() {
    if (first.done) return;
    yield first.value;
    yield* pages;
  }
  async function* text() {
    yield* write(all(), format);
    if (isMarked) yield `${endMark}\n`;
  }
  return reply
    .type(format === 'csv' ? 'text/csv; charset=utf-8' : 'application/x-ndjson')
    .header('content-disposition', `attachment; filename="${name.replace(/[^\w.-]/g, '_')}.${format}"`)
    .send(Readable.from(text(), { objectMode: false }));
}

async function uploadRoute(app: FastifyInstance, projects: Projects, uploads: Uploads): Promise<void> {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (_request, _body, done) => done(null));
  app.addHook('onRoute', ({ config }) => void Object.assign(config ?? {}, { streamed: true }));
  addRoute(app, projects, 'upload', upload, async ({ service }, args, { headers, raw }, reply) => {
    const [{ name = 'upload' }] = args as [{ name?: string }];
    if (Number(headers['content-length']) > limits.uploadBytes) throw tooLarge('The upload', limits.uploadBytes);
    if (headers['content-type']?.startsWith('multipart/'))
      throw invalid("Send the file's own bytes as the body, not a form: curl --data-binary @FILE");
    return reply.code(201).send(await uploads.add(service, name, raw));
  });
}

async function downloadRoutes(app: FastifyInstance, projects: Projects): Promise<void> {
  app.addHook('onRoute', ({ config }) => void Object.assign(config ?? {}, { download: true }));
  addRoute(app, projects, 'results', results, ({ service }, args, _, reply) => {
    const [id, options] = args as [string, FileOptions & ResultFilter];
    const pages = service.results(id, { outcomes: options.outcomes });
    return download(reply, `${service.project}-${id}-results`, options, pages, exportResults);
  });
  addRoute(app, projects, 'singleResults', singleResults, ({ service }, args, _, reply) => {
    const [options] = args as [FileOptions & { since?: number }];
    const pages = service.singleResults({ sinceMs: options.since });
    return download(reply, `${service.project}-single-sends`, options, pages, exportSingleResults);
  });
  addRoute(app, projects, 'allSuppressions', suppressions, ({ service }, args, _, reply) => {
    const [options] = args as [FileOptions & { category?: string }];
    const pages = service.allSuppressions({ category: options.category });
    return download(reply, `${service.project}-suppressions`, options, pages, exportSuppressions);
  });
  addRoute(app, projects, 'deadTokens', deadTokens, ({ service }, args, _, reply) => {
    const [options] = args as [FileOptions & { since?: number }];
    const pages = service.deadTokens({ sinceMs: options.since });
    return download(reply, `${service.project}-dead-tokens`, options, pages, exportDeadTokens);
  });
}

export function fileRoutes(app: FastifyInstance, projects: Projects, uploads: Uploads): void {
  app.register((scope) => uploadRoute(scope, projects, uploads));
  app.register((scope) => downloadRoutes(scope, projects));
}
