// A running server, with the operations and shapes of a local service. It loads none of the server's own code.
import { setTimeout as sleep } from 'node:timers/promises';
import type { AudienceSource } from '../../audience/index.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { readRate } from '../../contract/readers.js';
import { instantMs, optional } from '../../contract/values.js';
import type { CampaignRequest, DeadToken, Service } from '../../service/index.js';
import type * as Json from './api-types.js';
import { Api, type RemoteOptions } from './request.js';

export type { RemoteOptions } from './request.js';

type CampaignOperation = 'plan' | 'prepare' | 'launch' | 'discard' | 'status' | 'campaigns' | 'results' | 'wait';
type ControlOperation = 'pause' | 'resume' | 'cancel' | 'setRate' | 'overview' | 'setControls' | 'store' | 'close';
type ListOperation = 'addAudience' | 'audiences' | 'removeAudience' | 'deadTokens' | `${'count' | 'clear'}DeadTokens`;
type RolloutOperation = 'rollout' | `${'start' | 'steer' | 'clear'}Rollout` | 'onNewPath';
export type RemoteService = Pick<
  Service,
  'project' | 'destination' | CampaignOperation | ControlOperation | ListOperation | RolloutOperation
>;

const pollMs = 500;
/** Long enough for the server to be restarted. */
const maxUnreachableMs = 60_000;
const part = encodeURIComponent;
/** A time with no offset is this machine's, and the server may be in another zone. */
const instantText = (time: unknown) => new Date(instantMs(time)).toISOString();

/** Lends `use` a way to upload files, and deletes the uploads when it is done with them. */
async function withUploads<T>(
  api: Api,
  use: (upload: (source: AudienceSource) => Promise<string[]>) => Promise<T>,
): Promise<T> {
  const all: string[] = [];
  async function upload(source: AudienceSource): Promise<string[]> {
    const first = all.length;
    for (const { name, bytes } of await filesOf(source))
      all.push((await api.json<Json.Upload>('POST', 'uploads', { query: { name }, bytes })).id);
    return all.slice(first);
  }
  try {
    return await use(upload);
  } finally {
    // Those that cannot be deleted expire.
    for (const id of all) await api.json('DELETE', `uploads/${id}`).catch(() => {});
  }
}

async function filesOf(source: AudienceSource) {
  if ('files' in source) return (await import('../../audience/bytes.js')).openFiles(source.files, source.names);
  if ('bytes' in source) return [source];
  if (typeof source.rows === 'string') throw invalid('The rows must be a list of tokens or objects, not one string.');
  const { rows } = source;
  async function* lines() {
    let text = '';
    for await (const row of rows) {
      text += `${JSON.stringify(typeof row === 'string' ? { token: row } : row)}\n`;
      if (text.length < 65_536) continue;
      yield Buffer.from(text);
      text = '';
    }
    if (text) yield Buffer.from(text);
  }
  return [{ name: 'rows', bytes: lines() }];
}

function sendRequest<Reply>(
  api: Api,
  path: string,
  { to, exclude, at, rate, ...rest }: CampaignRequest,
): Promise<Reply> {
  return withUploads(api, async (upload) => {
    const json: Json.CampaignBody = {
      ...rest,
      rate: optional('rate', rate, readRate),
      at: optional('at', at, instantText),
      to: !to || 'saved' in to || 'campaign' in to ? to : { uploads: await upload(to) },
      exclude: exclude?.length ? await upload({ files: exclude }) : undefined,
    };
    return api.json<Reply>('POST', path, { json });
  });
}

