import type { Target } from '../contract/states.js';

/** Values from a recipient's row, by column name. */
export type Fields = Record<string, unknown>;

/** One row of an audience. */
export interface Recipient extends Target {
  /** Index into the audience's list of file names. */
  file: number;
  /** Where a person would look for it: the line of a text file, the row of a sheet, or the place in an array, from 1. */
  row: number;
  /** The caller's own id for the row, which results repeat. It may be a device's, so nothing is matched by it. */
  id?: string;
  /** Whose device it is. Opt-outs, exclusions and lookups match people by this. */
  userId?: string;
  fields?: Fields;
  /** A whole message of its own, as JSON in FCM's form and without the target. */
  message?: string;
  /** Its own message asks FCM to check it and deliver nothing. */
  dryRun?: boolean;
  /** Why it is never sent, as a short kebab-case word such as `duplicate` or `apns-token`. */
  skip?: string;
}

const installationIdChars = 22;

/** The installation ID that a token begins with. FCM does not promise that, so nothing is ever sent to it. */
export const installationOf = (token: string): string | undefined =>
  token[installationIdChars] === ':' ? token.slice(0, installationIdChars) : undefined;
