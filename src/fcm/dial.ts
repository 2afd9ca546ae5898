import { once } from 'node:events';
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import net from 'node:net';
import { unescape as decodePercents } from 'node:querystring';
import tls from 'node:tls';
import { httpModules } from '../runtime/http-modules.js';
import { trusting, type Upstream } from './network.js';

export type Dial = (signal: AbortSignal) => Promise<net.Socket>;

/** Makes sockets that are ready for HTTP/2: through the proxy if there is one, and past TLS if the URL asks for it. */
export function dialer(upstream: Upstream): Dial {
  const url = new URL(upstream.url);
  const isSecure = url.protocol === 'https:';
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const port = Number(url.port) || (isSecure ? 443 : 80);
  let secureContext: tls.SecureContext | undefined;

  return async (signal) => {
    let socket = upstream.proxy
      ? await tunnel(new URL(upstream.proxy), `${url.hostname}:${port}`, upstream.ca, signal)
      : net.connect({ host, port });
    try {
      socket.unref().setNoDelay().on('error', ignore);
      if (socket.connecting) await once(socket, 'connect', { signal });
      if (!isSecure) return socket;
      // Reading the root certificates takes tens of milliseconds, so connections share a context.
      if (!secureContext) secureContext = tls.createSecureContext(trusting(upstream.ca));
      const servername = net.isIP(host) ? '' : host;
      const secure = tls.connect({ socket, host, servername, secureContext, ALPNProtocols: ['h2'] });
      socket = secure.unref().on('error', ignore);
      await once(secure, 'secureConnect', { signal });
      if (secure.alpnProtocol !== 'h2') throw new Error('the server does not offer HTTP/2');
      return secure;
    } catch (error) {
      socket.destroy();
      throw error;
    }
  };
}

async function tunnel(proxy: URL, target: string, ca: string | undefined, signal: AbortSignal): Promise<net.Socket> {
  const { http, https } = httpModules();
  const headers: OutgoingHttpHeaders = { host: target };
  if (proxy.username || proxy.password) {
    const login = decodePercents(`${proxy.username}:${proxy.password}`);
    headers['proxy-authorization'] = `Basic ${Buffer.from(login).toString('base64')}`;
  }
  const options = { method: 'CONNECT', path: target, headers, agent: false, signal };
  // Left alone, Node would check the proxy's certificate against the Host header, which names the target.
  const servername = net.isIP(proxy.hostname.replace(/^\[|\]$/g, '')) ? '' : proxy.hostname;
  const request =
    proxy.protocol === 'https:'
      ? https.request(proxy.origin, { ...options, servername, ...trusting(ca) })
      : http.request(proxy.origin, options);
  request.on('error', ignore).on('socket', (socket) => socket.unref());
  const [response, socket, head] = (await once(request.end(), 'connect')) as [IncomingMessage, net.Socket, Buffer];
  if (response.statusCode !== 200) {
    socket.destroy();
    throw new Error(`the proxy answered ${response.statusCode} ${http.STATUS_CODES[response.statusCode ?? 0] ?? ''}`);
  }
  if (head.length > 0) socket.unshift(head);
  return socket;
}

/** For errors that are read elsewhere, and would otherwise be thrown at the process. */
export function ignore(): void {}
