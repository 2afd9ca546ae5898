import { hash } from 'node:crypto';
import { z } from 'zod';
import type { CampaignBody, Launched } from '../../client/http/api-types.js';
import { PushpaceError } from '../../contract/errors.js';
import { type CampaignOptions, type CampaignRequest, outcomes, type Service } from '../../service/index.js';
import { Expiring } from '../expiring.js';
import type { Gateway } from '../gateway.js';
import { limits } from '../limits.js';
import * as shape from './schemas.js';

const { about, id, query } = shape;
const [text, flag] = [z.string().optional(), z.boolean().optional()];

const options = {
  id: text.describe('With an id, a campaign is sent once, for good'),
  again: flag,
  priority: shape.lane.optional(),
  rate: z.number().optional().describe('The most requests a second'),
  spread: shape.duration.optional(),
  at: text.describe('An ISO 8601 time'),
  atLocal: text.describe("A time of day in each recipient's zone, such as 09:00"),
  nightHours: text.describe('Such as 22:00-08:00'),
  defaultZone: text,
  expires: shape.duration.optional(),
  atMostOnce: flag,
  dryRun: flag,
  ...shape.columns,
  priorityColumn: text,
  where: z.array(z.string()).optional().describe('Filters such as plan=pro'),
  exclude: shape.uploadIds.optional(),
  skipMissing: flag,
} satisfies Record<keyof CampaignOptions, z.ZodType>;

const audience = z.union(
  [
    ...shape.sources,
    z.strictObject({ saved: z.string() }),
    z.strictObject({ campaign: z.string(), outcomes: z.array(z.enum(outcomes)), includeMaybeSent: flag }),
  ],
  { error: 'must be { uploads: [ids] }, { rows }, { saved } or { campaign, outcomes }' },
);
const body = z.strictObject({ message: shape.message.optional(), to: audience.optional(), ...options });

/** The key makes the campaign's id, unless it has one. A repeat changes nothing: it must not undo a pause. */
async function launchOnce(service: Service, request: CampaignRequest, key: string): Promise<Launched> {
  const named = { ...request, again: undefined, id: request.id ?? `key-${hash('sha256', key).slice(0, 20)}` };
  const { draft, earlier } = await service.prepare(named);
  if (!earlier) return service.launch(draft);
  await service.discard(draft);
  return { status: earlier, resumed: true };
}

export function campaignRoutes(app: shape.App, gateway: Gateway): void {
  const { uploads, log } = gateway;
  const bodyLimit = limits.listBytes;
  const serviceOf = (request: { query: { project?: string } }) => gateway.project(request.query.project).service;
  // Retention removes the rows of a draft that cannot be discarded now.
  const forget = (draft: string, service: Service) => service.discard(draft).catch(() => {});
  const drafts = new Expiring<Service>('drafts', limits.drafts, limits.draftKeptMs, forget);
  app.addHook('onClose', () => Promise.all(drafts.takeAll().map((entry) => forget(...entry))));

  function holderOf(draft: string): Service {
    const service = drafts.take(draft);
    if (service) return service;
    throw new PushpaceError('not-found', 'That draft has been launched or discarded, or has expired');
  }

  const reading = <T>({ to, exclude, ...rest }: CampaignBody, use: (request: CampaignRequest) => Promise<T>) =>
    gateway.readAudience(async () =>
      use({
        ...rest,
        to: to && 'uploads' in to ? await uploads.use(to.uploads) : to,
        exclude: exclude && (await uploads.use(exclude)).files,
      }),
    );

  function logged({ project }: Service, launched: Launched): Launched {
    const { id: campaign, total } = launched.status;
    log.info({ project, campaign, total, resumed: launched.resumed }, 'campaign launched');
    return launched;
  }

  app.post(
    '/api/plans',
    { bodyLimit, schema: { ...about('campaigns', 'What a campaign would do. Nothing is sent', 'plan'), body } },
    (request) => reading(request.body, serviceOf(request).plan),
  );

  app.post(
    '/api/campaigns',
    {
      bodyLimit,
      schema: { ...about('campaigns', 'Start a campaign', 'launched', 200, 201), headers: shape.keyed, body },
    },
    async (request, reply) => {
      const [service, key] = [serviceOf(request), request.headers['idempotency-key']];
      const launched = await reading(request.body, async (order) =>
        key ? launchOnce(service, order, key) : service.launch((await service.prepare(order)).draft),
      );
      return reply.code(launched.resumed ? 200 : 201).send(logged(service, launched));
    },
  );

  app.post(
    '/api/drafts',
    { bodyLimit, schema: { ...about('campaigns', 'Store a campaign, to launch or discard', 'draft', 201), body } },
    async (request, reply) => {
      const service = serviceOf(request);
      drafts.checkRoom();
      const prepared = await reading(request.body, service.prepare);
      drafts.put(prepared.draft, service);
      return reply.code(201).send(prepared);
    },
  );
  app.post(
    '/api/drafts/:id/launch',
    { schema: { ...about('campaigns', 'Start a draft', 'launched'), params: id } },
    async ({ params }) => {
      const service = holderOf(params.id);
      return logged(service, await service.launch(params.id));
    },
  );
  app.delete(
    '/api/drafts/:id',
    { schema: { ...about('campaigns', 'Discard a draft', 'nothing', 204), params: id } },
    async ({ params }, reply) => reply.code(204).send(await holderOf(params.id).discard(params.id)),
  );

  const listQuery = query.extend({
    state: shape.commaList(shape.campaignStates),
    limit: z.coerce.number().int().min(1).max(10_000).optional(),
  });
  app.get(
    '/api/campaigns',
    { schema: { ...about('campaigns', 'Campaigns, the newest first', 'campaigns'), querystring: listQuery } },
    (request) => serviceOf(request).campaigns({ states: request.query.state, limit: request.query.limit }),
  );

  const one = (summary: string) => ({ ...about('campaigns', summary, 'campaign'), params: id });
  app.get('/api/campaigns/:id', { schema: one("A campaign's state and counts") }, (request) =>
    serviceOf(request).status(request.params.id),
  );
  app.patch(
    '/api/campaigns/:id',
    { schema: { ...one('Change its own cap on the rate'), body: z.strictObject({ rate: z.number().nullable() }) } },
    (request) => serviceOf(request).setRate(request.params.id, request.body.rate),
  );

  const forcing = query.extend({ force: z.stringbool().optional().describe('On resume: refusals no longer halt it') });
  for (const command of ['pause', 'resume', 'cancel'] as const) {
    app.post(
      `/api/campaigns/:id/${command}`,
      { schema: { ...one(`Tell a campaign to ${command}`), querystring: forcing } },
      async (request) => {
        const service = serviceOf(request);
        const status = await service[command](request.params.id, { force: request.query.force });
        log.info({ project: service.project, campaign: status.id, state: status.state }, `campaign told to ${command}`);
        return status;
      },
    );
  }

  app.get(
    '/api/campaigns/:id/recipient',
    {
      schema: {
        ...about('campaigns', 'What became of one recipient', 'recipients'),
        params: id,
        querystring: query.extend({ target: z.string().trim().min(1) }),
      },
    },
    async (request) => {
      const found = [];
      for await (const page of serviceOf(request).results(request.params.id, { target: request.query.target })) {
        if (found.push(...page) >= limits.batchMessages) break;
      }
      return found;
    },
  );
}
