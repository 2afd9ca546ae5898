import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { type ErrorSubject, PushpaceError } from '../src/contract/errors.js';
import { apiMethods, type Api as Operations, type Upload } from '../src/contract/rest/api.js';
import type { ApiError, HttpRequest } from '../src/contract/rest/requests.js';
import { inPageWords, optionNamedIn } from './ui/words.js';

/** An error that a form shows at the field to mend. */
export class FieldError extends Error {
  constructor(
    message: string,
    /** The field's name, which for an option is the option's. */
    readonly field?: string,
  ) {
    super(message);
  }
}

/** The server's refusal, or with status 0 the lack of any answer. */
export class RequestFailed extends FieldError {
  constructor(
    readonly status: number,
    message: string,
    readonly about: ErrorSubject = {},
  ) {
    super(inPageWords(message, about.option), about.option ?? optionNamedIn(message));
  }
}

export const isUnanswered = (error: unknown) => error instanceof RequestFailed && error.status === 0;

/** Reads are polled, so one that hangs must give way to the next. Writes, and a search of a campaign, may take minutes. */
const readTimeoutMs = 8000;
const searches = /\/(recipient|lookup|problems|columns)$/;

/** The contract refuses some values before any request is made, in the server's words. */
function withErrorsReworded(methods: Operations): Operations {
  function reworded(error: unknown): never {
    throw error instanceof PushpaceError
      ? new FieldError(inPageWords(error.message, error.option), error.option)
      : error;
  }
  const entries = Object.entries(methods).map(([name, method]) => [
    name,
    (...args: unknown[]) => method(...args).catch(reworded),
  ]);
  return Object.fromEntries(entries);
}

/** The REST API of one project. Paths are relative, so that a proxy can serve the page under a prefix. */
export class Api extends EventTarget {
  /** Absent for a person who signed in at a proxy, which adds their token itself. */
  readonly #key: string | undefined;
  /** Empty before sign-in. */
  readonly project: string;

  constructor(key?: string, project = '') {
    super();
    this.#key = key;
    this.project = project;
  }

  /** Every operation of the contract. After one that changes anything, `changed` is dispatched, and the page reads again. */
  readonly call: Operations = withErrorsReworded(
    apiMethods(async (request, { changes }) => {
      const isScan = searches.test(request.path);
      const signal = request.method === 'GET' && !isScan ? AbortSignal.timeout(readTimeoutMs) : undefined;
      try {
        return await this.#send(request, JSON.stringify(request.body), signal);
      } finally {
        if (changes) this.dispatchEvent(new Event('changed'));
      }
    }),
  );

  upload(name: string, content: Blob): Promise<Upload> {
    const headers = { 'content-type': 'application/octet-stream' };
    return this.#send({ method: 'POST', path: 'api/uploads', query: { name }, headers }, content);
  }

  /** A link cannot carry the key, so the browser saves the file from an address that works once. */
  async download(path: string, query: Record<string, string>): Promise<void> {
    // The browser would tell the page nothing of a refusal.
    await this.#send(
      { method: 'GET', path: `api/${path}`, query: { ...query, checkOnly: 'true' }, headers: {} },
      undefined,
    );
    const { url } = await this.call.download(`/api/${path}?${new URLSearchParams(query)}`);
    Object.assign(document.createElement('a'), { href: `.${url}`, download: '' }).click();
  }

  async #send<T>(request: HttpRequest, body: string | Blob | undefined, signal?: AbortSignal): Promise<T> {
    const query = new URLSearchParams(request.query);
    if (this.project) query.set('project', this.project);
    const headers = {
      'content-type': 'application/json',
      ...request.headers,
      ...(this.#key && { authorization: `Bearer ${this.#key}` }),
    };
    const unanswered = () => {
      throw new RequestFailed(0, 'The server did not answer.');
    };
    const init = { method: request.method, headers, body, signal, cache: 'no-store', redirect: 'manual' } as const;
    const response = await fetch(`${request.path}?${query}`, init).catch(unanswered);
    if (response.ok) return response.status === 204 ? (undefined as T) : response.json().catch(unanswered);
    // The server never redirects, but a proxy does when its session has ended.
    if (response.status === 401 || response.type === 'opaqueredirect') this.dispatchEvent(new Event('refused'));
    // A proxy's error page is not JSON.
    const refusal: Partial<ApiError> | undefined = await response.json().catch(() => undefined);
    const { message = `The server answered ${response.status}.`, ...about } = refusal?.error ?? {};
    throw new RequestFailed(response.status, message, about);
  }
}

export const ApiContext = createContext(new Api());
export const useApi = () => useContext(ApiContext);
export const useProject = () => useApi().project;

export const campaignPath = (id: string) => `campaigns/${encodeURIComponent(id)}`;
