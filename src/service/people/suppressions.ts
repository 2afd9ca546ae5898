import { readOptions } from '../../contract/declare.js';
import {
  type Suppression,
  type SuppressionFilter,
  type SuppressionPage,
  type SuppressionPlan,
  type SuppressOptions,
  suppressionFilter,
  suppressOptions,
} from '../../contract/suppressions.js';
import { isPlainlyTarget } from '../../message/user-id.js';
import {
  addSuppressions,
  listSuppressions,
  readSuppressionState,
  removeSuppressions,
  type SuppressionChange,
} from '../../store/people/suppressions.js';
import type { Context } from '../context.js';
import { categoriesInUse, checkCategory, similarCategoryWarnings } from './categories.js';
import { checkNames, readNames } from './opt-out-names.js';
import { campaignsOutOfReach, outOfReachWords } from './unsure-ids.js';

type Change = Omit<SuppressionChange, 'alongside'>;

const defaultLimit = 100;
const suppressionsPerPage = 5000;

function readChange(given: string[], options: SuppressOptions): Change {
  const { category } = readOptions('an option of a suppression', suppressOptions, options);
  return { who: readNames(given), category };
}

export function suppressionOperations(context: Context) {
  const { scope, project } = context;

  /** Removing has no such checks, so that a slip which is in the store can be taken out. */
  async function readAddition(given: string[], options: SuppressOptions): Promise<Change> {
    const addition = readChange(given, options);
    if (addition.category !== undefined) await checkCategory(scope, addition.category);
    await checkNames(scope, addition.who);
    return addition;
  }

  /** A full store still takes suppressions, since an opt-out that is refused is one that is ignored. */
  async function change(action: 'suppress' | 'unsuppress', { who, category }: Change): Promise<number> {
    const changed = await (action === 'suppress' ? addSuppressions : removeSuppressions)(scope, {
      who,
      category,
      alongside: (trx) => context.audit(trx, { action, subject: project, details: { given: who.length, category } }),
    });
    if (changed > 0) context.engine?.wake();
    return changed;
  }

  return {
    suppress: async (who: string[], options: SuppressOptions = {}) =>
      change('suppress', await readAddition(who, options)),
    unsuppress: async (who: string[], options: SuppressOptions = {}) => change('unsuppress', readChange(who, options)),

    async planSuppression(given: string[], options: SuppressOptions = {}): Promise<SuppressionPlan> {
      const { who, category } = await readAddition(given, options);
      const unreachable = who.every(isPlainlyTarget) ? [] : await campaignsOutOfReach(scope, category);
      return {
        unreachable: unreachable.map(({ name }) => name),
        warnings: [...unreachable.map(outOfReachWords), ...(await similarCategoryWarnings(scope, category))],
      };
    },
    categories: () => categoriesInUse(scope),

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
