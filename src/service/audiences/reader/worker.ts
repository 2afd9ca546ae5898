// The thread that reads one large audience.
import { type MessagePort, parentPort } from 'node:worker_threads';
import { createBirpc } from 'birpc';
import { type ErrorJson, errorToJson, PushpaceError } from '../../../contract/errors.js';
import type { ReaderHost } from './host.js';
import { type ReaderResult, type ReadTask, readRecipients } from './reader.js';

export interface ReaderWorker {
  /** Our own errors are returned as data, since a thrown one loses its code on the way to another thread. */
  read(task: ReadTask): Promise<ReaderResult | { error: ErrorJson }>;
}

const port = parentPort as MessagePort;
const host: ReaderHost = createBirpc<ReaderHost, ReaderWorker>(
  {
    read: (task) =>
      readRecipients(task, host).catch((error: unknown) => {
        if (error instanceof PushpaceError) return { error: errorToJson(error) };
        throw error;
      }),
  },
  { post: (data) => port.postMessage(data), on: (receive) => port.on('message', receive), timeout: -1 },
);
