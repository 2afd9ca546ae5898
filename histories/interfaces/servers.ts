// Every worker is a server, and a balancer gives them a client's requests in turn.

import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import inject from 'light-my-request';
import * as metrics from 'prom-client';
import { withMaybeDone } from '../../src/client/changes.js';
import { PushpaceError } from '../../src/contract/errors.js';
import type { ServiceClient } from '../../src/contract/index.js';
import { resolveSettings } from '../../src/contract/settings.js';
import type { Clock } from '../../src/runtime/clock.js';
import type { Handlers } from '../../src/server/http/front.js';
import type { Server } from '../../src/server/index.js';
import type { Service } from '../../src/service/index.js';
import { eachHeldToItsWord, heldToItsWord, type Interface, launchAnswerOf } from './interface.js';
import { launchOver, type OnRelayed, type Post, sendOver } from './message-routes.js';
import { newProgram, place } from './program.js';

const url = 'http://127.0.0.1:1';
const apiKey = 'the-key-of-every-server';

/** A process, as the balancer sees it. */
export interface Host {
  readonly clock: Clock;
  /** It passes its health check. */
  readonly ready: boolean;
  readonly vanished: Promise<void>;
}

export class Balancer {
  readonly #listening = new Map<Host, Handlers>();
  #turn = 0;
  #last: Host | undefined;

  constructor(
    /** Its clients' own time, which no fault touches. */
    readonly clock: Clock,
    /** Told of each request that goes to another server than the one before it. */
    readonly onTurn: () => void,
  ) {}

  /** Stands in for the module that has a server's port. */
  frontOf(host: Host): object {
    const listening = this.#listening;
    void host.vanished.then(() => listening.delete(host));
    class Front {
      constructor(readonly handlers: Handlers) {}
      listen = async () => void listening.set(host, this.handlers);
      close = async () => void listening.delete(host);
      drain() {}
    }
    return { Front, urlOf: () => url };
  }

