// Runs the reader in a thread of its own.

import type { Worker } from 'node:worker_threads';
import { createBirpc } from 'birpc';
import { errorFromJson, messageOf, PushpaceError } from '../../../contract/errors.js';
import type { ReaderHost } from './host.js';
import type { ReaderResult, ReadTask } from './reader.js';
import type { ReaderWorker } from './worker.js';

/** The thread ends with its one task, which gives all its memory back at once. */
export async function readInThread(worker: Worker, task: ReadTask, host: ReaderHost): Promise<ReaderResult> {
  try {
    const reply = await new Promise<Awaited<ReturnType<ReaderWorker['read']>>>((resolve, reject) => {
      const died = (cause: unknown) =>
        reject(new PushpaceError('closed', `The thread reading the audience died: ${messageOf(cause)}`, { cause }));
      worker.on('error', died);
      worker.on('exit', (code) => died(`it exited with code ${code}`));
      // A failure on this side ends the reading with that very error, and not with a copy from the other thread.
      const fail = (error: Error) => {
        reject(error);
        return true;
      };
      const reader = createBirpc<ReaderWorker, ReaderHost>(host, {
        post: (data) => worker.postMessage(data),
        on: (receive) => worker.on('message', receive),
        timeout: -1,
        onFunctionError: fail,
        onGeneralError: fail,
      });
      reader.read(task).then(resolve, reject);
    });
    if ('error' in reply) throw errorFromJson(reply.error);
    return reply;
  } finally {
    await worker.terminate();
  }
}
