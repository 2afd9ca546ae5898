// Where recipients come from, and saved audiences.
import { type SaveOptions, saveOptions } from './campaign-options.js';
import { type Field, operation } from './declare.js';
import * as kinds from './kinds.js';
import { type Outcome, outcomes } from './states.js';
import type { UserIds } from './user-ids.js';

/** The rows of a PostgreSQL query. The caller's own process runs it, never a server, and the URL is kept nowhere. */
export interface QuerySource {
  /** A URL such as `postgres://user@host/name`. */
  database: string;
  query: string;
}

export type AudienceSource =
  /** Paths, globs, or `-` for standard input. `names` are what to call the paths in results and errors. */
  | { files: string[]; names?: string[] }
  | { name: string; bytes: AsyncIterable<Uint8Array> }
  /** Strings or objects, say from a database cursor. */
  | { rows: Iterable<unknown> | AsyncIterable<unknown> }
  | QuerySource;

/** A source in the REST API, where nothing can name a file or a host. `uploads` holds the ids of uploads. */
export type ApiSource = { uploads: string[] } | { rows: unknown[] };

export type AudienceInput<Source = AudienceSource> =
  | Source
  | { saved: string }
  /**
   * An earlier campaign's rows. In any outcome but `accepted`, those that may have been sent are taken only if the resend
   * replaces the first on screen, or with `includeMaybeSent`.
   */
  | { campaign: string; outcomes: Outcome[]; includeMaybeSent?: boolean };

export interface AudienceInfo {
  name: string;
  savedAtMs: number;
  total: number;
  sendable: number;
  skipped: Record<string, number>;
  columns: string[];
  userIds: UserIds;
}

export const maxUploads = 1000;
export const uploadsField: Field = {
  schema: kinds.list(kinds.text, maxUploads).schema,
  help: 'ids from POST /api/uploads',
};

const sourceSchemas = [
  kinds.objectSchema({ uploads: { ...uploadsField.schema, minItems: 1 } }, ['uploads']),
  kinds.objectSchema({ rows: { type: 'array' } }, ['rows']),
];
const earlierRows = {
  campaign: kinds.text.schema,
  outcomes: kinds.list(kinds.choice(outcomes)).schema,
  includeMaybeSent: kinds.flag.schema,
};

export const audienceField: Field = {
  schema: {
    anyOf: [
      ...sourceSchemas,
      kinds.objectSchema({ saved: kinds.text.schema }, ['saved']),
      kinds.objectSchema(earlierRows, ['campaign', 'outcomes']),
    ],
  },
  help: '{ uploads: [ids] }, { rows }, { saved } or { campaign, outcomes }',
};

export const audienceOperations = {
  audiences: operation<() => Promise<AudienceInfo[]>>({
    route: 'GET /api/audiences',
    summary: 'Saved audiences',
    scope: ['read', 'campaigns'],
    changes: false,
  }),
  /** Keeps every column, for whatever message comes later. It replaces an audience of the same name, whose `idColumn` it keeps. */
  addAudience: operation<(name: string, from: AudienceSource, options?: SaveOptions) => Promise<AudienceInfo>>({
    route: 'PUT /api/audiences/:name',
    summary: 'Save or replace an audience',
    scope: 'admin',
    changes: true,
    args: { name: kinds.name, from: { schema: { anyOf: sourceSchemas }, help: '{ uploads: [ids] } or { rows }' } },
    options: saveOptions,
    large: true,
  }),
  /** Campaigns that use it keep their rows. */
  removeAudience: operation<(name: string) => Promise<void>>({
    route: 'DELETE /api/audiences/:name',
    summary: 'Remove a saved audience',
    scope: 'admin',
    changes: true,
    args: { name: kinds.name },
    statuses: [204],
  }),
};
