// Lists, counts and forgets the tokens that FCM has called dead.
import type { DeadToken } from '../../contract/dead-tokens.js';
import { breathe } from '../../store/database.js';
import { countDead, forgetDead, knownDead, listDead } from '../../store/people/dead.js';
import { unguardFormulas } from '../../text/safe-text.js';
import type { Context } from '../context.js';

const deadPageSize = 5000;

/** A line of the export ends in its time. Its cells are parted by commas, or by tabs once it has been in a spreadsheet. */
const tableLine = /([,\t])\d{4}-\d\d-\d\dT[\d:.]+Z$/;
const jsonLine = /^\{"target":("(?:[^"\\\p{Cc}]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*")/u;

/**
 * The tokens that are meant by some lines, each of which is a token or a line of the export of dead tokens. A malformed
 * token can look like anything, so each line also stands for itself.
 */
async function tokensMeantBy(lines: readonly string[]): Promise<string[]> {
  const { default: papa } = await import('papaparse');
  const tokens = new Set(lines);
  for (const line of lines) {
    const [, quoted] = jsonLine.exec(line) ?? [];
    if (quoted) tokens.add(JSON.parse(quoted));
    const [, delimiter] = tableLine.exec(line) ?? [];
    const firstCell = delimiter && papa.parse<string[]>(line, { delimiter }).data[0]?.[0];
    if (firstCell) tokens.add(unguardFormulas(firstCell));
  }
  return [...tokens];
}

export function deadTokenOperations(context: Context) {
  const { scope } = context;
  return {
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
    async clearDeadTokens(lines?: string[]): Promise<number> {
      const targets = lines && (await tokensMeantBy(lines));
      // The entry is written with the first of several steps, so they are counted beforehand.
      const cleared = targets ? (await knownDead(scope.db.sql, scope, targets)).size : await countDead(scope);
      const details = lines ? { cleared, listed: lines.length } : { cleared, all: true };
      return forgetDead(scope, { targets }, (trx) =>
        context.audit(trx, { action: 'clearDeadTokens', subject: context.project, details }),
      );
    },
  };
}
