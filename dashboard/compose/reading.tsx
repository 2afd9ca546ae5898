// How a plan read its audience: the columns, the rows skipped, the zones and the locales.
import type { CampaignPlan, ColumnsRead, LocalesRead, ZonesRead } from '../../src/contract/drafts.js';
import { userIdWords } from '../../src/contract/user-ids.js';
import { formatClockTime, formatCount, formatDateTime, plain } from '../../src/report/format.js';
import { Badge, Facts, Table } from '../ui/parts.js';
import { counted, placeInWords } from '../ui/words.js';

const uses: [keyof ColumnsRead, string][] = [
  ['target', 'Targets from'],
  ['locale', 'Locales from'],
  ['zone', 'Zones from'],
  ['priority', 'Priorities from'],
  ['message', 'The message uses'],
];
/** A longer table starts collapsed. */
const maxRowsOpen = 8;

export function Reading({ plan, nowMs }: { plan: CampaignPlan; nowMs: number }) {
  const { columns, zones, locales, sample } = plan;
  // A bare list has no columns to choose from.
  const read =
    columns && columns.all.length > 1 ? uses.map(([role, use]) => [use, plain(columns[role].join(', '))]) : [];
  const skipped = Object.entries(plan.skipped).map(([reason, { count, words, at }]) => (
    <p key={reason}>
      {formatCount(count)} {words} {at[0] && <span class="hint">(first at {placeInWords(at[0])})</span>}
    </p>
  ));
  return (
    <>
      <Facts
        of={{
          ...Object.fromEntries(read),
          'User ids': columns && plain(userIdWords(plan.userIds)),
          Skipped: skipped.length > 0 && skipped,
          Capped: plan.capped !== undefined && `About ${formatCount(plan.capped)} would be over a frequency cap`,
        }}
      />
      {zones && zones.starts.length > 0 && <Zones zones={zones} nowMs={nowMs} />}
      {locales && <Locales locales={locales} />}
      {sample && (
        <details>
          <summary>The first message, as JSON</summary>
          <pre>{JSON.stringify(sample, null, 2)}</pre>
        </details>
      )}
    </>
  );
}

function Zones({ zones: { starts, unknownRows, defaultZone }, nowMs }: { zones: ZonesRead; nowMs: number }) {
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

function Locales({ locales: { matched, fallbackRows, unmatched } }: { locales: LocalesRead }) {
  const spellings = unmatched.map(({ locale, count }) => `${formatCount(count)} ${plain(locale) || 'with no locale'}`);
  const fallback = (
    <>
      The default text <span class="hint">{spellings.join(', ')}</span>
    </>
  );
  return (
    <details open={matched.length <= maxRowsOpen}>
      <summary>{counted(matched.length, 'locale')}</summary>
      <Table
        narrow
        columns={['Text', 'Recipients']}
        figuresFrom={1}
        rows={[
          ...matched.map(({ locale, count }) => ({ key: locale, cells: [plain(locale), count] })),
          { key: '', cells: [fallback, fallbackRows] },
        ]}
      />
    </details>
  );
}
