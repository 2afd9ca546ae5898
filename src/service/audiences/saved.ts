// Audiences that are saved under a name, for any number of campaigns.
import { userIdColumnOf } from '../../audience/columns/user-ids.js';
import type { AudienceInfo, AudienceSource } from '../../contract/audiences.js';
import type { SaveOptions } from '../../contract/campaign-options.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { readName } from '../../contract/readers.js';
import { optional } from '../../contract/values.js';
import {
  type AudienceSummary,
  dropUnnamedAudience,
  listAudiences,
  removeSavedAudience,
  type SavedAudience,
  saveAudience,
} from '../../store/audiences/audiences.js';
import { formatCount } from '../../text/numbers.js';
import { totalOf } from '../campaigns/schedule.js';
import type { Context } from '../context.js';
import { filledColumns } from './columns.js';
import { type LoadedAudience, loadAudienceToSave } from './loading/load.js';

const sendableIn = ({ cohorts, erased = 0 }: AudienceSummary) => totalOf(cohorts) - erased;

function infoOf({ name, savedAtMs, summary }: SavedAudience): AudienceInfo {
  const { total, skipped, erased } = summary;
  return {
    name,
    savedAtMs,
    total,
    sendable: sendableIn(summary),
    skipped: erased ? { ...skipped, erased } : skipped,
    columns: filledColumns(summary),
    userIds: summary.userIds,
  };
}

/** An export that is empty or much smaller than the last one has more likely failed than shrunk. */
function refusalToSave({ cohorts, files }: AudienceSummary, replaced: SavedAudience | undefined): Error | undefined {
  const recipients = totalOf(cohorts);
  if (recipients === 0)
    return invalid(`There is no recipient in ${files.join(', ')}, so nothing was saved or replaced`);
  const before = replaced ? sendableIn(replaced.summary) : 0;
  if (recipients * 2 >= before) return undefined;
  return new PushpaceError(
    'conflict',
    `The audience "${replaced?.name}" would shrink from ${formatCount(before)} recipients to ${formatCount(recipients)}, so it was not replaced. If the export is complete, add \`force: true\``,
    { option: 'force' },
  );
}

/** Reads it with the `idColumn` of the audience that it replaces, unless it has its own. */
async function loadInPlaceOf(
  earlier: SavedAudience | undefined,
  context: Context,
  from: AudienceSource,
  options: SaveOptions,
  reading: string | undefined,
): Promise<LoadedAudience> {
  const before = earlier?.summary.userIds;
  const kept = options.idColumn === undefined && before && 'named' in before ? before : undefined;
  const loaded = await loadAudienceToSave(
    context,
    from,
    { ...options, idColumn: options.idColumn ?? userIdColumnOf(kept) },
    reading,
  );
  // To have said of one export that it has no user ids is no reason to pass over those of the next.
  if (kept?.kind === 'none' && loaded.summary.userIds.kind === 'absent') loaded.summary.userIds = kept;
  return loaded;
}

export function savedAudienceOperations(context: Context) {
  const { scope } = context;
  return {
    /** Keeps every column, for whatever message comes later. It replaces an audience of the same name. */
    async addAudience(
      given: string,
      from: AudienceSource,
      options: SaveOptions = {},
      reading?: string,
    ): Promise<AudienceInfo> {
      const name = optional('name', given ?? '', readName) ?? '';
      const [earlier] = await listAudiences(scope, name);
      const { audience, summary } = await loadInPlaceOf(earlier, context, from, options, reading);
      const [replaced] = await listAudiences(scope, name);
      const refusal = refusalToSave(summary, options.force ? undefined : replaced);
      if (refusal) {
        await dropUnnamedAudience(scope, audience);
        throw refusal;
      }
      const details = { total: summary.total, replaced: replaced !== undefined };
      const saved = await saveAudience(scope, audience, name, summary, (trx) =>
        context.audit(trx, { action: 'addAudience', subject: name, details }),
      );
      if (replaced) await dropUnnamedAudience(scope, replaced.id);
      return infoOf(saved);
    },
    audiences: async (): Promise<AudienceInfo[]> => (await listAudiences(scope)).map(infoOf),
    /** Campaigns that use it keep their rows. */
    async removeAudience(name: string): Promise<void> {
      await removeSavedAudience(scope, name, (trx) => context.audit(trx, { action: 'removeAudience', subject: name }));
    },
  };
}