  /** Resolves once each server has been awake for a few seconds, or has gone. */
  async afterLateWork(): Promise<void> {
    const aSecondOn = ({ clock, vanished }: Host) =>
      Promise.race([vanished, new Promise<void>((end) => clock.after(1000, end))]);
    for (let seconds = 0; seconds < 3; seconds++) await Promise.all([...this.#listening.keys()].map(aSecondOn));
  }

  #next(): Host | undefined {
    const ready = [...this.#listening.keys()].filter((host) => host.ready);
    const host = ready[this.#turn++ % ready.length];
    if (host && host !== (this.#last ?? host)) this.onTurn();
    this.#last = host;
    return host;
  }

  async fetch(address: URL, { method, headers, body }: RequestInit, host = this.#next()): Promise<Response> {
    const payload =
      typeof body === 'string' || !body ? (body ?? undefined) : await buffer(body as AsyncIterable<Buffer>);
    const handlers = host && this.#listening.get(host);
    if (!host || !handlers) throw new TypeError('connect ECONNREFUSED');
    const request = { method: method as 'GET', url: address.href, headers: headers as Record<string, string>, payload };
    const dispatch: Handlers['routed'] = handlers.isDirect(address.pathname) ? directly(handlers) : handlers.routed;
    const reply = await Promise.race([inject(dispatch, request), host.vanished]);
    if (!reply) throw new TypeError('read ECONNRESET');
    return new Response(reply.statusCode === 204 ? null : new Uint8Array(reply.rawPayload), {
      status: reply.statusCode,
      headers: reply.headers as Record<string, string>,
    });
  }

  post(path: string, body: object, key: string, own?: Record<string, string>, host?: Host): Promise<Response> {
    const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json', ...own };
    return this.fetch(new URL(path, url), { method: 'POST', headers, body: JSON.stringify(body) }, host);
  }

  /** `route` is a method and a path. */
  async statusOf(route: string, key: string): Promise<number> {
    const [method, path = ''] = route.split(' ');
    return (await this.fetch(new URL(path, url), { method, headers: { authorization: `Bearer ${key}` } })).status;
  }
}

/** As a server's port hands over the requests that go around its framework. */
const directly =
  ({ direct }: Handlers): Handlers['routed'] =>
  (request, response) =>
    direct({
      method: request.method ?? '',
      path: request.url ?? '',
      headers: request.headers,
      body: request,
      peer: () => '127.0.0.1',
      reply: ({ status, headers, body }) => void response.writeHead(status, headers).end(body),
    });

const remoteOperations = [
  ...(['plan', 'pause', 'resume', 'cancel', 'setRate', 'amend', 'deleteCampaign', 'suppress', 'unsuppress'] as const),
  ...(['setCap', 'removeCaps', 'caps', 'planSuppression', 'categories', 'audiences', 'clearDeadTokens'] as const),
  ...(['steerRollout', 'clearRollout', 'planAmendment', 'planErasure', 'approvalPlan'] as const),
  ...(['addAudience', 'removeAudience', 'setControls', 'addKey', 'revokeKey', 'lookup', 'usage', 'erase'] as const),
];

export function throughServers(service: Service, host: Host, balancer: Balancer, onRelayed: OnRelayed): Interface {
  let server: Server | undefined;
  const underWay = new Set<Promise<unknown>>();

  /** Each call is made by a new client, as each `pushpace --server` is. */
  function asClient<T>(use: (client: ServiceClient) => Promise<T>): Promise<T> {
    const program = newProgram({
      clock: balancer.clock,
      fetch: (address, init) => balancer.fetch(address, init),
    });
    const call = program
      .httpClient()
      .remoteService({ url, apiKey })
      .then((client) => use(withMaybeDone(client)))
      .catch(async (error: unknown) => {
        // A server may go on with a request after its client has given up, and the judge needs the call to span that.
        if (error instanceof PushpaceError && error.maybeDone) await balancer.afterLateWork();
        throw error;
      });
    const ended: Promise<unknown> = call.catch(() => {}).then(() => underWay.delete(ended));
    underWay.add(ended);
    return call;
  }

  async function* pagesOf<T>(read: (client: ServiceClient) => AsyncIterable<T[]>): AsyncGenerator<T[]> {
    yield* await asClient((client) => Readable.from(read(client)).toArray());
  }

  /** To this process's own server, since the judge must know which process took a single send. */
  const post: Post = (path, body, headers) => balancer.post(path, body, apiKey, headers, host);

  const remoteCalls = remoteOperations.map((name) => [
    name,
    (...args: unknown[]) => asClient((client) => Reflect.apply(client[name], client, args)),
  ]);
  return {
    calls: {
      async start() {
        const modules = {
          'src/server/http/front.ts': balancer.frontOf(host),
          // Its schemas come from a build, and are only for the OpenAPI document.
          'src/server/http/openapi.ts': { openApiDocument: () => ({}) },
          // Those would watch this thread for ever.
          'prom-client': { ...metrics, collectDefaultMetrics() {} },
        };
        const settings = resolveSettings({ options: { ...place, threads: 0 } });
        const { startServer } = newProgram({ clock: host.clock, service, modules }).server();
        server = await startServer({ settings, apiKey, logLevel: 'silent' });
      },
      close: () => server?.close() ?? service.close(),
      results: (id, filter) => pagesOf((client) => client.results(id, filter)),
      singleResults: (filter) => pagesOf((client) => client.singleResults(filter)),
      allSuppressions: (only) => pagesOf((client) => client.allSuppressions(only)),
      deadTokens: (filter) => pagesOf((client) => client.deadTokens(filter)),
      ...eachHeldToItsWord(Object.fromEntries(remoteCalls)),
    },
    launch: (request, { inOneRequest } = {}) =>
      heldToItsWord(
        inOneRequest
          ? launchOver(post, request)
          : asClient(async (client) => client.launch((await client.prepare(request)).draft)),
      ).then(launchAnswerOf),
    submit: (order) => heldToItsWord(sendOver(post, order, onRelayed)),
    callsElsewhere: () => (underWay.size > 0 ? Promise.all(underWay) : undefined),
  };
}
