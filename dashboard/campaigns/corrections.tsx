// The campaigns that take a corrected message to those who got the old one.

import type { CampaignMessage } from '../../src/contract/amendments.js';
import type { CampaignStatus } from '../../src/contract/campaigns.js';
import type { Overview } from '../../src/contract/overview.js';
import type { Api } from '../../src/contract/rest/api.js';
import { formatCount } from '../../src/report/format.js';
import { Card } from '../ui/parts.js';
import { Progress, recipientsOf } from './progress.js';
import { StateBadge } from './state.js';
import { CampaignLink } from './table.js';

export interface Corrected {
  message: CampaignMessage;
  corrections: CampaignStatus[];
}

export async function readCorrected(call: Api, id: string): Promise<Corrected> {
  const message = await call.campaignMessage(id);
  return { message, corrections: await Promise.all(message.corrections.map((name) => call.status(name))) };
}

export function Corrections({ corrections, overview }: { corrections: CampaignStatus[]; overview: Overview }) {
  if (corrections.length === 0) return null;
  return (
    <Card title="Corrections">
      {corrections.map((correction) => (
        <div key={correction.id}>
          <div class="heading">
            <CampaignLink id={correction.id} />
            <StateBadge campaign={correction} overview={overview} />
          </div>
          <Progress campaign={correction} />
          <p class="hint">
            {formatCount(correction.accepted)} of {formatCount(recipientsOf(correction))} who had an older message have
            been sent this one.
          </p>
        </div>
      ))}
    </Card>
  );
}
