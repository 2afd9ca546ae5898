// Copying a whole store, and making a restored one safe. Both need every process stopped, so no server offers them.
import { type OptionsOf, option } from './declare.js';
import { type KeyInfo, keyName, maxKeys } from './keys.js';
import * as kinds from './kinds.js';

/** What the audit log calls them. */
export const storeActions = ['copyStore', 'cancelStoreCopy', 'markStoreRestored'] as const;

export interface CopyOptions {
  /** Called as it begins on each table that has rows. */
  onTable?(table: string): void;
}

export interface StoreCopy {
  /** These two have no password. */
  from: string;
  to: string;
  projects: string[];
  /** The rows of the store's tables, of which one may hold hundreds of recipients. */
  rows: number;
  /** The recipients and single sends that have yet to go out. */
  pending: number;
}

// biome-ignore format: one option a line
export const restoreOptions = {
  /** The named keys that you know have not been revoked since the backup. */
  keepKeys: option('--keep-keys <name...>', kinds.list(keyName, maxKeys), 'keys that you know were not revoked since the backup (default: revoke all)'),
};

export interface RestoreOptions extends OptionsOf<typeof restoreOptions> {}

interface RestoredWork {
  project: string;
  destination: string;
  pending: number;
  /** How many of those have fallen due, and so may have gone out. */
  maybeSent: number;
}

export interface RestoredStore {
  store: string;
  /** An ISO time: the last that the backup knows of. */
  lostSince: string;
  /** What the store cannot know of since then, and what to do about each, as sentences. */
  lost: string[];
  /** The unfinished ones. Each is now paused, or still awaits approval. */
  campaigns: (RestoredWork & { id: string; atMostOnce: boolean; state: 'paused' | 'awaiting-approval' })[];
  singleSends: RestoredWork[];
  revokedKeys: KeyInfo[];
  endedLeases: number;
}
