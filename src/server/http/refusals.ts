import { errorToJson, messageOf, PushpaceError } from '../../contract/errors.js';
import type { ApiError } from '../../contract/rest/requests.js';

export type RefusalCode = ApiError['error']['code'];

/** A refusal that only a server has. */
export class HttpRefusal extends Error {
  constructor(
    readonly code: Exclude<RefusalCode, PushpaceError['code']>,
    message: string,
    readonly option?: string,
  ) {
    super(message);
  }
}

const statuses: Record<RefusalCode, number> = {
  'invalid-input': 400,
  unauthorized: 401,
  forbidden: 403,
  'not-found': 404,
  conflict: 409,
  'too-large': 413,
  'backlog-full': 429,
  internal: 500,
  halted: 503,
  'store-failed': 503,
  closed: 503,
  unavailable: 503,
};

const headersOf: Partial<Record<RefusalCode, Record<string, string>>> = {
  unauthorized: { 'www-authenticate': 'Bearer' },
  'backlog-full': { 'retry-after': '10' },
  // A halted project is probed this often.
  halted: { 'retry-after': '30' },
  'store-failed': { 'retry-after': '5' },
  closed: { 'retry-after': '1' },
  unavailable: { 'retry-after': '5' },
};

export function refusalOf(error: unknown) {
  const known = error instanceof PushpaceError || error instanceof HttpRefusal;
  const code: RefusalCode = known ? error.code : 'internal';
  const message = known ? messageOf(error) : 'The server failed. Its log has the cause';
  const json = error instanceof PushpaceError ? errorToJson(error) : undefined;
  // Clients and balancers repeat a request after a 503, which is only safe if nothing was done.
  const reply =
    json?.maybeDone && statuses[code] === 503
      ? { status: 504, headers: {} }
      : { status: statuses[code], headers: headersOf[code] ?? {} };
  return { ...json, option: known ? error.option : undefined, code, message, ...reply };
}

export const tooLarge = (what: string, bytes: number) =>
  new HttpRefusal('too-large', `${what} is over the limit of ${bytes.toLocaleString('en-US')} bytes`);
