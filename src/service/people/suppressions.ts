import { readOptions } from '../../contract/declare.js';
import { invalid } from '../../contract/errors.js';
import { maxListItems } from '../../contract/kinds.js';
import {
  type Suppression,
  type SuppressionFilter,
  type SuppressionPage,
  type SuppressOptions,
  suppressionFilter,
  suppressOptions,
  whoList,
} from '../../contract/suppressions.js';
import { optional } from '../../contract/values.js';
import {
  addSuppressions,
  listSuppressions,
  readSuppressionState,
  removeSuppressions,
} from '../../store/people/suppressions.js';
import type { Context } from '../context.js';

const defaultLimit = 100;
const suppressionsPerPage = 5000;

export function suppressionOperations(context: Context) {
  const { scope, project } = context;

  /** A full store still takes suppressions, since an opt-out that is refused is one that is ignored. */
  async function change(action: 'suppress' | 'unsuppress', given: string[], options: SuppressOptions): Promise<number> {
    const { category } = readOptions('an option of a suppression', suppressOptions, options);
    const who = optional('who', given, whoList.read);
    if (!who) throw invalid('who: must be a list of targets or user ids', { option: 'who' });
    if (who.length > maxListItems) throw invalid('who: give at most 100,000 at a time', { option: 'who' });
    const changed = await (action === 'suppress' ? addSuppressions : removeSuppressions)(scope, {
      who,
      category,
      alongside: (trx) => context.audit(trx, { action, subject: project, details: { given: who.length, category } }),
    });
    if (changed > 0) context.engine?.wake();
    return changed;
  }

  return {
    suppress: (who: string[], options: SuppressOptions = {}) => change('suppress', who, options),
    unsuppress: (who: string[], options: SuppressOptions = {}) => change('unsuppress', who, options),

    async suppressions(filter: SuppressionFilter = {}): Promise<SuppressionPage> {
      const { limit = defaultLimit, ...only } = readOptions('a filter of suppressions', suppressionFilter, filter);
      const { total } = await readSuppressionState(scope);
      return { suppressions: await listSuppressions(scope, { ...only, limit }), total };
    },

    async *allSuppressions(only: SuppressOptions = {}): AsyncGenerator<Suppression[]> {
      const { category } = readOptions('a filter of suppressions', suppressOptions, only);
      for (let before: number | undefined; ; ) {
        const page = await listSuppressions(scope, { category, before, limit: suppressionsPerPage });
        if (page.length === 0) return;
        yield page;
        before = page.at(-1)?.id;
      }
    },
  };
}
