import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { ApiError, Download } from '../src/client/http/api-types.js';

/** The server's refusal, or with status 0 the lack of any answer. */
export class RequestFailed extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const isUnanswered = (error: unknown) => error instanceof RequestFailed && error.status === 0;

/** Reads are polled, so one that hangs must give way to the next. Writes may rightly take minutes. */
const readTimeoutMs = 8000;

/** The REST API of one project. Paths are relative, so that a proxy can serve the page under a prefix. */
export class Api extends EventTarget {
  readonly #key: string;
  readonly #project: string | undefined;

  constructor(key: string, project?: string) {
    super();
    this.#key = key;
    this.#project = project;
  }

  get<T>(path: string): Promise<T> {
    return this.#request(path, { signal: AbortSignal.timeout(readTimeoutMs) });
  }

  /** A read that goes through a whole campaign, and so has no time limit. */
  scan<T>(path: string): Promise<T> {
    return this.#request(path, {});
  }

  /** Dispatches `changed` afterwards, on which everything shown is read again. */
  async write<T>(method: 'POST' | 'PATCH' | 'DELETE', path: string, body?: object): Promise<T> {
    const content =
      body instanceof Blob
        ? { body, headers: { 'content-type': 'application/octet-stream' } }
        : body && { body: JSON.stringify(body), headers: { 'content-type': 'application/json' } };
    try {
      return await this.#request<T>(path, { method, ...content });
    } finally {
      this.dispatchEvent(new Event('changed'));
    }
  }

  /** A link cannot carry the key, so the browser saves the file from an address that works once. */
  async download(path: string): Promise<void> {
    const { url } = await this.write<Download>('POST', 'downloads', { path: `/${this.#address(path)}` });
    Object.assign(document.createElement('a'), { href: `.${url}`, download: '' }).click();
  }

  #address(path: string): string {
    if (this.#project === undefined) return `api/${path}`;
    return `api/${path}${path.includes('?') ? '&' : '?'}project=${encodeURIComponent(this.#project)}`;
  }

  async #request<T>(path: string, init: RequestInit): Promise<T> {
    const headers = { ...init.headers, authorization: `Bearer ${this.#key}` };
    const unanswered = () => {
      throw new RequestFailed(0, 'The server did not answer.');
    };
    const response = await fetch(this.#address(path), { ...init, headers, cache: 'no-store' }).catch(unanswered);
    if (response.ok) return response.status === 204 ? (undefined as T) : response.json().catch(unanswered);
    if (response.status === 401) this.dispatchEvent(new Event('refused'));
    // A proxy's error page is not JSON.
    const body: Partial<ApiError> | undefined = await response.json().catch(() => undefined);
    throw new RequestFailed(response.status, body?.error?.message ?? `The server answered ${response.status}.`);
  }
}

export const ApiContext = createContext(new Api(''));
export const useApi = () => useContext(ApiContext);

export const campaignPath = (id: string) => `campaigns/${encodeURIComponent(id)}`;
