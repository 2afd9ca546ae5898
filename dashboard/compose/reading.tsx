// How a plan read its audience: the columns, the rows skipped, the zones and the locales.
import type { CampaignPlan, ColumnsRead, LocalesRead } from '../../src/contract/drafts.js';
import { userIdWords } from '../../src/contract/user-ids.js';
import { formatCount, plain } from '../../src/report/format.js';
import { maxRowsOpen, originFacts, Zones } from '../campaigns/audience.js';
import { Facts, Table } from '../ui/parts.js';
import { counted, placeInWords } from '../ui/words.js';

const uses: [keyof ColumnsRead, string][] = [
  ['target', 'Targets from'],
  ['locale', 'Locales from'],
  ['zone', 'Zones from'],
  ['priority', 'Priorities from'],
  ['message', 'The message uses'],
];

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
          ...originFacts(plan.audience),
          ...Object.fromEntries(read),
          'User ids': columns && plain(userIdWords(plan.userIds)),
          Skipped: skipped.length > 0 && skipped,
          Capped: plan.capped !== undefined && `About ${formatCount(plan.capped)} would be over a frequency cap`,
        }}
      />
      {zones && <Zones zones={zones} nowMs={nowMs} />}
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
