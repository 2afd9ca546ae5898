import { reword } from '../../src/contract/errors.js';
import { formatDateTime, plain } from '../../src/report/format.js';

/** `rolled-back` → `Rolled back` */
export const titled = (name: string) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll('-', ' ');

export { counted } from '../../src/text/numbers.js';

export const formatBytes = (bytes: number) =>
  bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;

/** `fans.csv:2` → `fans.csv, row 2` */
export const placeInWords = (at: string) => plain(at).replace(/:(\d+)$/, ', row $1');

export const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** The labels of the fields and buttons that stand for options and operations. */
export const labels = {
  id: 'Campaign name',
  again: 'Send again',
  priority: 'Priority',
  category: 'Category',
  replaceKey: 'Replace key',
  rate: 'At most, a second',
  spread: 'Spread over',
  at: 'Start at',
  atLocal: 'Local time of day',
  nightHours: 'Night hours',
  defaultZone: 'Zone for rows with none',
  offsetMinutes: 'Zones given in minutes',
  expires: 'Expires after',
  atMostOnce: 'At most once',
  dryRun: 'Dry run',
  keepResults: 'Keep results for',
  column: 'Target column',
  idColumn: 'User id column',
  localeColumn: 'Locale column',
  zoneColumn: 'Zone column',
  priorityColumn: 'Priority column',
  encoding: 'Encoding',
  expectRows: 'Rows expected',
  where: 'Only rows where',
  exclude: 'Leave out the people in',
  excludeCampaigns: 'Leave out earlier campaigns',
  skipMissing: 'Skip incomplete rows',
  includeMaybeSent: 'Include those who may have got it',
  force: 'Replace even if much smaller',
  replaceSent: 'Replace what was sent',
  targetRps: 'Target, requests a second',
  fromRps: "Today's rate",
  steps: 'Steps, %',
  rampHours: 'Each rise, hours',
  soakHours: 'Each soak, hours',
  p95Ms: 'p95 limit, ms',
  errorPercent: 'Error limit, %',
  route: 'New route',
  allowUnsafe: 'Allow an unsafe plan',
  quotaPerMinute: 'New quota, a minute',
  projects: 'Only these projects',
  amend: 'Correct it',
  resume: 'Resume',
  cancel: 'Cancel',
};

/** These have no field, since they are given when the server starts. */
const serverSettings = ['quietWindows', 'replaceKeys', 'maxBacklog', 'maxStoreGigabytes'];

function labelFor(name: string, value?: string): string | undefined {
  if (serverSettings.includes(name)) return `“${name}${value ? `: ${value}` : ''}” in the server's config`;
  if (!Object.hasOwn(labels, name)) return undefined;
  const label = labels[name as keyof typeof labels];
  return value === undefined || value === 'true' ? `“${label}”` : `“${label}” ${value}`;
}

/** A rollout's errors are worded for a plan file, and so name its fields with no backticks. */
const planFields =
  /(?:guards\.)?(?<!`)\b(targetRps|fromRps|rampHours|soakHours|p95Ms|errorPercent|(?<=- )(?:steps|route)(?=:))\b/;
const instants = /\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z/;

/** Text in double quotes is a user's own, and is left alone. */
function replaceUnquoted(text: string, pattern: RegExp, replace: (match: string, group: string) => string): string {
  const quotedOrWanted = new RegExp(`"[^"\\n]*"|${pattern.source}`, 'g');
  return text.replace(quotedOrWanted, (match, group) => (match.startsWith('"') ? match : replace(match, group)));
}

const withNamesMarked = (text: string) => replaceUnquoted(text, planFields, (_, name) => `\`${name}\``);

/** An error, a warning or a piece of advice from the server, with the page's labels and the browser's times. */
export function inPageWords(text: string, option?: string): string {
  const labelled = reword(withNamesMarked(text), labelFor, option);
  return replaceUnquoted(labelled, instants, (time) => formatDateTime(Date.parse(time)));
}

/** The first option that the server's text names. */
export function optionNamedIn(text: string): string | undefined {
  let first: string | undefined;
  reword(withNamesMarked(text), (name) => {
    first ??= name;
    return undefined;
  });
  return first;
}
