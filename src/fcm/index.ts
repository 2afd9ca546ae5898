import { X509Certificate } from 'node:crypto';
import { invalid } from '../contract/errors.js';
import { type Clock, systemClock } from '../runtime/clock.js';
import { type Credentials, identify } from './credentials.js';
import { Http2Transport } from './http2-transport.js';
import { KeyRing } from './key-ring.js';
import { isLoopback, isPrivate, parseHttpUrl, proxyFor, type Upstream } from './network.js';
import { inNewThread, inThisThread } from './threads.js';
import type { OpenTransport } from './transport.js';

export type { Credentials, TokenProvider } from './credentials.js';
export { probe } from './probe.js';
export type * from './transport.js';

const demoProject = 'demo-project';

export interface FcmOptions {
  projectId?: string;
  credentials?: Credentials;
  endpoint: string;
  /** The most sending threads. With 0, the same code runs in this thread. */
  threads: number;
  /** From the write of a request to giving up on its answer. */
  timeoutMs: number;
  /** PEM certificates to trust as well as the usual ones. */
  ca?: string;
  /** Used in place of HTTPS_PROXY and NO_PROXY. `''` means none. */
  proxy?: string;
  /** Another clock than the system's can be used only with no threads. */
  clock?: Clock;
}

export interface Fcm {
  projectId: string;
  /** Neither the settings nor a key name a project, so it is the one that stands in for an emulator's. */
  isProjectMadeUp: boolean;
  open: OpenTransport;
  /** Signs in with this key from now on, once Google has taken it. It must be for the same project. */
  reloadKey(now: Pick<FcmOptions, 'credentials' | 'projectId'>): Promise<void>;
  /** What is in use, in words for a person. It holds no secret. */
  using: { endpoint: string; credentials: string; proxy: string | undefined };
}

/** Checks the settings and the key, and finds the project. FCM is not dialled until a transport is wanted. */
export async function connectFcm(options: FcmOptions): Promise<Fcm> {
  const { credentials, threads, timeoutMs, ca, clock = systemClock } = options;
  const endpoint = parseHttpUrl(options.endpoint, 'The endpoint');
  const proxy = proxyFor(endpoint, options.proxy);
  if (ca) checkCertificate(ca);
  if (credentials !== undefined && !isPrivate(endpoint)) {
    throw invalid(
      `An access token cannot go over plain HTTP to ${endpoint.host}. Use https, or no credentials for an emulator`,
    );
  }
  const isAnonymous = credentials === undefined && (isLoopback(endpoint) || !isPrivate(endpoint));
  const identity = isAnonymous ? undefined : await identify(credentials, options);
  const projectId = checkProjectId(options.projectId ?? (identity ? await identity.findProjectId() : demoProject));

  const base = `${endpoint.origin}${endpoint.pathname.replace(/(\/v1)?\/*$/, '')}`;
  const upstream: Upstream = {
    url: `${base}/v1/projects/${projectId}/messages:send`,
    proxy: proxy?.href,
    ca,
    timeoutMs,
  };
  const threading = { startThread: threads > 0 ? inNewThread : inThisThread, maxThreads: Math.max(1, threads) };
  const keys = identity && new KeyRing(identity, credentials, options);
  return {
    projectId,
    isProjectMadeUp: isAnonymous && options.projectId === undefined,
    open(listener) {
      const transport = new Http2Transport({ upstream, fetchToken: keys?.fetchToken, clock, ...threading }, listener);
      keys?.supply(transport);
      return transport;
    },
    async reloadKey(now) {
      if (!keys && now.credentials !== undefined)
        throw invalid('It started with no key, so taking one needs a restart');
      await keys?.reload(now.credentials, async (next) => {
        const named = now.projectId ?? (await next.findProjectId());
        if (named !== projectId) throw invalid(`The key is now for the project ${named}. That needs a restart`);
      });
    },
    using: { endpoint: base, credentials: identity?.description ?? 'none', proxy: proxy?.origin },
  };
}

function checkProjectId(projectId: string | undefined): string {
  if (!projectId) {
    throw invalid(
      'No Firebase project was found. Give a service-account key (`credentials`), or its id (`projectId`)',
      { option: 'projectId' },
    );
  }
  if (/^[a-z\d][\w.:-]{0,99}$/i.test(projectId)) return projectId;
  throw invalid('The project id must look like my-app-1234. It is under Project settings in the Firebase console');
}

/** Node's TLS would pass over anything else in silence. */
function checkCertificate(ca: string): void {
  try {
    new X509Certificate(ca);
  } catch {
    throw invalid('The ca setting must be the text of a PEM certificate');
  }
}
