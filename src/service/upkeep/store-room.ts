// The limit on the store's size.
import { PushpaceError } from '../../contract/errors.js';
import { countKeptSingles } from '../../store/campaigns/progress.js';
import type { Context } from '../context.js';

/** However full campaigns have made the store, single sends may take this part of the limit besides. */
const singlesShare = 0.1;
/** A round figure for a single send, with its message while it waits and its result and keys afterwards. */
const bytesPerSingle = 1000;

const limitBytes = ({ settings }: Context) => settings.maxStoreGigabytes * 1e9;
const isOverLimit = async (context: Context) => (await context.scope.db.dialect.sizeBytes()) > limitBytes(context);

function fullError({ settings }: Context, more: string): PushpaceError {
  const message = `The store is over its limit of ${settings.maxStoreGigabytes} GB${more}`;
  return new PushpaceError('backlog-full', message, { option: 'maxStoreGigabytes' });
}

/** Throws if there is no room for more of a campaign or a saved audience. */
export async function checkRoomForAudience(context: Context): Promise<void> {
  if (!(await isOverLimit(context))) return;
  const waysOn = 'Raise `maxStoreGigabytes`, delete campaigns or saved audiences, or shorten `keepResults`';
  throw fullError(context, `. ${waysOn}`);
}

export async function checkRoomForSingles(context: Context): Promise<void> {
  if (!(await isOverLimit(context))) return;
  if ((await countKeptSingles(context.scope)) * bytesPerSingle < limitBytes(context) * singlesShare) return;
  throw fullError(context, ', and single sends have used up their own room. Raise `maxStoreGigabytes`');
}
