import type { CampaignStatus } from '../../src/contract/campaigns.js';
import type { Overview } from '../../src/contract/overview.js';
import { skipReasonWords } from '../../src/contract/skip-reasons.js';
import type { Outcome } from '../../src/contract/states.js';
import { formatClockTime, formatCount, formatDateTime, formatRate, plain } from '../../src/report/format.js';
import { RecentChanges } from '../audit.js';
import { usePoll } from '../hooks.js';
import { whyOf } from '../overview/phase.js';
import { IfAllowed } from '../session.js';
import { Card, Facts, Figure, Figures, Loaded, Notice, Page } from '../ui/parts.js';
import { fromNow } from '../ui/times.js';
import { counted, inPageWords, titled } from '../ui/words.js';
import { Approval } from './approval.js';
import { AudienceCard, useAudienceOf, whomOf } from './audience.js';
import { Controls, DeleteCampaign, RateForm } from './controls.js';
import { type Corrected, Corrections, readCorrected } from './corrections.js';
import { MessageCard } from './message.js';
import { Problems } from './problems.js';
import { outcomeLooks, Progress, recipientsOf } from './progress.js';
import { Downloads, Lookup } from './results.js';
import { isScheduled, isUnfinished, problemCount, StateBadge } from './state.js';
import { CampaignLink } from './table.js';

export function CampaignPage({ id, overview }: { id: string; overview: Overview }) {
  const polled = usePoll((call) => call.status(id), 1000, [id]);
  return (
    <Page title={id} aside={polled.data && <StateBadge campaign={polled.data} overview={overview} />}>
      <Loaded from={polled}>{(campaign) => <Campaign campaign={campaign} overview={overview} />}</Loaded>
    </Page>
  );
}

function Campaign({ campaign, overview }: { campaign: CampaignStatus; overview: Overview }) {
  const { id, state, cause, rowsRemoved } = campaign;
  const unfinished = isUnfinished(campaign);
  const audience = useAudienceOf(id, rowsRemoved);
  return (
    <>
      {unfinished && cause && (
        <Notice tone={state === 'halted' ? 'bad' : 'warn'}>
          <strong>{titled(state)}.</strong> {inPageWords(plain(cause))}
        </Notice>
      )}
      {state === 'awaiting-approval' && <Approval id={id} nowMs={overview.nowMs} />}
      <Card
        title={`To ${whomOf(audience, recipientsOf(campaign))}`}
        aside={
          <IfAllowed to={unfinished ? 'cancel' : 'deleteCampaign'}>
            {unfinished ? <Controls campaign={campaign} /> : !campaign.corrects && <DeleteCampaign id={id} />}
          </IfAllowed>
        }
      >
        <Progress campaign={campaign} />
        {state === 'running' && <Outlook campaign={campaign} overview={overview} />}
        <Outcomes campaign={campaign} />
      </Card>
      {rowsRemoved ? (
        <Notice tone="info">
          The time for which its results are kept is up. Its rows and its message have gone, and only these totals stay.
        </Notice>
      ) : (
        problemCount(campaign) > 0 && <Problems campaign={campaign} />
      )}
      <div class="columns">
        <div class="stack">
          {!rowsRemoved && <MessageAndCorrections id={id} overview={overview} />}
          <Card title="Details">
            <Details campaign={campaign} />
            <IfAllowed to="setRate">
              {unfinished && <RateForm campaign={campaign} ceiling={overview.ceiling} />}
            </IfAllowed>
          </Card>
        </div>
        <div class="stack">
          {audience && !campaign.corrects && <AudienceCard audience={audience} nowMs={overview.nowMs} />}
          {!rowsRemoved && <Downloads id={id} />}
          {!rowsRemoved && !audience?.broadcast && <Lookup id={id} />}
          <IfAllowed to="audit">
            <RecentChanges subject={id} />
          </IfAllowed>
        </div>
      </div>
    </>
  );
}

function MessageAndCorrections({ id, overview }: { id: string; overview: Overview }) {
  const polled = usePoll<Corrected>(
    (call) => readCorrected(call, id),
    (read) => (read?.corrections.some(isUnfinished) ? 1000 : 5000),
  );
  return (
    <>
      <MessageCard id={id} polled={polled} />
      <Corrections corrections={polled.data?.corrections ?? []} overview={overview} />
    </>
  );
}

function Outlook({ campaign, overview }: { campaign: CampaignStatus; overview: Overview }) {
  const { nowMs } = overview;
  const { startsAtMs, currentRate, expectedEndMs, endUnknown } = campaign;
  return (
    <Figures>
      {isScheduled(campaign, nowMs) ? (
        <Figure label="Starts" value={formatClockTime(startsAtMs, { nowMs })} note={fromNow(startsAtMs, nowMs)} />
      ) : (
        <Figure
          label="Its own rate"
          value={currentRate === undefined ? '-' : formatRate(currentRate)}
          note={`Across the project: ${whyOf(overview)}`}
        />
      )}
      <Figure
        label="Expected end"
        value={expectedEndMs ? formatClockTime(expectedEndMs, { nowMs }) : 'Not known'}
        note={expectedEndMs ? fromNow(expectedEndMs, nowMs) : endUnknown}
      />
    </Figures>
  );
}

function Outcomes({ campaign }: { campaign: CampaignStatus }) {
  return (
    <dl class="outcomes">
      {Object.entries(outcomeLooks).map(([outcome, [tone, meaning]]) => {
        const count = campaign[outcome as Outcome | 'pending'];
        return (
          <div key={outcome} class={count === 0 ? 'none' : undefined}>
            <dt class={`key dot ${tone}`}>{titled(outcome)}</dt>
            <dd class="value">{formatCount(count)}</dd>
            <dd class="hint">{meaning}</dd>
          </div>
        );
      })}
    </dl>
  );
}

function Details({ campaign }: { campaign: CampaignStatus }) {
  const time = (ms: number) => formatDateTime(ms, { seconds: true });
  const skipped = Object.entries(campaign.skippedBy).map(([reason, count]) => (
    <p key={reason}>{`${formatCount(count)} ${skipReasonWords(reason)}`}</p>
  ));
  return (
    <Facts
      of={{
        Priority: titled(campaign.priority),
        Category: plain(campaign.category ?? ''),
        'Replace key': plain(campaign.replaceKey ?? ''),
        Corrects: campaign.corrects && <CampaignLink id={campaign.corrects} />,
        'Rate limit': campaign.rate === undefined ? 'None of its own' : formatRate(campaign.rate),
        'Quiet windows': campaign.quietWindows ? 'Hold it' : 'Do not hold it',
        Start: time(campaign.startsAtMs),
        'End, as planned at launch': time(campaign.plannedEndMs),
        [isUnfinished(campaign) ? 'Last activity' : 'Ended']: time(campaign.activeAtMs),
        'Had an unclear attempt': campaign.maybeSent > 0 && counted(campaign.maybeSent, 'recipient'),
        Skipped: skipped.length > 0 && skipped,
      }}
    />
  );
}
