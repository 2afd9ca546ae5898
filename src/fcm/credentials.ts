import http from 'node:http';
import https from 'node:https';
import type { GoogleAuth } from 'google-auth-library';
import { invalid } from '../contract/errors.js';
import { type Key, readKey } from './key.js';
import { proxyFor, trusting } from './route.js';

const messagingScope = 'https://www.googleapis.com/auth/firebase.messaging';
const googleTokenUrl = 'https://oauth2.googleapis.com/token';
const keyVariable = 'GOOGLE_APPLICATION_CREDENTIALS';
/** Ends a token request that was given up on before it had a socket to destroy. */
const strayRequestMs = 30_000;
const usualLifetimeMs = 3600_000;

/** The shape of a firebase-admin credential. */
export interface TokenProvider {
  getAccessToken(): Promise<{ access_token: string; expires_in: number }>;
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
  fetchToken: FetchToken;
  findProjectId(): Promise<string | undefined>;
}

interface Network {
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
    description: key
      ? `${who}${credentials === undefined ? `, from ${keyVariable}` : ''}`
      : "Google's application default credentials",
    async fetchToken(signal) {
      // A new client each time, because one that has a token will not give it up when FCM refuses it.
      const client = await (await googleAuth(key, network, signal)).getClient();
      const { token } = await client.getAccessToken();
      const expiresInMs = (client.credentials.expiry_date ?? Number.NaN) - Date.now();
      return accessToken(token, expiresInMs, key?.type === 'service_account' ? undefined : client.quotaProjectId);
    },
    async findProjectId() {
      const known = key?.project_id || projectFromEnvironment() || key?.quota_project_id;
      if (known || key?.type === 'service_account') return known;
      return (await googleAuth(key, network)).getProjectId().catch(() => undefined);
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
      return accessToken(token?.access_token, token?.expires_in * 1000);
    },
    findProjectId: async () => provider.projectId || projectFromEnvironment(),
  };
}

function projectFromEnvironment(): string | undefined {
  return process.env.GOOGLE_CLOUD_PROJECT || process.env.GCLOUD_PROJECT;
}

function accessToken(token: unknown, expiresInMs: number, quotaProject?: string): AccessToken {
  if (typeof token !== 'string' || !/^[!-~]{1,16384}$/.test(token)) throw invalid('no usable access_token was given');
  return {
    headers: { authorization: `Bearer ${token}`, ...(quotaProject && { 'x-goog-user-project': quotaProject }) },
    expiresInMs: Number.isNaN(expiresInMs) ? usualLifetimeMs : expiresInMs,
  };
}

async function googleAuth(key: Key | undefined, network: Network, signal?: AbortSignal): Promise<GoogleAuth> {
  const { GoogleAuth, gaxios } = await import('google-auth-library');
  const transporter = new gaxios.Gaxios();
  const request = transporter.request.bind(transporter);
  // The library ignores a key's token_uri, has no timeout, and would retry on a schedule of its own.
  transporter.request = async (options = {}) => {
    const url = new URL((String(options.url) === googleTokenUrl && key?.token_uri) || (options.url ?? ''));
    const agent = await agentFor(url, network);
    // The signal itself is not passed on: node-fetch throws outside its promise if it aborts before the request starts.
    signal?.throwIfAborted();
    signal?.addEventListener('abort', () => agent.destroy());
    return request({ ...options, url, agent, timeout: strayRequestMs, retry: false, retryConfig: undefined });
  };
  return new GoogleAuth({ credentials: key, scopes: messagingScope, clientOptions: { transporter } });
}

async function agentFor(url: URL, { ca, proxy: chosen }: Network): Promise<http.Agent> {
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
