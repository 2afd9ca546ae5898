import { type Problem, problemOutcomes } from '../../contract/problems.js';
import type { Context } from '../context.js';
import { findCampaign } from './control.js';
import { withResults } from './results.js';

/** Reading stops at whichever comes first, so that asking about a campaign of millions stays quick. */
const maxSampleRows = 2000;
const maxRowsRead = 200_000;

export function problemOperations({ scope }: Context) {
  return {
    async problems(id: string): Promise<Problem[]> {
      const campaign = await findCampaign(scope, id);
      const total = problemOutcomes.reduce((sum, outcome) => sum + campaign.counts[outcome], 0);
      if (total === 0) return [];
      const problems = new Map<string, Problem>();
      let sampled = 0;
      let read = 0;
      for await (const page of withResults(scope, campaign, { outcomes: problemOutcomes })) {
        for (const [, result] of page) {
          const outcome = problemOutcomes.find((name) => name === result.outcome);
          if (!outcome) continue;
          const { reason, detail } = result;
          const key = `${outcome} ${reason}`;
          const problem = problems.get(key) ?? { outcome, reason, detail, count: 0 };
          problems.set(key, problem);
          problem.count++;
          sampled++;
        }
        read += page.length;
        if (sampled >= Math.min(total, maxSampleRows) || read >= maxRowsRead) break;
      }
      return [...problems.values()].sort((a, b) => b.count - a.count);
    },
  };
}
