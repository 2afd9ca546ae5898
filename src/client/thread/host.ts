import type { Worker } from 'node:worker_threads';
import { closedError, maybeDone, messageOf, PushpaceError } from '../../contract/errors.js';
import type { ServiceEvent } from '../../contract/events.js';
import type { Settings } from '../../contract/settings.js';
import type { NumberedRequest } from '../../contract/singles.js';
import { storeKind } from '../../contract/store-location.js';
import type { TokenProvider } from '../../fcm/index.js';
import { isBundled } from '../../runtime/installation.js';
import { startThread } from '../../runtime/start-thread.js';
import { deferSuspendWhileWriting } from '../../runtime/suspend.js';
import type { Service } from '../../service/index.js';
import { Batched } from './batched.js';
import { toColumns } from './columns.js';
import { type HostFunctions, replaceStreams, type StreamReference, type WorkerFunctions } from './protocol.js';
import { RpcPort } from './rpc-port.js';

/** Opens the service in a thread of its own, or in this one with `threads: 0` or in a bundle. */
export async function hostService(settings: Settings, onDeath: (error: PushpaceError) => void): Promise<Service> {
  if (settings.threads > 0 && !isBundled()) return new ServiceThread(settings, onDeath).open();
  return (await import('../../service/index.js')).openService({ ...settings, threads: 0 });
}

function startError(cause: unknown): PushpaceError {
  const message = `The sender's thread could not start: ${messageOf(cause)}. With threads: 0 it needs none`;
  return new PushpaceError('closed', message, { cause });
}

function startWorker({ store }: Settings): Worker {
  const stopDeferring = store !== undefined && storeKind(store) === 'sqlite' ? deferSuspendWhileWriting() : () => {};
  try {
    return startThread('service').once('exit', stopDeferring);
  } catch (error) {
    stopDeferring();
    throw startError(error);
  }
}

/** The host's end of a service in another thread. That thread keeps the process alive only while a call is unanswered. */
class ServiceThread {
  readonly #worker: Worker;
  readonly #rpc: RpcPort<WorkerFunctions>;
  readonly #listeners = new Set<(event: ServiceEvent) => void>();
  #state: 'starting' | 'open' | 'ended' = 'starting';
  readonly #settings: Settings;

  constructor(settings: Settings, onDeath: (error: PushpaceError) => void) {
    this.#settings = settings;
    this.#worker = startWorker(settings);
    const provider = settings.credentials as TokenProvider;
    const functions: HostFunctions = {
      emit: (event) => {
        for (const listener of this.#listeners) listener(event);
      },
      async getAccessToken() {
        // The rest of what a provider returns may be impossible to copy.
        const token = await provider.getAccessToken();
        return { access_token: token?.access_token, expires_in: token?.expires_in };
      },
      getQuotaProjectId: () => provider.getQuotaProjectId?.(),
    };
    this.#rpc = new RpcPort(this.#worker, functions, (busy) => (busy ? this.#worker.ref() : this.#worker.unref()));

    let crash: unknown;
    this.#worker.on('error', (error) => {
      crash = error;
    });
    this.#worker.once('exit', (code) => {
      if (this.#state === 'ended') return;
      const cause = crash ?? `it exited with code ${code}`;
      const died = new PushpaceError('closed', `The sender's thread has died: ${messageOf(cause)}`, { cause });
      const error = this.#state === 'starting' ? startError(cause) : died;
      this.#rpc.fail(error, this.#state === 'starting' ? error : maybeDone(error));
      onDeath(error);
    });
  }

  /** Resolves with a stand-in that has every member of the service. */
  async open(): Promise<Service> {
    const { remote } = this.#rpc;
    const provider = this.#settings.credentials as (TokenProvider & { projectId?: string }) | undefined;
    const opening =
      typeof provider?.getAccessToken === 'function'
        ? remote.open({ ...this.#settings, credentials: undefined }, { projectId: provider.projectId })
        : remote.open(this.#settings);
    const { values, operations, pagedOperations } = await opening.catch(async (error: unknown) => {
      await this.#end();
      throw error;
    });
    this.#state = 'open';

    const service = { ...values };
    for (const name of operations) service[name] = (...args: unknown[]) => this.#call(name, args);
    for (const name of pagedOperations) service[name] = (...args: unknown[]) => this.#pages(name, args);
    service.sendSingles = (requests: NumberedRequest[]) => remote.sendSingles(toColumns(requests));
    service.close = () => this.#call('close', []).finally(() => this.#end());
    service.listen = (listener: (event: ServiceEvent) => void) => {
      this.#listeners.add(listener);
      return () => void this.#listeners.delete(listener);
    };
    return service as Service;
  }

  async #call(operation: string, args: unknown[]): Promise<unknown> {
    const streams: number[] = [];
    const offer = (rowsOrBytes: object): StreamReference | object => {
      if (!(Symbol.asyncIterator in rowsOrBytes)) return rowsOrBytes;
      const batched = rowsOrBytes instanceof Batched;
      const stream = this.#rpc.offer(batched ? rowsOrBytes.batches : (rowsOrBytes as AsyncIterable<unknown>));
      streams.push(stream);
      return { stream, batched };
    };
    try {
      return await this.#rpc.remote.call(operation, replaceStreams(args, offer));
    } finally {
      // The call may have failed without reading its audience.
      for (const stream of streams) this.#rpc.forget(stream);
    }
  }

  async *#pages(operation: string, args: unknown[]): AsyncGenerator<unknown> {
    yield* this.#rpc.read(await this.#rpc.remote.callForPages(operation, args));
  }

  async #end(): Promise<void> {
    this.#state = 'ended';
    this.#rpc.fail(closedError());
    await this.#worker.terminate();
  }
}
