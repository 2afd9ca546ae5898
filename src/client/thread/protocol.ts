// What the two threads call in each other. Arguments are copied across, so these are the forms of what cannot be.
import type { ServiceEvent } from '../../contract/events.js';
import type { Settings } from '../../contract/settings.js';
import type { TokenProvider } from '../../fcm/index.js';
import type { Columns } from './columns.js';

export interface WorkerFunctions {
  /** With `tokensFromHost`, the credential is an object in the host, which stays there with its keys and sockets. */
  open(settings: Settings, tokensFromHost?: { projectId: string | undefined }): Promise<ServiceOutline>;
  call(operation: string, args: unknown[]): Promise<unknown>;
  /** The service's own, with its requests in a form that is quicker to copy. */
  sendSingles(requests: Columns): Promise<unknown>;
  /** Begins an operation that gives pages, and returns the stream of them. */
  callForPages(operation: string, args: unknown[]): Promise<number>;
}

export interface HostFunctions extends Required<TokenProvider> {
  emit(event: ServiceEvent): void;
}

/** A service's members, by kind. */
interface ServiceOutline {
  values: Record<string, unknown>;
  operations: string[];
  pagedOperations: string[];
}

/** Stands for an audience's rows or bytes, which the worker pulls from the host. */
export interface StreamReference {
  stream: number;
  batched: boolean;
}

/** Replaces the `rows` or `bytes` of each argument that is an audience, or has one as its `to`. */
export function replaceStreams(args: unknown[], replace: (rowsOrBytes: object) => unknown): unknown[] {
  const visit = (value: unknown): unknown => {
    if (typeof value !== 'object' || value === null) return value;
    if ('to' in value) return { ...value, to: visit(value.to) };
    if ('rows' in value && value.rows instanceof Object) return { ...value, rows: replace(value.rows) };
    if ('bytes' in value && value.bytes instanceof Object) return { ...value, bytes: replace(value.bytes) };
    return value;
  };
  return args.map(visit);
}