export async function remoteService(options: RemoteOptions): Promise<RemoteService> {
  const api = new Api(options);
  const get = <Reply>(path: string) => api.json<Reply>('GET', path);
  const post = <Reply>(path: string, json?: unknown) => api.json<Reply>('POST', path, { json });
  const overview = () => get<Json.Overview>('overview');
  const status = (id: string) => get<Json.CampaignStatus>(`campaigns/${part(id)}`);
  const { project, destination } = await overview();

  async function ended(id: string, throughPauses: boolean): Promise<Json.CampaignStatus | undefined> {
    const now = await status(id);
    if (now.state === 'running') {
      const { phase } = await overview();
      if (phase.kind === 'halted') throw new PushpaceError('halted', phase.why);
      return undefined;
    }
    return (now.state === 'cancelled' && now.pending > 0) || (now.state === 'paused' && throughPauses)
      ? undefined
      : now;
  }

  return {
    project,
    destination,
    overview,
    store: () => get('store'),
    setControls: async ({ blackouts, ...change }) =>
      api.json('PATCH', 'settings', {
        json: {
          ...change,
          blackouts: blackouts?.map((one) =>
            'fromMs' in one ? one : { ...one, from: instantText(one.from), to: instantText(one.to) },
          ),
        },
      }),

    plan: (request) => sendRequest(api, 'plans', request),
    prepare: (request) => sendRequest(api, 'drafts', request),
    launch: (draft) => post(`drafts/${part(draft)}/launch`),
    discard: (draft) => api.json('DELETE', `drafts/${part(draft)}`),

    status,
    campaigns: ({ states, limit } = {}) => api.json('GET', 'campaigns', { query: { state: states, limit } }),
    pause: (id) => post(`campaigns/${part(id)}/pause`),
    resume: (id, { force } = {}) => api.json('POST', `campaigns/${part(id)}/resume`, { query: { force } }),
    cancel: (id) => post(`campaigns/${part(id)}/cancel`),
    setRate: async (id, rate) =>
      api.json('PATCH', `campaigns/${part(id)}`, { json: { rate: optional('rate', rate, readRate) ?? null } }),
    async wait(id, { throughPauses = false } = {}) {
      for (let reachedAtMs = performance.now(); ; await sleep(pollMs)) {
        try {
          const end = await ended(id, throughPauses);
          if (end) return end;
          reachedAtMs = performance.now();
        } catch (error) {
          const passing = error instanceof PushpaceError && error.code === 'store-failed';
          if (!passing || performance.now() - reachedAtMs > maxUnreachableMs) throw error;
        }
      }
    },
    async *results(id, { outcomes, target } = {}) {
      const path = `campaigns/${part(id)}`;
      if (target === undefined)
        return yield* api.records<Json.RecipientResult>(`${path}/results`, { outcome: outcomes });
      const rows = await api.json<Json.RecipientResult[]>('GET', `${path}/recipient`, { query: { target } });
      const wanted = rows.filter(({ outcome }) => outcomes?.includes(outcome) ?? true);
      if (wanted.length > 0) yield wanted;
    },

    addAudience: (name, from, columns) =>
      withUploads(api, async (upload) =>
        api.json('PUT', `audiences/${part(name)}`, { json: { ...columns, from: { uploads: await upload(from) } } }),
      ),
    audiences: () => get('audiences'),
    removeAudience: (name) => api.json('DELETE', `audiences/${part(name)}`),

    async *deadTokens({ sinceMs } = {}) {
      for await (const page of api.records<Omit<DeadToken, 'atMs'> & { time: string }>('dead-tokens', {
        since: sinceMs,
      }))
        yield page.map(({ time, ...token }) => ({ ...token, atMs: Date.parse(time) }));
    },
    countDeadTokens: async () => (await get<{ count: number }>('dead-tokens/count')).count,
    clearDeadTokens: async (targets) =>
      (await post<{ cleared: number }>('dead-tokens/clear', targets ? { targets } : { all: true })).cleared,

    rollout: async () => (await get<Json.RolloutView | null>('rollout')) ?? undefined,
    startRollout: (plan, { allowUnsafe } = {}) => post('rollout/start', { plan, allowUnsafe }),
    steerRollout: (command) => post(`rollout/${command}`),
    clearRollout: () => post('rollout/clear'),
    onNewPath: async (keys) => (await post<{ onNewPath: boolean[] }>('rollout/on-new-path', { keys })).onNewPath,

    close: async () => api.close(),
  };
}
