export { formatCount } from '../text/numbers.js';

export const secondMs = 1000;
export const minuteMs = 60_000;
export const hourMs = 3_600_000;
export const dayMs = 86_400_000;
export const weekMs = 7 * dayMs;

const noValue = '-';

function decimal(value: number, maximumFractionDigits: number): string {
  // Negative zero would print as -0.
  return (value === 0 ? 0 : value).toLocaleString('en-US', { maximumFractionDigits });
}

/** `9,500/s`, `0.25/s` */
export function formatRate(perSecond: number): string {
  if (!Number.isFinite(perSecond)) return noValue;
  if (perSecond >= 100) return `${decimal(perSecond, 0)}/s`;
  if (perSecond > 0 && perSecond < 0.01) return `${decimal(perSecond * 3600, 1)}/h`;
  return `${decimal(perSecond, perSecond >= 10 ? 1 : 2)}/s`;
}

/** `12.5%` for 0.125. Only none reads `0%`, and only all reads `100%`. */
export function formatPercent(fraction: number): string {
  if (!Number.isFinite(fraction)) return noValue;
  if (fraction > 0 && fraction < 0.0001) return '<0.01%';
  if (fraction > 0.999 && fraction < 1) return '>99.9%';
  return `${decimal(fraction * 100, fraction < 0.1 ? 2 : 1)}%`;
}

const units = [
  [dayMs, 'd', hourMs, 'h'],
  [hourMs, 'h', minuteMs, 'm'],
  [minuteMs, 'm', secondMs, 's'],
] as const;

/** `250ms`, `1.5s`, `2m 5s`, `1h`, `6d 23h`: the two largest units. */
export function formatDuration(ms: number): string {
  if (!Number.isFinite(ms)) return noValue;
  if (ms < 0) return `-${formatDuration(-ms)}`;
  if (ms > 0 && ms < 999.5) return `${decimal(ms, ms < 10 ? 1 : 0)}ms`;
  for (const [index, [largeMs, large, smallMs, small]] of units.entries()) {
    // Rounded as the next smaller pair would be, so 59m 59.7s reads 1h and never 60m.
    if (ms < largeMs - (units[index + 1]?.[2] ?? secondMs) / 2) continue;
    const rounded = Math.round(ms / smallMs) * smallMs;
    const rest = (rounded % largeMs) / smallMs;
    return `${Math.floor(rounded / largeMs)}${large}${rest > 0 ? ` ${rest}${small}` : ''}`;
  }
  return `${decimal(ms / secondMs, ms < 10_000 ? 1 : 0)}s`;
}

export interface ClockOptions {
  /** The machine's own when left out. */
  timeZone?: string;
  seconds?: boolean;
  /** When given, a time on another day is shown with its date, and one in another year with its year. */
  nowMs?: number;
}

/** `14:05`, `14:05:30`, `Jan 2 14:05` or `Jan 2, 2028 14:05` */
export function formatClockTime(epochMs: number, { timeZone, seconds, nowMs = epochMs }: ClockOptions = {}): string {
  if (Number.isNaN(new Date(epochMs).getTime())) return noValue;
  const time = new Date(epochMs).toLocaleTimeString('en-GB', { timeZone, timeStyle: seconds ? 'medium' : 'short' });
  const dayOf = (ms: number) => new Date(ms).toLocaleDateString('en-US', { timeZone });
  const yearOf = (ms: number) => new Date(ms).toLocaleDateString('en-US', { timeZone, year: 'numeric' });
  if (dayOf(epochMs) === dayOf(nowMs)) return time;
  const formatDayOf = yearOf(epochMs) === yearOf(nowMs) ? formatDay : formatDate;
  return `${formatDayOf(epochMs, timeZone)} ${time}`;
}

/** `Jan 2, 2028` */
export function formatDate(epochMs: number, timeZone?: string): string {
  return new Date(epochMs).toLocaleDateString('en-US', { timeZone, dateStyle: 'medium' });
}

/** `Jan 2, 2028 14:05`, whatever today is. */
export function formatDateTime(epochMs: number, options: Omit<ClockOptions, 'nowMs'> = {}): string {
  return `${formatDate(epochMs, options.timeZone)} ${formatClockTime(epochMs, options)}`;
}

export function formatDay(epochMs: number, timeZone?: string): string {
  return new Date(epochMs).toLocaleDateString('en-US', { timeZone, month: 'short', day: 'numeric' });
}

/** Untrusted text as one line that cannot move the cursor, set colours or reverse what follows it. */
export function plain(text: string): string {
  return text.replace(/[\t\n\r\u2028\u2029]+/g, ' ').replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}\ufffe\uffff]/gu, '\ufffd');
}

/** Text for an element or a quoted attribute, in HTML or SVG. */
export function escapeMarkup(text: string): string {
  return plain(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
