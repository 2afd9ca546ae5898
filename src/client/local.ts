// A service in this process, as the interfaces reach it. The service's code is loaded only when one is opened.
import type { AudienceSource } from '../contract/audiences.js';
import type { Settings } from '../contract/settings.js';
import type { Connection } from '../service/connect.js';
import type { Service, ServiceOptions } from '../service/index.js';

/** A `ServiceClient` that can also send, take single messages and tell of events, in this thread or across one. */
export type LocalClient = Service;
export type { Connection };

export async function openInThisThread(settings: Settings, options?: ServiceOptions): Promise<LocalClient> {
  return (await import('../service/index.js')).openService(settings, options);
}

/** Call it before opening a service that will read these files for a campaign. */
export async function expectFiles(files: readonly string[], settings: Settings): Promise<void> {
  await (await import('../service/audiences/reader/thread-use.js')).startReaderEarly(files, settings);
}

/** Checks the key and finds the project, with no store. Nothing is dialled until the connection's `probe`. */
export async function connectOnly(settings: Settings): Promise<Connection> {
  return (await import('../service/connect.js')).connect(settings);
}

/** Reads only the first rows, and needs no store. */
export async function columnNamesIn(source: AudienceSource, encoding?: string): Promise<string[]> {
  return (await import('../audience/columns/column-names.js')).readColumnNames(source, encoding);
}
