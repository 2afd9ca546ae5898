// Calls between the caller's thread and the service's, by birpc. What birpc lacks is added here: errors that keep their
// codes, and streams that move only when they are pulled.
import type { MessagePort, Worker } from 'node:worker_threads';
import { type BirpcReturn, createBirpc } from 'birpc';
import {
  type ErrorJson,
  errorFromJson,
  errorToJson,
  invalid,
  messageOf,
  PushpaceError,
} from '../../contract/errors.js';

/** An error as it crosses. A copy of the error itself would lose its class and its fields. */
interface Thrown {
  thrown: (ErrorJson & { cause: unknown }) | { code?: undefined; message: string; stack: string | undefined };
}

function toThrown(error: unknown): Thrown {
  if (!(error instanceof PushpaceError))
    return { thrown: { message: messageOf(error), stack: error instanceof Error ? error.stack : undefined } };
  const cause = error.cause instanceof Error ? new Error(messageOf(error.cause)) : error.cause;
  return { thrown: { ...errorToJson(error), cause } };
}

function fromThrown({ thrown }: Thrown): Error {
  return thrown.code ? errorFromJson(thrown) : Object.assign(new Error(thrown.message), { stack: thrown.stack });
}

interface StreamFunctions {
  pull(stream: number): Promise<IteratorResult<unknown>>;
  stopPulling(stream: number): Promise<void>;
}

/** One end. It serves `functions`, and `remote` has those of the other end. */
export class RpcPort<Remote extends object> {
  readonly remote: BirpcReturn<Remote, object>;
  readonly #streams = new Map<number, AsyncIterator<unknown>>();
  #nextStream = 0;
  #unansweredCalls = 0;
  #failure: Error | undefined;

  /** `onBusy` is told whether any call from this end is unanswered. */
  constructor(port: Worker | MessagePort, functions: object, onBusy?: (busy: boolean) => void) {
    const streamFunctions: StreamFunctions = {
      pull: (stream) => this.#pull(stream),
      stopPulling: async (stream) => {
        const iterator = this.#streams.get(stream);
        this.forget(stream);
        await iterator?.return?.();
      },
    };
    this.remote = createBirpc<Remote, object>(
      { ...functions, ...streamFunctions },
      {
        timeout: -1,
        on: (receive) => void port.on('message', receive),
        post(message) {
          try {
            port.postMessage(message);
          } catch (cause) {
            throw invalid('Only plain data can be sent: no functions, symbols or proxies', { cause });
          }
        },
        resolver:
          (_name, serve) =>
          async (...args) => {
            try {
              return await serve(...args);
            } catch (error) {
              throw toThrown(error);
            }
          },
        // A reply that cannot be copied is then sent as an error, and is no unhandled rejection at this end.
        onGeneralError: (_error, repliedTo) => repliedTo !== undefined,
        onRequest: async (_request, send) => {
          if (this.#failure) throw this.#failure;
          this.#unansweredCalls++;
          if (this.#unansweredCalls === 1) onBusy?.(true);
          try {
            await send();
          } catch (error) {
            throw error instanceof Error ? error : fromThrown(error as Thrown);
          } finally {
            this.#unansweredCalls--;
            if (this.#unansweredCalls === 0) onBusy?.(false);
          }
        },
      },
    );
  }

  /** Rejects every later call with `error`, and those that are waiting with `ofWaiting`. */
  fail(error: Error, ofWaiting = error): void {
    this.#failure ??= error;
    this.remote.$rejectPendingCalls(({ reject }) => reject(ofWaiting));
    this.#streams.clear();
  }

  /** Returns the number by which the other end can `read` it. */
  offer(source: AsyncIterable<unknown>): number {
    const stream = this.#nextStream++;
    this.#streams.set(stream, source[Symbol.asyncIterator]());
    return stream;
  }

  forget(stream: number): void {
    this.#streams.delete(stream);
  }

  async *read<Item>(stream: number): AsyncGenerator<Item> {
    const remote = this.remote as unknown as StreamFunctions;
    let step: IteratorResult<unknown> | undefined;
    try {
      for (step = await remote.pull(stream); !step.done; step = await remote.pull(stream)) yield step.value as Item;
    } finally {
      if (!step?.done && !this.#failure) await remote.stopPulling(stream);
    }
  }

  async #pull(stream: number): Promise<IteratorResult<unknown>> {
    const iterator = this.#streams.get(stream);
    // Ending it quietly would pass a part of an audience off as the whole.
    if (!iterator) throw new PushpaceError('closed', 'The stream has been closed');
    const step = await iterator.next();
    if (step.done) this.forget(stream);
    return step;
  }
}
