// Requests to a server, with its refusals as the errors that a local service would throw.

import { endMark } from '../../contract/end-mark.js';
import { type ErrorCode, errorFromJson, invalid, messageOf, PushpaceError } from '../../contract/errors.js';
import type { ApiError, HttpRequest } from '../../contract/rest/requests.js';

/** Every field of a record that may be null. */
type NullsOf<Item> = { [Field in keyof Item as null extends Item[Field] ? Field : never]: null };

export interface RemoteOptions {
  url: string;
  apiKey: string;
  /** Default: the server's first. */
  project?: string;
}

/** `bytes` is the body of an upload. After `limitMs`, the request is given up. */
type Request = Partial<HttpRequest> & { path: string; bytes?: AsyncIterable<Uint8Array>; limitMs?: number };

/** No answer came from the server, which may or may not have done what it was asked. */
export class Unreachable extends PushpaceError {}

const localCodes: Partial<Record<ApiError['error']['code'], ErrorCode>> = {
  unauthorized: 'invalid-input',
  forbidden: 'invalid-input',
  'too-large': 'invalid-input',
  internal: 'store-failed',
};

export class Connection {
  readonly #base: URL;
  readonly #options: RemoteOptions;
  #closed = false;

  constructor(options: RemoteOptions) {
    this.#options = options;
    const base = URL.parse(options.url.replace(/\/*$/, '/'));
    if (!base || !/^https?:$/.test(base.protocol) || base.username || base.password) {
      const message = "The server's address must look like http://localhost:8080, with no password in it";
      throw invalid(message, { option: 'server' });
    }
    if (!/^[!-~]+$/.test(options.apiKey))
      throw invalid("Give the server's key in `apiKey`, with no spaces", { option: 'apiKey' });
    this.#base = base;
  }

  get closed(): boolean {
    return this.#closed;
  }

  close(): void {
    this.#closed = true;
  }

  async json(request: Request): Promise<unknown> {
    const response = await this.#send(request);
    const text = await response.text().catch((error: unknown) => Promise.reject(this.#lost(error)));
    try {
      return response.status === 204 ? undefined : JSON.parse(text);
    } catch {
      throw invalid(`${this.#base.origin} did not answer as a pushpace server does`);
    }
  }

  /** The records of an NDJSON reply, in pages. A field that is null there is absent here, unless it is one of `nulls`. */
  async *records<Item>(request: Request, nulls: NullsOf<Item>): AsyncGenerator<Item[]> {
    const { body } = await this.#send({ ...request, query: { ...request.query, endMark: 'true' } });
    const parse = (line: string) =>
      Object.fromEntries(
        Object.entries(JSON.parse(line)).filter(([field, value]) => value !== null || field in nulls),
      ) as Item;
    let rest = '';
    let isWhole = false;
    try {
      for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
        const lines = (rest + text).split('\n');
        rest = lines.pop() ?? '';
        const records = lines.filter((line) => line !== endMark);
        isWhole ||= records.length < lines.length;
        if (records.length > 0) yield records.map(parse);
      }
    } catch (error) {
      throw this.#lost(error);
    }
    if (!isWhole)
      throw new Unreachable('store-failed', `The export from ${this.#base.origin} was cut short. Try again`);
  }

  async #send({ method, path, query, headers, body, bytes, limitMs }: Request): Promise<Response> {
    if (this.#closed) throw new PushpaceError('closed', 'The connection to the server is closed');
    const { project, apiKey } = this.#options;
    const url = new URL(path, this.#base);
    url.search = String(new URLSearchParams(query));
    if (project !== undefined) url.searchParams.set('project', project);
    const response = await fetch(url, {
      method,
      headers: {
        ...headers,
        authorization: `Bearer ${apiKey}`,
        'content-type': bytes ? 'application/octet-stream' : 'application/json',
      },
      body: bytes ?? JSON.stringify(body),
      duplex: 'half',
      signal: limitMs === undefined ? undefined : AbortSignal.timeout(limitMs),
      // To be able to follow a redirect, fetch would keep a whole upload in memory.
      redirect: 'error',
    }).catch((error: unknown) => Promise.reject(this.#lost(error)));
    if (response.ok) return response;
    const { error } = ((await response.json().catch(() => undefined)) ?? {}) as Partial<ApiError>;
    if (typeof error?.code !== 'string') throw this.#lost(`it answered ${response.status}, and not as pushpace does`);
    const option = error.code === 'unauthorized' ? 'apiKey' : error.option;
    throw errorFromJson({ ...error, option, code: localCodes[error.code] ?? (error.code as ErrorCode) });
  }

  #lost(error: unknown): PushpaceError {
    const cause = (error as Error).cause ?? error;
    // A file that could not be read while it was being uploaded.
    if (cause instanceof PushpaceError) return cause;
    return new Unreachable('store-failed', `The server ${this.#base.origin} cannot be reached: ${messageOf(cause)}`);
  }
}
