// What a person can do about an earlier campaign with the same message. Each way changes the form, and plans it again.
import { useEffect, useState } from 'preact/hooks';
import type { RerunReason } from '../../src/contract/errors.js';
import { campaignPath } from '../api.js';
import { CancelCampaign } from '../campaigns/controls.js';
import { isUnfinished } from '../campaigns/state.js';
import { usePoll } from '../hooks.js';
import { Button } from '../ui/forms.js';
import type { Composition } from './composition.js';

interface WaysOnProps {
  campaign: string;
  /** Why the service refused the request. Absent if it would send both campaigns. */
  reason?: RerunReason;
  composition: Composition;
  replan(changes: Partial<Composition>): void;
}

export function WaysOn({ campaign, reason, composition: { excludeCampaigns, options }, replan }: WaysOnProps) {
  const [isReplacing, setReplacing] = useState(false);
  const earlier = usePoll((call) => call.status(campaign), isReplacing ? 300 : 2000, [campaign, isReplacing]).data;
  // An id is sent once, so the new campaign cannot have the earlier one's.
  const leaveOut = () =>
    replan({
      excludeCampaigns: [...new Set([...excludeCampaigns, campaign])],
      options: { ...options, id: options.id?.trim() === campaign ? '' : options.id },
    });
  // Until its workers have let go of them, a cancelled campaign's rows count as still to be reached.
  useEffect(() => {
    if (isReplacing && earlier?.pending === 0) leaveOut();
  }, [isReplacing, earlier?.pending]);
  return (
    <div class="row">
      <a class="button" href={`#/${campaignPath(campaign)}`}>
        Open the earlier campaign
      </a>
      {earlier && isUnfinished(earlier) && reason !== 'other-audience' && (
        <CancelCampaign
          campaign={earlier}
          label="Cancel it, and plan this instead"
          onCancelled={() => setReplacing(true)}
        />
      )}
      {reason === 'same-message' && <Button onClick={leaveOut}>Leave out those it reaches</Button>}
      {(reason === 'same-message' || reason === 'rows-removed') && (
        <Button onClick={() => replan({ options: { ...options, again: 'on' } })}>Send to them again</Button>
      )}
    </div>
  );
}
