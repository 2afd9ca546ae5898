// How a plan read its audience, in words and tables.
import type { ZonesRead } from '../../contract/campaign-audience.js';
import type { CampaignPlan, ColumnsRead, LocalesRead } from '../../contract/drafts.js';
import { formatClockTime, formatCount } from '../../report/format.js';
import type { Table } from '../../report/index.js';

const uses: [keyof ColumnsRead, string][] = [
  ['target', 'targets'],
  ['locale', 'locales'],
  ['zone', 'zones'],
  ['priority', 'lanes'],
  ['message', 'the message'],
  ['filter', 'the filter'],
];

/** `token for targets; name, points for the message`. Empty for a bare list, which has nothing to choose from. */
export function columnWords(columns: ColumnsRead | undefined): string {
  if (!columns || columns.all.length < 2) return '';
  const used = uses.filter(([role]) => columns[role].length > 0);
  return used.map(([role, use]) => `${columns[role].join(', ')} for ${use}`).join('; ');
}

/** `1,200 de, 0 fr; 35 get the default text (30 ko, 5 with no locale)` */
export function localeWords({ matched, fallbackRows, unmatched }: LocalesRead): string {
  const list = (counts: LocalesRead['matched']) =>
    counts.map(({ locale, count }) => `${formatCount(count)} ${locale || 'with no locale'}`).join(', ');
  if (fallbackRows === 0) return `${list(matched)}; none gets the default text`;
  const isWhole = unmatched.reduce((sum, { count }) => sum + count, 0) === fallbackRows;
  return `${list(matched)}; the default text for ${formatCount(fallbackRows)} (${list(unmatched)}${isWhole ? '' : ', …'})`;
}

function zoneTable({ starts }: ZonesRead): Table {
  return {
    columns: ['Zone', 'Recipients', 'Starts there', 'Starts here'],
    rows: starts.map(({ zone, count, startMs, localStart, missed }) => [
      zone,
      count,
      localStart.replace('T', ' '),
      missed ? 'missed, so not sent' : formatClockTime(startMs, { nowMs: Date.now() }),
    ]),
  };
}

/** Nothing for a repeat, since the earlier campaign keeps its own starts. */
export const zoneTableOf = ({ zones, repeat }: CampaignPlan): Table | undefined =>
  zones && zones.starts.length > 0 && !repeat ? zoneTable(zones) : undefined;
