import type { CampaignStatus } from '../../src/contract/campaigns.js';
import type { Problem } from '../../src/contract/problems.js';
import { formatCount, plain } from '../../src/report/format.js';
import { never, usePoll } from '../hooks.js';
import { Card, Loaded, Table } from '../ui/parts.js';
import { sum, titled } from '../ui/words.js';
import { outcomeLooks } from './progress.js';
import { isUnfinished, problemCount } from './state.js';

/** The server reads rows to answer, so it is asked seldom, and only once about a campaign that has ended. */
function useProblems(campaign: CampaignStatus) {
  const isChanging = isUnfinished(campaign);
  return usePoll((call) => call.problems(campaign.id), isChanging ? 15_000 : never, [campaign.id, isChanging]);
}

function Why({ problem: { outcome, reason, detail } }: { problem: Problem }) {
  return (
    <>
      {reason && <code>{plain(reason)}</code>} {plain(detail ?? outcomeLooks[outcome][1])}
    </>
  );
}

export function CommonestProblem({ campaign }: { campaign: CampaignStatus }) {
  const [problem] = useProblems(campaign).data ?? [];
  return problem ? (
    <p class="hint clamp">
      <Why problem={problem} />
    </p>
  ) : null;
}

export function Problems({ campaign }: { campaign: CampaignStatus }) {
  const total = problemCount(campaign);
  return (
    <Card title="Why some were not reached">
      <Loaded from={useProblems(campaign)}>
        {(problems) => {
          const sampled = sum(problems.map(({ count }) => count));
          return (
            <>
              {sampled > 0 && (
                <Table
                  narrow
                  columns={['Outcome', 'Reason', 'Rows']}
                  figuresFrom={2}
                  rows={problems.map((problem) => ({
                    key: `${problem.outcome} ${problem.reason}`,
                    cells: [
                      <span key="outcome" class="unbroken">
                        {titled(problem.outcome)}
                      </span>,
                      <Why key="why" problem={problem} />,
                      problem.count,
                    ],
                  }))}
                />
              )}
              {sampled < total && (
                <p class="hint">
                  This covers {formatCount(sampled)} of the {formatCount(total)}. The results have the reason for each.
                </p>
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}
