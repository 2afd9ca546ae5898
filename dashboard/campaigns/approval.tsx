import type { ApprovalPlan } from '../../src/contract/approvals.js';
import type { CampaignStatus } from '../../src/contract/campaigns.js';
import { formatCount, formatDateTime, plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { never, useCommand, usePoll } from '../hooks.js';
import { IfAllowed, useRights } from '../session.js';
import { Confirm } from '../ui/confirm.js';
import { Feedback } from '../ui/forms.js';
import { Notification } from '../ui/notification.js';
import { Card, Facts, Loaded, Warnings } from '../ui/parts.js';
import { counted, labels, placeInWords } from '../ui/words.js';
import { useAudienceOf, whomOf } from './audience.js';

/** The plan is not polled, so it never changes under its reader. The server refuses to approve one that is out of date. */
export function Approval({ id, nowMs }: { id: string; nowMs: number }) {
  const polled = usePoll<ApprovalPlan>((call) => call.approvalPlan(id), never, [id]);
  return (
    <Card title="Awaiting approval">
      <Loaded from={polled}>
        {(plan) => (
          <>
            <Plan plan={plan} nowMs={nowMs} />
            <IfAllowed to="approve">
              <Approve status={plan.status} planId={plan.planId} />
            </IfAllowed>
          </>
        )}
      </Loaded>
    </Card>
  );
}

function Plan({ plan, nowMs }: { plan: ApprovalPlan; nowMs: number }) {
  const { status, options, expiresAtMs, message, earlierMessage } = plan;
  return (
    <>
      <Warnings of={plan.warnings} />
      <Facts
        of={{
          'Asked by': plain(status.approval?.askedBy.map(({ name }) => name).join(', ') ?? ''),
          'To send': `${formatCount(status.pending)} of ${counted(status.total, 'row')}`,
          From: plain(plan.files.join(', ')),
          [labels.where]: plain(options.where?.join(', ') ?? ''),
          Starts: status.startsAtMs > nowMs ? formatDateTime(status.startsAtMs) : 'Once it is approved',
          [labels.atLocal]: options.atLocal,
          [labels.nightHours]: options.nightHours,
          [labels.atMostOnce]: options.atMostOnce && 'Yes',
          [labels.replaceKey]: plain(status.replaceKey ?? ''),
          Expires: expiresAtMs !== undefined && formatDateTime(expiresAtMs),
        }}
      />
      {plan.samples.map(({ at, target, message }) => (
        <div key={at}>
          <p class="hint">{target ? `To ${plain(target)}` : placeInWords(at)}</p>
          <Notification message={message} />
        </div>
      ))}
      <Json
        title="The whole message, with its links, data and locales"
        of={message ?? plan.samples.map((one) => one.message)}
        open
      />
      {earlierMessage !== undefined && <Json title="The message before it was corrected" of={earlierMessage} />}
    </>
  );
}

function Json({ title, of, open }: { title: string; of: unknown; open?: boolean }) {
  return (
    <details open={open}>
      <summary>{title}</summary>
      <pre>{JSON.stringify(of, null, 2)}</pre>
    </details>
  );
}

function Approve({ status: { id, pending, approval }, planId }: { status: CampaignStatus; planId: string }) {
  const api = useApi();
  const action = useCommand();
  const { owner } = useRights();
  const audience = useAudienceOf(id);
  if (approval?.askedBy.some((asker) => asker.owner === owner))
    return (
      <p>It came from you, or from a key that counts as you, so someone else must approve it. Send them this page.</p>
    );
  return (
    <div class="row end">
      <Feedback of={action} />
      <Confirm
        label="Approve"
        tone="primary"
        question="Approve this campaign?"
        yes="Approve the campaign"
        busy={action.busy}
        onConfirm={() => action.run(() => api.call.approve(id, planId))}
      >
        “{plain(id)}” goes to {whomOf(audience, pending)}, with the message that this page shows.
      </Confirm>
    </div>
  );
}
