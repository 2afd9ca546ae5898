import { Worker } from 'node:worker_threads';
import { messageOf, PushpaceError } from '../../contract/errors.js';
import type { Settings } from '../../contract/settings.js';
import { storeKind } from '../../contract/store-location.js';
import type { TokenProvider } from '../../fcm/index.js';
import { closedError } from '../../service/context.js';
import type { Service, ServiceEvent } from '../../service/index.js';
import { deferSuspendWhileWriting } from '../../suspend.js';
import { Peer } from './peer.js';

/** Opens the service in a thread of its own, or with `threads: 0` in this one, which otherwise never loads it. */
export async function hostService(settings: Settings, onDeath: (error: PushpaceError) => void): Promise<Service> {
  if (settings.threads > 0) return inNewThread(settings, onDeath);
  return (await import('../../service/index.js')).openService(settings);
}

async function inNewThread(settings: Settings, onDeath: (error: PushpaceError) => void): Promise<Service> {
  let service: Omit<Service, 'listen'> | undefined;
  const deathOf = (cause: unknown) =>
    new PushpaceError(
      'closed',
      service
        ? `The sender's thread has died: ${messageOf(cause)}`
        : `The sender's thread could not start: ${messageOf(cause)}. In a bundled app, set threads: 0`,
      { cause },
    );
  if (settings.store !== undefined && storeKind(settings.store) === 'sqlite') deferSuspendWhileWriting();
  let worker: Worker;
  try {
    // This path is right from src/ and from dist/. Inherited flags such as --input-type would stop the thread starting.
    const file = new URL('../../../dist/client/thread/worker.js', import.meta.url);
    worker = new Worker(file, { name: 'pushpace', execArgv: [] });
  } catch (error) {
    throw deathOf(error);
  }

  const peer = new Peer((frame) => worker.postMessage(frame), {
    onBusy: (busy) => (busy ? worker.ref() : worker.unref()),
  });
  let cause: unknown;
  let ending = false;
  worker.on('message', (frame) => peer.receive(frame));
  worker.on('error', (error) => {
    cause = error;
  });
  worker.once('exit', (code) => {
    if (ending) return;
    const error = deathOf(cause ?? `it exited with code ${code}`);
    peer.fail(error);
    onDeath(error);
  });
  async function end(): Promise<void> {
    ending = true;
    peer.fail(closedError());
    await worker.terminate();
  }

  const listeners = new Set<(event: ServiceEvent) => void>();
  const tell = (event: ServiceEvent) => {
    for (const listener of listeners) listener(event);
  };
  try {
    service = (await peer.enter({ ...settings, credentials: lendable(settings.credentials) }, tell)) as Service;
  } catch (error) {
    await end();
    throw error;
  }
  const { close } = service;
  return {
    ...service,
    listen(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    close: () => close().finally(end),
  };
}

/** A credential object stays in this thread, with its keys and its sockets. Only its tokens cross. */
function lendable(credentials: Settings['credentials']): Settings['credentials'] {
  const provider = credentials as (TokenProvider & { projectId?: string }) | undefined;
  if (typeof provider?.getAccessToken !== 'function') return credentials;
  return {
    projectId: provider.projectId,
    async getAccessToken() {
      const token = await provider.getAccessToken();
      return { access_token: token?.access_token, expires_in: token?.expires_in };
    },
  };
}
