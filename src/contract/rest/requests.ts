// How a call of an operation is written as an HTTP request. The server, the HTTP client and the dashboard share it.

import type { Field, Operation } from '../declare.js';
import type { ErrorCode, ErrorJson } from '../errors.js';
import { checkKeys, optional } from '../values.js';

export type Place = 'path' | 'query' | 'header' | 'body';

/** One input of an operation, and where it travels. */
export interface Input {
  name: string;
  field: Field;
  place: Place;
  /** Its name in that place. */
  key: string;
  required: boolean;
}

export interface HttpRequest {
  method: string;
  /** With no leading slash, so that a server can be under a prefix. */
  path: string;
  query: Record<string, string>;
  headers: Record<string, string>;
  body?: Record<string, unknown>;
}

export const idempotencyKey = { schema: { type: 'string', minLength: 1, maxLength: 1000 }, header: 'idempotency-key' };

export function routeOf({ route }: Operation): { method: string; path: string } {
  const [method, path] = route.split(' ') as [string, string];
  return { method, path };
}

function placeOf(operation: Operation, name: string, field: Field): Place {
  const { method, path } = routeOf(operation);
  if (path.split('/').includes(`:${name}`)) return 'path';
  if (field.header) return 'header';
  return operation.inQuery || method === 'GET' || method === 'DELETE' ? 'query' : 'body';
}

export function inputsOf(operation: Operation): Input[] {
  const { args = {}, options } = operation;
  return Object.entries({ ...args, ...options }).map(([name, field]) => ({
    name,
    field,
    place: placeOf(operation, name, field),
    key: field.header ?? field.queryName ?? name,
    required: field.required ?? name in args,
  }));
}

/** The arguments of a call, from the values of its inputs by name. */
export function argumentsOf({ args = {}, options }: Operation, values: Record<string, unknown>): unknown[] {
  const leading = Object.keys(args).map((name) => values[name]);
  const rest = Object.entries(values).filter(([name]) => !(name in args));
  return options ? [...leading, Object.fromEntries(rest)] : leading;
}

function valuesOf({ args = {}, options = {} }: Operation, given: unknown[]): Record<string, unknown> {
  const names = Object.keys(args);
  const rest = (given[names.length] ?? {}) as object;
  checkKeys('an option', rest, Object.keys(options));
  return { ...Object.fromEntries(names.map((name, index) => [name, given[index]])), ...rest };
}

export function requestOf(operation: Operation, given: unknown[]): HttpRequest {
  const { method, path } = routeOf(operation);
  const request: HttpRequest = { method, path: path.slice(1), query: {}, headers: {} };
  const values = valuesOf(operation, given);
  for (const { name, field, place, key } of inputsOf(operation)) {
    if (place === 'body') request.body ??= {};
    const json = (field.toJson && optional(name, values[name], field.toJson)) ?? values[name];
    // The other interfaces take null for an option that is not given.
    if (json === undefined || (json === null && ![field.schema.type].flat().includes('null'))) continue;
    if (place === 'path') request.path = request.path.replace(`:${name}`, encodeURIComponent(String(json)));
    else if (place === 'query') request.query[key] = String(json);
    else if (place === 'header') request.headers[key] = String(json);
    else request.body = { ...request.body, [key]: json };
  }
  return request;
}

/** What a call resolves with, from the reply's JSON. JSON has no `undefined`, so null stands for it. */
export function resultOf({ replyField }: Operation, json: unknown): unknown {
  return replyField ? (json as Record<string, unknown>)[replyField] : (json ?? undefined);
}

/** The body of every refusal over HTTP. */
export interface ApiError {
  error: ErrorJson<ErrorCode | 'unauthorized' | 'forbidden' | 'too-large' | 'unavailable' | 'internal'>;
}
