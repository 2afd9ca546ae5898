import { reword } from '../../src/contract/errors.js';
import { formatCount } from '../../src/report/format.js';

/** `rolled-back` → `Rolled back` */
export const titled = (name: string) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll('-', ' ');

export const counted = (count: number, noun: string) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

export const formatBytes = (bytes: number) =>
  bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;

export const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** The labels of the fields and buttons that stand for options and operations. */
const labels = new Map(
  Object.entries({
    id: 'Campaign name',
    again: 'Send again',
    priority: 'Priority',
    rate: 'At most, a second',
    spread: 'Spread over',
    at: 'Start at',
    atLocal: 'Local time of day',
    nightHours: 'Night hours',
    defaultZone: 'Zone for rows with none',
    expires: 'Expires after',
    atMostOnce: 'At most once',
    dryRun: 'Dry run',
    column: 'Target column',
    idColumn: 'Your id column',
    localeColumn: 'Locale column',
    zoneColumn: 'Zone column',
    where: 'Only rows where',
    exclude: 'Leave out the targets in',
    skipMissing: 'Skip incomplete rows',
    targetRps: 'Target, requests a second',
    fromRps: "Today's rate",
    steps: 'Steps, %',
    allowUnsafe: 'Allow an unsafe plan',
    resume: 'Resume',
    cancel: 'Cancel',
  }),
);

function labelFor(name: string, value?: string): string | undefined {
  const label = labels.get(name);
  if (!label) return undefined;
  return value === undefined || value === 'true' ? `“${label}”` : `“${label}” ${value}`;
}

/** An error, a warning or a piece of advice from the server, with the page's labels for the options that it names. */
export const inPageWords = (text: string, option?: string) => reword(text, labelFor, option);
