import { hash } from 'node:crypto';
import { sortKeys } from '../../contract/values.js';

/** Names a template's source. Campaigns whose rows each have a message of their own share one name. */
export const messageDigestOf = (source: unknown): string =>
  hash('sha256', JSON.stringify(source ?? null, sortKeys), 'base64url').slice(0, 22);
