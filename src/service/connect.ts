import { readFile } from 'node:fs/promises';
import { invalid, messageOf } from '../contract/errors.js';
import type { Settings } from '../contract/settings.js';
import type { Way } from '../engine/options.js';
import { type Credentials, connectFcm, type Fcm, probe } from '../fcm/index.js';
import type { RolloutRoute } from '../policy/rollout/index.js';

export type Connection = Way & Pick<Fcm, 'projectId' | 'using'>;

/** Checks the key and finds the project. Nothing is dialled yet. A rollout's `route` replaces part of the settings. */
export async function connect(settings: Settings, route: RolloutRoute = {}): Promise<Connection> {
  const fcm = await connectFcm({
    projectId: settings.projectId,
    credentials: route.credentials ?? (settings.credentials as Credentials | undefined),
    endpoint: route.endpoint ?? settings.endpoint,
    proxy: route.proxy ?? settings.proxy,
    threads: settings.threads,
    timeoutMs: settings.timeout,
    ca: settings.ca && (await readCertificates(settings.ca)),
  });
  return { ...fcm, probe: () => probe(fcm.open) };
}

async function readCertificates(pemOrPath: string): Promise<string> {
  if (pemOrPath.includes('-----BEGIN')) return pemOrPath;
  return readFile(pemOrPath, 'utf8').catch((error: unknown) => Promise.reject(invalid(`ca: ${messageOf(error)}`)));
}

export { destinationOf } from '../contract/settings.js';
