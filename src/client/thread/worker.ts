// The thread that holds the service, with its engine and store.

import { isGeneratorFunction } from 'node:util/types';
import { type MessagePort, parentPort } from 'node:worker_threads';
import type { ServiceEvent } from '../../contract/events.js';
import { freeing } from '../../runtime/free.js';
import { openService } from '../../service/index.js';
import { Batched } from './batched.js';
import { fromColumns } from './columns.js';
import { type HostFunctions, replaceStreams, type StreamReference, type WorkerFunctions } from './protocol.js';
import { RpcPort } from './rpc-port.js';

const methods = new Map<string, (...args: unknown[]) => unknown>();

function call(operation: string, args: unknown[]): unknown {
  const method = methods.get(operation);
  if (!method) throw new Error(`The service has no operation "${operation}"`);
  return method(...replaceStreams(args, readFromHost));
}

function readFromHost(rowsOrBytes: object): unknown {
  if (!('stream' in rowsOrBytes)) return rowsOrBytes;
  const { stream, batched } = rowsOrBytes as StreamReference;
  return batched ? new Batched(rpc.read<unknown[]>(stream)) : rpc.read(stream);
}

/** Outcomes and dead tokens that wait in the host's port, which has no bound of its own. */
let undelivered = 0;

async function tellHost(event: ServiceEvent): Promise<void> {
  if (event.type !== 'outcomes' && event.type !== 'dead') return host.emit.asEvent(event);
  const { length } = event.type === 'outcomes' ? event.results : event.tokens;
  undelivered += length;
  await host.emit(event);
  undelivered -= length;
}

const functions: WorkerFunctions = {
  async open(settings, tokensFromHost) {
    const credentials = tokensFromHost
      ? { ...tokensFromHost, getAccessToken: host.getAccessToken, getQuotaProjectId: host.getQuotaProjectId }
      : settings.credentials;
    const { listen, ...members } = await openService(
      { ...settings, credentials },
      { undeliveredEvents: () => undelivered },
    );
    listen(tellHost);
    const values: Record<string, unknown> = {};
    for (const [name, member] of Object.entries(members)) {
      if (typeof member === 'function') methods.set(name, member as (...args: unknown[]) => unknown);
      else values[name] = member;
    }
    const names = [...methods.keys()];
    const pagedOperations = names.filter((name) => isGeneratorFunction(methods.get(name)));
    return { values, pagedOperations, operations: names.filter((name) => !pagedOperations.includes(name)) };
  },
  call: async (operation, args) => call(operation, args),
  sendSingles: async (requests) => call('sendSingles', [fromColumns(requests)]),
  // The host gets a copy of each page.
  callForPages: async (operation, args) => rpc.offer(freeing(call(operation, args) as AsyncIterable<unknown>)),
};

const rpc: RpcPort<HostFunctions> = new RpcPort(parentPort as MessagePort, functions);
const host = rpc.remote;
