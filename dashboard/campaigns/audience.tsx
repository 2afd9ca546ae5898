// Whom a campaign is for, in its plan and on its own page.
import type { AudienceOrigin, CampaignAudience, ZonesRead } from '../../src/contract/campaign-audience.js';
import { formatClockTime, formatCount, formatDateTime, plain } from '../../src/report/format.js';
import { never, usePoll } from '../hooks.js';
import { Badge, Card, Facts, Table } from '../ui/parts.js';
import { counted, labels } from '../ui/words.js';
import { CampaignLink } from './table.js';

/** A longer table starts collapsed. */
export const maxRowsOpen = 8;
const maxFilesNamed = 5;

/** Words for `rows` of this audience. A topic or a condition is one row, and reaches any number of devices. */
export function whomOf(origin: Partial<AudienceOrigin> | undefined, rows: number): string {
  const { broadcast, broadcasts = 0 } = origin ?? {};
  if (broadcasts === 0 || rows === 0) return counted(rows, 'recipient');
  if (broadcast) return `everyone in the ${broadcast.kind} “${plain(broadcast.target)}”`;
  if (broadcasts >= rows)
    return `everyone in ${formatCount(rows)} ${rows === 1 ? 'topic or condition' : 'topics or conditions'}`;
  return `${counted(rows - broadcasts, 'recipient')} and ${whomOf({ broadcasts }, broadcasts)}`;
}

/** It never changes, so it is read once. One whose rows have been removed has none. */
export const useAudienceOf = (id: string, rowsRemoved = false) =>
  usePoll<CampaignAudience>(
    (call) => call.campaignAudience(id),
    (read) => (read || rowsRemoved ? never : 5000),
    [id],
  ).data;

function sourceOf({ files, saved, resendOf, broadcast }: AudienceOrigin) {
  if (broadcast) return `The ${broadcast.kind} “${plain(broadcast.target)}”. Only FCM knows how many devices that is.`;
  if (saved) return `The saved audience “${plain(saved)}”`;
  if (resendOf)
    return (
      <>
        The rows of <CampaignLink id={resendOf.campaign} /> that ended as {resendOf.outcomes.join(' or ')}
      </>
    );
  const others = files.length - maxFilesNamed;
  return plain(files.slice(0, maxFilesNamed).join(', ')) + (others > 0 ? ` and ${formatCount(others)} more` : '');
}

/** For `Facts`. */
export function originFacts(origin: AudienceOrigin) {
  const { where, exclusionLists, excludeCampaigns } = origin;
  return {
    From: sourceOf(origin),
    [labels.where]: where.length > 0 && where.map((filter) => <p key={filter}>{plain(filter)}</p>),
    [labels.exclude]: Boolean(exclusionLists) && counted(exclusionLists ?? 0, 'file'),
    [labels.excludeCampaigns]: excludeCampaigns?.map((id) => (
      <p key={id}>
        <CampaignLink id={id} />
      </p>
    )),
  };
}

export function AudienceCard({ audience, nowMs }: { audience: CampaignAudience; nowMs: number }) {
  const { atLocal, nightHours, zones } = audience;
  return (
    <Card title="Audience">
      <Facts
        of={{
          ...originFacts(audience),
          'Starts in each zone at': atLocal?.replace('T', ' '),
          [labels.nightHours]: nightHours,
        }}
      />
      {zones && <Zones zones={zones} nowMs={nowMs} />}
    </Card>
  );
}

export function Zones({ zones: { starts, unknownRows, defaultZone }, nowMs }: { zones: ZonesRead; nowMs: number }) {
  if (starts.length === 0) return null;
  return (
    <details open={starts.length <= maxRowsOpen}>
      <summary>{counted(starts.length, 'time zone')}</summary>
      <Table
        columns={['Zone', 'Recipients', 'Starts there', 'Starts here']}
        figuresFrom={1}
        rows={starts.map(({ zone, count, localStart, startMs, missed }) => ({
          key: zone,
          cells: [
            <b key="zone">{plain(zone)}</b>,
            count,
            formatDateTime(Date.parse(`${localStart}Z`), { timeZone: 'UTC' }),
            missed ? (
              <Badge key="missed" tone="warn">
                Missed
              </Badge>
            ) : (
              formatClockTime(startMs, { nowMs })
            ),
          ],
        }))}
      />
      {unknownRows > 0 && (
        <p class="hint">
          {plain(defaultZone ?? '')} includes {counted(unknownRows, 'row')} with no known zone.
        </p>
      )}
    </details>
  );
}
