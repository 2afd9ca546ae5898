import { readFileSync } from 'node:fs';
import { isIPv4 } from 'node:net';
import tls from 'node:tls';
import { getProxyForUrl } from 'proxy-from-env';
import { invalid } from '../contract/errors.js';

/** How to reach FCM. Plain data, so that it can be handed to a thread. */
export interface Upstream {
  /** The whole URL of `messages:send`. */
  url: string;
  proxy: string | undefined;
  ca: string | undefined;
  timeoutMs: number;
}

export function isLoopback({ hostname }: URL): boolean {
  return hostname === 'localhost' || hostname === '[::1]' || (isIPv4(hostname) && hostname.startsWith('127.'));
}

/** Whether a secret sent to this URL is hidden from the network. */
export function isPrivate(url: URL): boolean {
  return url.protocol === 'https:' || isLoopback(url);
}

/** The text is never quoted in the error, since a URL can hold a password. */
export function parseHttpUrl(text: string, what: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'https:' || url?.protocol === 'http:') return url;
  throw invalid(`${what} must be a URL that starts with https:// or http://`);
}

/** The proxy for a URL: the one chosen (`''` for none), else the environment's. */
export function proxyFor(url: URL, chosen: string | undefined): URL | undefined {
  const isLocalPlainText = url.protocol === 'http:' && isLoopback(url);
  const text = chosen ?? (isLocalPlainText ? '' : getProxyForUrl(url.href));
  if (!text) return undefined;
  // proxy-from-env gives a bare host:port the scheme of the target, but such a proxy speaks plain HTTP.
  const isBare = chosen === undefined ? isBareInEnvironment(text) : !text.includes('://');
  const proxy = parseHttpUrl(isBare ? `http://${text.replace(/^\w+:\/\//, '')}` : text, 'The proxy');
  if (isLocalPlainText && !isLoopback(proxy)) {
    throw invalid(`${url.origin} is plain HTTP on this machine, so it cannot be reached through ${proxy.origin}`);
  }
  return proxy;
}

function isBareInEnvironment(proxy: string): boolean {
  const bare = proxy.replace(/^\w+:\/\//, '');
  return Object.entries(process.env).some(([name, value]) => /_proxy$/i.test(name) && value === bare);
}

/** Node's `ca` option replaces the usual roots, and ours adds to them. */
export function trusting(ca: string | undefined): { ca?: string[] } {
  return ca ? { ca: [...usualRoots(), ca] } : {};
}

/** What Node trusts when it is given no `ca`. Before 22.15 it cannot be asked. */
function usualRoots(): readonly string[] {
  const { getCACertificates } = tls as { getCACertificates?(): string[] };
  if (getCACertificates) return getCACertificates();
  try {
    return [...tls.rootCertificates, readFileSync(process.env.NODE_EXTRA_CA_CERTS ?? '', 'utf8')];
  } catch {
    // There is no such file, of which Node has warned if one was named.
    return tls.rootCertificates;
  }
}
