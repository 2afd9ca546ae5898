// Saved audiences and dead tokens.
import type { AudienceInfo, AudienceSource } from '../../contract/audiences.js';
import type { SaveOptions } from '../../contract/campaign-options.js';
import type { DeadToken } from '../../contract/dead-tokens.js';
import { invalid } from '../../contract/errors.js';
import { readName } from '../../contract/readers.js';
import { optional } from '../../contract/values.js';
import { dropAudience, findAudience, listAudiences, type SavedAudience, saveAudience } from '../../store/audiences.js';
import { breathe } from '../../store/database.js';
import { countDead, forgetDead, listDead } from '../../store/dead.js';
import type { Context } from '../context.js';
import { loadAudienceToSave } from './load.js';

function infoOf({ name, savedAtMs, summary: { total, skipped, cohorts, filled = {} } }: SavedAudience): AudienceInfo {
  return {
    name,
    savedAtMs,
    total,
    sendable: cohorts.reduce((sum, { count }) => sum + count, 0),
    skipped,
    columns: Object.keys(filled).filter((column) => !column.startsWith('$')),
  };
}

const deadPageSize = 5000;

export function listOperations(context: Context) {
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
      const { audience, summary } = await loadAudienceToSave(context, from, options, reading);
      if (summary.cohorts.length === 0) {
        await dropAudience(scope, audience);
        throw invalid(`There is no recipient in ${summary.files.join(', ')}, so nothing was saved or replaced`);
      }
      const [replaced] = await listAudiences(scope, name);
      const details = { total: summary.total, replaced: replaced !== undefined };
      await saveAudience(scope, audience, name, summary, (trx) =>
        context.audit(trx, { action: 'addAudience', subject: name, details }),
      );
      if (replaced) await dropAudience(scope, replaced.id);
      return infoOf(await findAudience(scope, name));
    },
    audiences: async (): Promise<AudienceInfo[]> => (await listAudiences(scope)).map(infoOf),
    /** Campaigns that use it keep their rows. */
    async removeAudience(name: string): Promise<void> {
      const { id } = await findAudience(scope, name);
      await dropAudience(scope, id, (trx) => context.audit(trx, { action: 'removeAudience', subject: name }));
    },

    async *deadTokens({ sinceMs }: { sinceMs?: number } = {}): AsyncGenerator<DeadToken[]> {
      for (let after: string | undefined; ; await breathe()) {
        const page = await listDead(scope, { after, sinceMs, limit: deadPageSize });
        if (page.length === 0) return;
        yield page;
        after = page.at(-1)?.target;
      }
    },
    countDeadTokens: (): Promise<number> => countDead(scope),
    /** Forgets these tokens, or all. Returns how many. */
    clearDeadTokens(targets?: string[]): Promise<number> {
      const details = targets ? { listed: targets.length } : { all: true };
      return forgetDead(scope, { targets }, (trx) =>
        context.audit(trx, { action: 'clearDeadTokens', subject: context.project, details }),
      );
    },
  };
}
