// Requests to a server, with its refusals as the errors that a local service would throw.
import { type ErrorCode, invalid, messageOf, PushpaceError } from '../../contract/errors.js';
import type { ApiError } from './api-types.js';

export interface RemoteOptions {
  url: string;
  apiKey: string;
  /** Default: the server's first. */
  project?: string;
}

type Query = Record<string, string | number | boolean | readonly string[] | undefined>;
interface Call {
  query?: Query;
  json?: unknown;
  bytes?: AsyncIterable<Uint8Array>;
}

const localCodes: Partial<Record<ApiError['error']['code'], ErrorCode>> = {
  unauthorized: 'invalid-input',
  forbidden: 'invalid-input',
  'too-large': 'invalid-input',
  internal: 'store-failed',
};

export class Api {
  readonly #base: URL;
  #closed = false;
  readonly #options: RemoteOptions;

  constructor(options: RemoteOptions) {
    this.#options = options;
    const base = URL.parse(options.url.replace(/\/*$/, '/'));
    if (!base || !/^https?:$/.test(base.protocol) || base.username || base.password)
      throw invalid("The server's address must look like http://localhost:8080, with no password in it");
    if (!/^[!-~]+$/.test(options.apiKey)) throw invalid("Give the server's key in PUSHPACE_API_KEY, with no spaces");
    this.#base = base;
  }

  close(): void {
    this.#closed = true;
  }

  async json<Reply>(method: string, path: string, call: Call = {}): Promise<Reply> {
    const response = await this.#send(method, path, call);
    const text = await response.text().catch((error: unknown) => Promise.reject(this.#lost(error)));
    try {
      return (response.status === 204 ? undefined : JSON.parse(text)) as Reply;
    } catch {
      throw invalid(`${this.#base.origin} did not answer as a pushpace server does`);
    }
  }

  /** The records of an NDJSON reply, in pages. A field that is null there is absent here. */
  async *records<Item>(path: string, query: Query): AsyncGenerator<Item[]> {
    const { body } = await this.#send('GET', path, { query });
    const parse = (line: string) =>
      Object.fromEntries(Object.entries(JSON.parse(line)).filter(([, value]) => value !== null)) as Item;
    let rest = '';
    try {
      for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
        const lines = (rest + text).split('\n');
        rest = lines.pop() ?? '';
        if (lines.length > 0) yield lines.map(parse);
      }
    } catch (error) {
      throw this.#lost(error);
    }
  }

  async #send(method: string, path: string, { query, json, bytes }: Call): Promise<Response> {
    const url = new URL(`api/${path}`, this.#base);
    for (const [name, value] of Object.entries({ project: this.#options.project, ...query }))
      if (value !== undefined) url.searchParams.set(name, String(value));
    if (this.#closed) throw new PushpaceError('closed', 'The connection to the server is closed');
    const response = await fetch(url, {
      method,
      headers: {
        authorization: `Bearer ${this.#options.apiKey}`,
        'content-type': bytes ? 'application/octet-stream' : 'application/json',
      },
      body: bytes ?? (json === undefined ? undefined : JSON.stringify(json)),
      duplex: 'half',
      // To be able to follow a redirect, fetch would keep a whole upload in memory.
      redirect: 'error',
    }).catch((error: unknown) => Promise.reject(this.#lost(error)));
    if (response.ok) return response;
    const { error } = ((await response.json().catch(() => undefined)) ?? {}) as Partial<ApiError>;
    if (typeof error?.code !== 'string') throw this.#lost(`it answered ${response.status}, and not as pushpace does`);
    throw new PushpaceError(localCodes[error.code] ?? (error.code as ErrorCode), error.message);
  }

  #lost(error: unknown): PushpaceError {
    const cause = (error as Error).cause ?? error;
    // A file that could not be read while it was being uploaded.
    if (cause instanceof PushpaceError) return cause;
    return new PushpaceError('store-failed', `The server ${this.#base.origin} cannot be reached: ${messageOf(cause)}`);
  }
}
