// Campaigns over HTTP: uploads stand in for files.

import { hash } from 'node:crypto';
import type { Logger } from 'pino';
import { actingAs } from '../../client/acting-as.js';
import { columnNamesIn, type LocalClient } from '../../client/local.js';
import type { RecipientResult } from '../../contract/campaigns.js';
import type { CampaignPlan, CampaignRequest, Launched, Prepared } from '../../contract/drafts.js';
import { PushpaceError } from '../../contract/errors.js';
import type { Api, CampaignBody } from '../../contract/rest/api.js';
import { optional, text } from '../../contract/values.js';
import { type Caller, mayUse } from '../access/keys.js';
import { limits } from '../limits.js';
import type { Project, Projects } from '../projects.js';
import type { Uploads } from '../uploads/index.js';
import type { Readings } from './readings.js';

/** An `Idempotency-Key` has no rule of its own. It names a campaign that has no id, and one with an id is sent once. */
async function namedByKey(service: LocalClient, body: CampaignBody, key: string | undefined): Promise<CampaignBody> {
  if (key === undefined) return body;
  const id = body.id ?? `key-${hash('sha256', key).slice(0, 20)}`;
  // `again` is for the first request. A repeat of that request does not ask for yet another campaign.
  const isRepeat = body.again && (await service.isIdTaken(id));
  return { ...body, id, again: isRepeat ? undefined : body.again };
}

/** A repeat may come after its upload has gone, and its caller must not think that nothing was started. */
async function explainRepeat(service: LocalClient, error: unknown, id: string | undefined, isKeyed: boolean) {
  if (!(error instanceof PushpaceError) || id === undefined) return error;
  const conflict = (message: string) => new PushpaceError('conflict', message, { campaign: id, reason: error.reason });
  if (error.code === 'conflict' && error.option === 'id' && isKeyed)
    return conflict(`This Idempotency-Key was used for another or a deleted campaign, "${id}". Give a new key`);
  if (error.code !== 'not-found' || !(await service.isIdTaken(id))) return error;
  return conflict(
    `The campaign "${id}" has been started already, and this repeat cannot be compared with it. ${error.message}`,
  );
}

export interface CampaignNeeds {
  projects: Projects;
  uploads: Uploads;
  readings: Readings;
  log: Logger;
}

/** `service` is the project's, acting as the caller. */
export function campaignApi(needs: CampaignNeeds, project: Project, service: LocalClient, caller: Caller) {
  const { projects, uploads, readings, log } = needs;

  /** Where the caller's uploads and drafts may be. The likeliest is first. */
  const others = projects.all.filter((other) => other !== project && mayUse(caller, other.service.project));
  const services = [service, ...others.map((other) => actingAs(other.service, caller))];

  const withFiles = <T extends CampaignPlan | Prepared>(
    { to, exclude, ...rest }: CampaignBody,
    use: (request: CampaignRequest) => Promise<T>,
  ) =>
    readings.run(() =>
      uploads.asFiles(services, async (fetchFiles, rename) => {
        const made = await use({
          ...rest,
          to: to && 'uploads' in to ? await fetchFiles(to.uploads) : to,
          exclude: exclude && (await fetchFiles(exclude)).files,
        });
        const plan: CampaignPlan = 'draft' in made ? made.plan : made;
        plan.warnings = plan.warnings.map(rename);
        return made;
      }),
    );

  /** If no project has it, this project's service says what became of it. */
  async function holderOf(draft: string): Promise<LocalClient> {
    for (const candidate of services) if (await candidate.hasDraft(draft)) return candidate;
    return service;
  }

  async function launch(holder: LocalClient, draft: string): Promise<Launched> {
    const launched = await holder.launch(draft);
    const { id: campaign, total } = launched.status;
    log.info({ project: holder.project, campaign, total, resumed: launched.resumed }, 'campaign launched');
    return launched;
  }

  return {
    plan: (body) => withFiles(body, service.plan),
    prepare: (body) => withFiles(body, service.prepare),
    standingBeside: async (draft) => (await holderOf(draft)).standingBeside(draft),
    launch: async (draft) => launch(await holderOf(draft), draft),
    discard: async (draft) => (await holderOf(draft)).discard(draft),

    async startCampaign({ idempotencyKey, ...body }) {
      const named = await namedByKey(service, body, idempotencyKey);
      const { draft } = await withFiles(named, service.prepare).catch(async (error: unknown) => {
        throw await explainRepeat(service, error, named.id, named.id !== body.id);
      });
      return launch(service, draft);
    },

    uploadColumns: (id, options) =>
      readings.run(async () => columnNamesIn(await uploads.open(services, id), options?.encoding)),

    removeUpload: (id) => uploads.remove(services, id),

    addAudience: (name, from, options) =>
      readings.run(() =>
        uploads.asFiles(services, async (fetchFiles) =>
          service.addAudience(name, 'uploads' in from ? await fetchFiles(from.uploads) : from, options),
        ),
      ),

    async recipient(id, target) {
      const found: RecipientResult[] = [];
      for await (const page of service.results(id, { target: optional('target', target, text) })) {
        found.push(...page);
        if (found.length >= limits.recipientRows) break;
      }
      return found;
    },
  } satisfies Partial<Api>;
}
