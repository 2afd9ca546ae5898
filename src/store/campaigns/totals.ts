import { type Outcome, outcomes } from '../../contract/states.js';
import type { Scope } from '../scope.js';

/** The outcomes of all the scope's campaigns together. They only rise, since a campaign's counts outlast its rows. */
export function sumCampaignOutcomes(scope: Scope): Promise<Record<Outcome, number>> {
  return scope.db.sql
    .selectFrom('progress')
    .select(({ fn, lit }) => outcomes.map((outcome) => fn.coalesce(fn.sum<number>(outcome), lit(0)).as(outcome)))
    .where('scope', '=', scope.id)
    .where('campaign', '<>', scope.singles)
    .executeTakeFirstOrThrow();
}
