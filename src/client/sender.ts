// The service behind a library's sender: one of its own, or a running server. Only the one in use is loaded.

import type { PushpaceError } from '../contract/errors.js';
import type { SenderClient } from '../contract/sender.js';
import type { Settings } from '../contract/settings.js';
import { provideRequireToBundle } from '../runtime/installation.js';
import { withMaybeDone } from './changes.js';
import type { RemoteOptions } from './http/connection.js';

export type SenderSetup = Settings | RemoteOptions;

export const isRemote = (setup: SenderSetup): setup is RemoteOptions => 'url' in setup;

/** `onDeath` is called if the thread of a service of its own dies. */
export async function openSender(setup: SenderSetup, onDeath: (error: PushpaceError) => void): Promise<SenderClient> {
  provideRequireToBundle();
  if (isRemote(setup)) return withMaybeDone(await (await import('./http/sender.js')).remoteSender(setup));
  const service = await (await import('./thread/host.js')).hostService(setup, onDeath);
  return {
    ...withMaybeDone(service),
    hasStore: setup.store !== undefined,
    phase: service.overview,
    listenFor: (types) => service.reportOutcomes(types.includes('outcomes')),
  };
}
