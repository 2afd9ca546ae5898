// A running server as a `ServiceClient`. It loads only the contract, so it needs no store, threads or native code.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, apiMethods, type CampaignBody } from '../../contract/api.js';
import type { CampaignStatus, RecipientResult } from '../../contract/campaigns.js';
import type { DeadToken } from '../../contract/dead-tokens.js';
import type { CampaignRequest } from '../../contract/drafts.js';
import { PushpaceError } from '../../contract/errors.js';
import type { ServiceClient } from '../../contract/index.js';
import { Connection, type RemoteOptions } from './connection.js';
import { withUploads } from './uploads.js';

const pollMs = 500;
/** Long enough for the server to be restarted. */
const maxUnreachableMs = 60_000;

/** The campaign's status if the wait for it is over. */
async function statusIfEnded(api: Api, id: string, throughPauses: boolean): Promise<CampaignStatus | undefined> {
  const status = await api.status(id);
  if (status.state === 'running') {
    const { phase } = await api.overview();
    if (phase.kind === 'halted') throw new PushpaceError('halted', phase.why);
    return undefined;
  }
  const goingOn = (status.state === 'cancelled' && status.pending > 0) || (status.state === 'paused' && throughPauses);
  return goingOn ? undefined : status;
}

async function wait(api: Api, id: string, throughPauses: boolean): Promise<CampaignStatus> {
  for (let reachedAtMs = performance.now(); ; await sleep(pollMs)) {
    try {
      const status = await statusIfEnded(api, id, throughPauses);
      if (status) return status;
      reachedAtMs = performance.now();
    } catch (error) {
      const transient = error instanceof PushpaceError && error.code === 'store-failed';
      if (!transient || performance.now() - reachedAtMs > maxUnreachableMs) throw error;
    }
  }
}

export async function remoteService(options: RemoteOptions): Promise<ServiceClient> {
  const connection = new Connection(options);
  const api = apiMethods((request) => connection.json(request));
  const { project, destination } = await api.overview();

  const uploading = <T>({ to, exclude, ...rest }: CampaignRequest, call: (body: CampaignBody) => Promise<T>) =>
    withUploads(connection, api, async (upload) =>
      call({
        ...rest,
        to: !to || 'saved' in to || 'campaign' in to ? to : { uploads: await upload(to) },
        exclude: exclude?.length ? await upload({ files: exclude }) : undefined,
      }),
    );

  return {
    ...api,
    project,
    destination,
    plan: (request) => uploading(request, api.plan),
    prepare: (request) => uploading(request, api.prepare),
    addAudience: (name, from, columns) =>
      withUploads(connection, api, async (upload) => api.addAudience(name, { uploads: await upload(from) }, columns)),
    clearDeadTokens: (targets) => api.clearDeadTokens(targets, targets ? {} : { all: true }),
    wait: (id, { throughPauses = false } = {}) => wait(api, id, throughPauses),

    async *results(id, { outcomes, target } = {}) {
      if (target === undefined) {
        const path = `api/campaigns/${encodeURIComponent(id)}/results`;
        return yield* connection.records<RecipientResult>({ path, query: outcomes && { outcome: outcomes.join() } });
      }
      const wanted = (await api.recipient(id, target)).filter(({ outcome }) => outcomes?.includes(outcome) ?? true);
      if (wanted.length > 0) yield wanted;
    },

    async *deadTokens({ sinceMs = 0 } = {}) {
      const request = { path: 'api/dead-tokens', query: { since: String(sinceMs) } };
      for await (const page of connection.records<Omit<DeadToken, 'atMs'> & { time: string }>(request))
        yield page.map(({ time, ...token }) => ({ ...token, atMs: Date.parse(time) }));
    },

    close: async () => connection.close(),
  };
}
