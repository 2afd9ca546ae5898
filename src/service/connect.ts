import { readFile } from 'node:fs/promises';
import { invalid, messageOf } from '../contract/errors.js';
import type { RolloutRoute } from '../contract/rollout-plan.js';
import type { Settings } from '../contract/settings.js';
import type { Connector } from '../engine/options.js';
import { type Credentials, connectFcm, type Fcm, probe } from '../fcm/index.js';

export type Connection = Connector & Pick<Fcm, 'projectId' | 'isProjectMadeUp' | 'using' | 'reloadKey'>;

/** Checks the key and finds the project. Nothing is dialled yet. A rollout's `route` replaces part of the settings. */
export async function connect(settings: Settings, route: RolloutRoute = {}): Promise<Connection> {
  const fcm = await connectFcm({
    projectId: settings.projectId,
    credentials: route.credentials ?? (settings.credentials as Credentials | undefined),
    endpoint: route.endpoint ?? settings.endpoint,
    proxy: route.proxy ? (knownProxy(settings, route.proxy) ?? route.proxy) : settings.proxy,
    threads: settings.threads,
    timeoutMs: settings.timeout,
    ca: settings.ca && (await readCertificates(settings.ca)),
  });
  return { ...fcm, probe: () => probe(fcm.open) };
}

export const hasLogin = (proxy: string): boolean => {
  const { username, password } = new URL(proxy);
  return username !== '' || password !== '';
};

/** The URL that this process has been given for the proxy at this address, which may hold a login. */
export function knownProxy({ routeProxies, proxy: own }: Settings, proxy: string): string | undefined {
  const known = own ? [...routeProxies, own] : routeProxies;
  return known.find((url) => new URL(url).origin === new URL(proxy).origin);
}

async function readCertificates(pemOrPath: string): Promise<string> {
  if (pemOrPath.includes('-----BEGIN')) return pemOrPath;
  return readFile(pemOrPath, 'utf8').catch((error: unknown) => Promise.reject(invalid(`ca: ${messageOf(error)}`)));
}
