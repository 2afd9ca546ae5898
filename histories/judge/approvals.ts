// A large campaign sends only what a second person has read and approved.
import type { Request } from './evidence.js';
import type { Check, Facts, Row } from './facts.js';

function isUnapproved({ campaign }: Row, request: Request, { evidence, doubts }: Facts): boolean {
  const { approveAbove = Number.POSITIVE_INFINITY } = evidence.terms;
  if (!campaign || campaign.launch.order.dryRun) return false;
  const recipients = (campaign.corrects ?? campaign).results.filter(({ outcome }) => outcome !== 'skipped');
  return (
    recipients.length > approveAbove &&
    !evidence.approvals.some(
      ({ campaign: id, version, call }) =>
        id === campaign.status.id &&
        version === request.version &&
        call.fromMs <= request.atMs &&
        doubts.mayHaveTakenEffect(call),
    )
  );
}

export const onlyWhatIsApprovedIsSent: Check = {
  promise: 'Nothing is sent of a large campaign but a message that was approved for it',
  *breaches(facts) {
    for (const { name, rows, requests, allRequests } of facts.deliveries)
      for (const request of requests)
        if (rows.length > 0 && rows.every((row) => isUnapproved(row, request, facts)))
          yield { detail: `${name} was sent at @${request.atMs}`, requests: allRequests };
  },
};
