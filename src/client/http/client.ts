// A running server as a `ServiceClient`. It loads only the contract, so it needs no store, threads or native code.

import { setTimeout as sleep } from 'node:timers/promises';
import type { CampaignStatus, RecipientResult } from '../../contract/campaigns.js';
import type { DeadToken } from '../../contract/dead-tokens.js';
import type { CampaignRequest } from '../../contract/drafts.js';
import { PushpaceError } from '../../contract/errors.js';
import type { ServiceClient } from '../../contract/index.js';
import { type Api, apiMethods, type CampaignBody, type ProjectInfo } from '../../contract/rest/api.js';
import type { AbandonableReadings } from '../../contract/sender.js';
import type { SingleRecord } from '../../contract/singles.js';
import { waitsForPerson } from '../../contract/states.js';
import type { Suppression } from '../../contract/suppressions.js';
import { Connection, type RemoteOptions } from './connection.js';
import { maxUnreachableMs } from './outage.js';
import { type Uploader, withUploads } from './uploads.js';

const pollMs = 500;

/** The campaign's status if the wait for it is over. */
async function statusIfEnded(api: Api, id: string, throughPauses: boolean): Promise<CampaignStatus | undefined> {
  const status = await api.status(id);
  if (status.state === 'running') {
    const { phase } = await api.overview();
    if (phase.kind === 'halted') throw new PushpaceError('halted', phase.why);
    return undefined;
  }
  const goingOn = (status.state === 'cancelled' && status.pending > 0) || (throughPauses && waitsForPerson(status));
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
  return serviceOver(connection, api, await api.overview());
}

export function serviceOver(
  connection: Connection,
  api: Api,
  { project, destination }: ProjectInfo,
): ServiceClient & AbandonableReadings {
  const readings = new Map<string | undefined, AbortController>();

  /** A reading can be abandoned until its uploads are complete. After that, the server reads it to the end. */
  async function uploading<T>(reading: string | undefined, use: (upload: Uploader) => Promise<T>): Promise<T> {
    const stop = new AbortController();
    readings.set(reading, stop);
    return withUploads(connection, api, stop.signal, use).finally(() => readings.delete(reading));
  }

  const bodyOf = async ({ to, exclude, ...rest }: CampaignRequest, upload: Uploader): Promise<CampaignBody> => ({
    ...rest,
    to: !to || 'saved' in to || 'campaign' in to ? to : { uploads: await upload(to) },
    exclude: exclude?.length ? await upload({ files: exclude }) : undefined,
  });

  return {
    ...api,
    project,
    destination,
    plan: (request, reading?: string) => uploading(reading, async (upload) => api.plan(await bodyOf(request, upload))),
    prepare: (request, reading?: string) =>
      uploading(reading, async (upload) => api.prepare(await bodyOf(request, upload))),
    addAudience: (name, from, columns, reading?: string) =>
      uploading(reading, async (upload) => api.addAudience(name, { uploads: await upload(from) }, columns)),
    abandon: async (reading) => readings.get(reading)?.abort(),
    clearDeadTokens: (targets) => api.clearDeadTokens(targets, targets ? {} : { all: true }),
    wait: (id, { throughPauses = false } = {}) => wait(api, id, throughPauses),

    async *results(id, { outcomes, target } = {}) {
      if (target === undefined) {
        const path = `api/campaigns/${encodeURIComponent(id)}/results`;
        const query = outcomes && { outcome: outcomes.join() };
        return yield* connection.records<RecipientResult>({ path, query }, { sentAt: null });
      }
      const wanted = (await api.recipient(id, target)).filter(({ outcome }) => outcomes?.includes(outcome) ?? true);
      if (wanted.length > 0) yield wanted;
    },

    singleResults: ({ sinceMs = 0 } = {}) =>
      connection.records<SingleRecord>(
        { path: 'api/messages/export', query: { since: String(sinceMs) } },
        { sentAt: null },
      ),

    async *deadTokens({ sinceMs = 0 } = {}) {
      const request = { path: 'api/dead-tokens', query: { since: String(sinceMs) } };
      for await (const page of connection.records<Omit<DeadToken, 'atMs'> & { time: string }>(request, {}))
        yield page.map(({ time, ...token }) => ({ ...token, atMs: Date.parse(time) }));
    },

    allSuppressions: ({ category } = {}) =>
      connection.records<Suppression>(
        { path: 'api/suppressions/export', query: category ? { category } : {} },
        { category: null },
      ),

    close: async () => connection.close(),
  };
}
