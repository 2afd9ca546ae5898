// The thin client: a running server as all that the library needs of a service.

import { isAllowed, type Operation } from '../../contract/declare.js';
import { PushpaceError } from '../../contract/errors.js';
import type { ServiceEvent } from '../../contract/events.js';
import { apiMethods } from '../../contract/rest/api.js';
import type { HttpRequest } from '../../contract/rest/requests.js';
import { maxSendsPerCall } from '../../contract/rest/thin.js';
import type { SenderClient } from '../../contract/sender.js';
import { within } from '../../runtime/waiting.js';
import { serviceOver } from './client.js';
import { Connection, type RemoteOptions, Unreachable } from './connection.js';
import { Offers } from './offers.js';
import { maxUnreachableMs, pauseBeforeRetry } from './outage.js';
import { Session } from './session.js';

/** A connection can die in silence. A working server answers a single send's call long before this. */
const sendCallLimitMs = 15_000;
const lastPollLimitMs = 2000;

export async function remoteSender(options: RemoteOptions): Promise<SenderClient> {
  const connection = new Connection(options);
  const call = (request: HttpRequest, { scope }: Operation) =>
    connection.json({ ...request, limitMs: isAllowed('send', scope) ? sendCallLimitMs : undefined });

  /** Waits for a server that is restarting, so it is only for a call that does no harm if it is made twice. */
  async function callPatiently(request: HttpRequest, operation: Operation): Promise<unknown> {
    const startedAtMs = performance.now();
    for (;;) {
      try {
        return await call(request, operation);
      } catch (error) {
        const lastedMs = performance.now() - startedAtMs;
        if (!isAway(error) || lastedMs > maxUnreachableMs) throw error;
        await pauseBeforeRetry(lastedMs);
      }
    }
  }

  /** A server that is shutting down answers `closed`. */
  const isAway = (error: unknown) =>
    error instanceof Unreachable || (error instanceof PushpaceError && error.code === 'closed' && !connection.closed);

  // A wrong address or key is reported at once.
  const status = await apiMethods(call).senderStatus();
  const api = apiMethods((request, operation) => (request.method === 'GET' ? callPatiently : call)(request, operation));
  const { withdrawSends } = apiMethods(callPatiently);
  const service = serviceOver(connection, api, status);
  const listeners = new Set<(event: ServiceEvent) => void>();
  const emit = (event: ServiceEvent) => {
    for (const listener of listeners) listener(event);
  };
  const session = new Session(api, emit);
  const offers = new Offers(api, session, emit);

  return {
    ...service,
    hasStore: true,
    phase: api.senderStatus,
    single: api.messageResult,
    sendSingles: async (requests) => offers.add(requests),
    recallSingles: (numbers) => offers.recall(numbers),

    async withdraw(ids) {
      session.forgetIds(ids);
      const unsure: string[] = [];
      for (let from = 0; from < ids.length; from += maxSendsPerCall)
        unsure.push(...(await withdrawSends(ids.slice(from, from + maxSendsPerCall))));
      return unsure;
    },

    listen(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    listenFor: async (types) => session.listenFor(types),
    launch: (draft) => session.listening.then(() => service.launch(draft)),

    // The server sends, whatever becomes of this process.
    start: async () => {},
    setSuspended: async () => {},
    stop: () => within(lastPollLimitMs, session.catchUp()),

    async close() {
      offers.close();
      session.close();
      await service.close();
    },
  };
}
