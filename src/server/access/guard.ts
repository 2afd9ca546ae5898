// What every request to the framework passes first. A route that states no `access` is the admin's.
import { Http2ServerRequest } from 'node:http2';
import { isIP } from 'node:net';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { ApiRoute } from '../http/openapi.js';
import { HttpRefusal } from '../http/refusals.js';
import { limits } from '../limits.js';
import type { Source } from './access-log.js';
import type { Authenticator } from './authenticator.js';
import { type Access, admit, type Caller } from './keys.js';
import type { Tickets } from './tickets.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** Every route has one but those that are open. */
    caller: Caller;
  }
  interface FastifyContextConfig {
    access?: Access;
    /** For a route that follows from the contract. */
    api?: ApiRoute;
    /** A balancer's check, which may name any host, or none. */
    probe?: boolean;
    /** A ticket from /api/downloads may stand in for the key. */
    download?: boolean;
    /** Its body goes to disk as it comes, and may take long. */
    streamed?: boolean;
  }
}

const safeHeaders = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

const isLocalName = (name: string) =>
  name === 'localhost' || name.endsWith('.localhost') || isIP(name.replace(/^\[|\]$/g, '')) !== 0;

/** A page elsewhere can point its own name at this machine, but cannot make the browser send another name. */
function checkHost({ hostname }: FastifyRequest, allowed: string[] | 'any'): void {
  const name = hostname.toLowerCase();
  if (allowed === 'any' || isLocalName(name) || allowed.includes(name)) return;
  throw new HttpRefusal(
    'forbidden',
    "This server does not go by that host name. Add it to `allowedHosts` in the server's config",
  );
}

/** A browser sends a sign-in proxy's cookie with other sites' requests too. No answer carries CORS headers either. */
function checkSite({ headers, host }: FastifyRequest): void {
  const { 'sec-fetch-site': site, origin } = headers;
  const foreign = site ? site !== 'same-origin' && site !== 'none' : origin && URL.parse(origin)?.host !== host;
  if (foreign) throw new HttpRefusal('forbidden', 'Requests from other sites are refused');
}

const hasArrived = ({ raw }: FastifyRequest) =>
  raw.complete || (raw instanceof Http2ServerRequest && Boolean(raw.stream.state.remoteClose));

export const sourceOf = ({ headers, raw }: FastifyRequest): Source => ({
  headers,
  peer: () => raw.socket.remoteAddress,
});

interface GuardOptions {
  authenticator: Authenticator;
  tickets: Tickets;
  allowedHosts: string[] | 'any';
  isDraining(): boolean;
}

export function guard(app: FastifyInstance, { authenticator, tickets, allowedHosts, isDraining }: GuardOptions): void {
  app.decorateRequest('caller');
  app.addHook('onRequest', async (request, reply) => {
    const { access = 'admin', probe, download, streamed } = request.routeOptions.config;
    reply.headers(safeHeaders);
    if (!probe) checkHost(request, allowedHosts);
    if (access === 'open') return;
    const holder = download ? await tickets.holderOf(request.url) : undefined;
    request.caller = admit(holder ?? (await authenticator.byKeyOrToken(sourceOf(request))), access);
    checkSite(request);
    if (request.method === 'GET') return;
    const cutIfUnfinished = () => hasArrived(request) || reply.raw.destroy();
    const timer = setTimeout(cutIfUnfinished, streamed ? limits.uploadMs : limits.bodyMs).unref();
    reply.raw.once('close', () => clearTimeout(timer));
  });

  app.addHook('onSend', async ({ raw }, reply) => {
    const unread = !raw.complete && (raw.headers['transfer-encoding'] ?? Number(raw.headers['content-length']) > 0);
    if (raw.httpVersionMajor > 1) reply.removeHeader('connection');
    else if (unread || isDraining()) reply.header('connection', 'close');
  });
}
