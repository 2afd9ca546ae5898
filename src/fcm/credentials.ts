import type { Agent } from 'node:http';
import type { AuthClient, GoogleAuth, gaxios } from 'google-auth-library';
import { invalid } from '../contract/errors.js';
import { httpModules } from '../runtime/http-modules.js';
import { type Key, readKey } from './key.js';
import { proxyFor, trusting } from './network.js';

const messagingScope = 'https://www.googleapis.com/auth/firebase.messaging';
const impersonatingScope = 'https://www.googleapis.com/auth/cloud-platform';
const googleTokenUrl = 'https://oauth2.googleapis.com/token';
const keyVariable = 'GOOGLE_APPLICATION_CREDENTIALS';
/** Ends a token request that was given up on before it had a socket to destroy. */
const strayRequestMs = 30_000;
const usualLifetimeMs = 3600_000;

/** The shape of a firebase-admin credential. */
export interface TokenProvider {
  getAccessToken(): Promise<{ access_token: string; expires_in: number }>;
  /** Read after a token has been fetched, since the SDK's default credential knows it only then. */
  getQuotaProjectId?(): string | undefined | Promise<string | undefined>;
}

/** A key file's path, its JSON, the base64 of that, the parsed key, or something that hands out access tokens. */
export type Credentials = string | TokenProvider | object;

export interface AccessToken {
  headers: Record<string, string>;
  expiresInMs: number;
}

/** Gets a new token on every call. */
export type FetchToken = (signal: AbortSignal) => Promise<AccessToken>;

export interface Identity {
  /** For a person. It holds no secret. */
  description: string;
  /** Absent where there is none to read: for a credential object, and for Google's own discovery. */
  key?: Key;
  fetchToken: FetchToken;
  findProjectId(): Promise<string | undefined>;
}

export interface Network {
  ca?: string;
  proxy?: string;
}

/** Checks the credentials that were given, or else turns to Google's usual discovery. Dials nothing. */
export async function identify(credentials: Credentials | undefined, network: Network): Promise<Identity> {
  if (isTokenProvider(credentials)) return providerIdentity(credentials);
  const given = credentials ?? (process.env[keyVariable] || undefined);
  const origin = credentials === undefined ? keyVariable : 'The credentials setting';
  const key = given === undefined ? undefined : await readKey(given, origin);
  const who = key?.client_email ? `service account ${key.client_email}` : `${key?.type} credentials`;
  return {
    key,
    description: key
      ? `${who}${credentials === undefined ? `, from ${keyVariable}` : ''}`
      : "Google's application default credentials",
    async fetchToken(signal) {
      // A new client each time, because one that has a token will not give it up when FCM refuses it.
      const client = await (await googleAuth(key)).getClient();
      allowImpersonating(client);
      for (const transporter of transportersOf(client)) useNetwork(transporter, key, network, signal);
      const { token } = await client.getAccessToken();
      const expiresInMs = (client.credentials.expiry_date ?? Number.NaN) - Date.now();
      // The Admin SDK ignores the quota project of a service-account key that it was handed, and so do we.
      const isHandedKey = credentials !== undefined && key?.type === 'service_account';
      return accessToken(token, expiresInMs, isHandedKey ? undefined : client.quotaProjectId);
    },
    async findProjectId() {
      const known = key?.project_id || projectFromEnvironment() || key?.quota_project_id;
      if (known || key?.type === 'service_account') return known;
      const auth = await googleAuth(key);
      try {
        // Workload identity finds its project by asking Google, with the client that this makes.
        if (key)
          for (const transporter of transportersOf(await auth.getClient())) useNetwork(transporter, key, network);
        return await auth.getProjectId();
      } catch {
        return undefined;
      }
    },
  };
}

function isTokenProvider(credentials: Credentials | undefined): credentials is TokenProvider {
  return typeof (credentials as TokenProvider | undefined)?.getAccessToken === 'function';
}

function providerIdentity(provider: TokenProvider & { projectId?: string }): Identity {
  return {
    description: "the application's own credential object",
    async fetchToken() {
      const token = await provider.getAccessToken();
      return accessToken(token?.access_token, token?.expires_in * 1000, await provider.getQuotaProjectId?.());
    },
    findProjectId: async () => provider.projectId || projectFromEnvironment(),
  };
}

function projectFromEnvironment(): string | undefined {
  return process.env.GOOGLE_CLOUD_PROJECT || process.env.GCLOUD_PROJECT;
}

function accessToken(token: unknown, expiresInMs: number, ownQuotaProject?: string): AccessToken {
  const quotaProject = process.env.GOOGLE_CLOUD_QUOTA_PROJECT || ownQuotaProject;
  if (typeof token !== 'string' || !/^[!-~]{1,16384}$/.test(token)) throw invalid('no usable access_token was given');
  return {
    headers: { authorization: `Bearer ${token}`, ...(quotaProject && { 'x-goog-user-project': quotaProject }) },
    expiresInMs: Number.isNaN(expiresInMs) ? usualLifetimeMs : expiresInMs,
  };
}

async function googleAuth(key: Key | undefined): Promise<GoogleAuth> {
  const { GoogleAuth } = await import('google-auth-library');
  return new GoogleAuth({ credentials: key, scopes: messagingScope });
}

/** The library gives the source of an impersonation the scope of the final token, with which IAM refuses it. */
function allowImpersonating(client: AuthClient): void {
  const { sourceClient } = client as { sourceClient?: AuthClient };
  if (!sourceClient) return;
  // A source that is itself impersonated has `targetScopes`.
  Object.assign(sourceClient, { scopes: [impersonatingScope], targetScopes: [impersonatingScope] });
  allowImpersonating(sourceClient);
}

/**
 * Every HTTP client that signing in may use. google-auth-library 10 makes separate ones for the token exchange of
 * workload identity and for the source of an impersonation, and has no option that reaches them. So this reads two of
 * its private fields, and a test fails if they move.
 */
function transportersOf(client: AuthClient): gaxios.Gaxios[] {
  const { stsCredential, sourceClient } = client as {
    stsCredential?: { transporter: gaxios.Gaxios };
    sourceClient?: AuthClient;
  };
  return [
    client.transporter,
    ...(stsCredential ? [stsCredential.transporter] : []),
    ...(sourceClient ? transportersOf(sourceClient) : []),
  ];
}

/** Left alone, the library ignores a key's token_uri, has no timeout, and retries on a schedule of its own. */
function useNetwork(transporter: gaxios.Gaxios, key: Key | undefined, network: Network, signal?: AbortSignal): void {
  const request = transporter.request.bind(transporter);
  transporter.request = async (options = {}) => {
    const url = new URL((String(options.url) === googleTokenUrl && key?.token_uri) || (options.url ?? ''));
    const agent = await agentFor(url, network);
    // The signal itself is not passed on: node-fetch throws outside its promise if it aborts before the request starts.
    signal?.throwIfAborted();
    signal?.addEventListener('abort', () => agent.destroy());
    return request({ ...options, url, agent, timeout: strayRequestMs, retry: false, retryConfig: undefined });
  };
}

async function agentFor(url: URL, { ca, proxy: chosen }: Network): Promise<Agent> {
  const { http, https } = httpModules();
  // Plain HTTP is for this machine or its metadata server, which no proxy can reach.
  if (url.protocol === 'http:') return new http.Agent();
  const proxy = proxyFor(url, chosen);
  if (!proxy) return new https.Agent(trusting(ca));
  const { HttpsProxyAgent } = await import('https-proxy-agent');
  const agent = new HttpsProxyAgent(proxy, trusting(ca));
  // The constructor's options cover the proxy's certificate, and these the token endpoint's.
  Object.assign(agent.options, trusting(ca));
  return agent;
}
