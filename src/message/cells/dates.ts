// How a cell is read as a date or time. Templates and filters on rows both use this reading, so they agree.
import { invalid } from '../../contract/errors.js';
import { quoteCell } from './cells.js';

export interface Moment {
  /** Since 1970. A time with no zone is UTC, so that it means the same on every machine. */
  ms: number;
  /** It names a day of the calendar, which is the same day in every zone. `ms` is that day's start in UTC. */
  isDay: boolean;
}

const maxDateChars = 100;
const months = 'January February March April May June July August September October November December'.split(' ');

/** Seconds, milliseconds, microseconds or nanoseconds. A shorter number is more likely a spreadsheet's count of days. */
const unixTime = /^(?:(\d{9,10})|(\d{12,13})|(1\d{12})(?:\d{3}){1,2})(\.\d+)?$/;

const weekday = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /i;
const yearLast = /^(?<day>\d\d?)[-/.] ?(?<month>\d\d?)[-/.] ?(?<year>\d{4})/;
const dayNotations = [
  /^(?<year>\d{4})[-/.年] ?(?<month>\d\d?)[-/.月] ?(?<day>\d\d?)日?/,
  /^(?<year>(?:19|20)\d\d)(?<month>\d\d)(?<day>\d\d)/,
  /^(?<day>\d\d?)(?:st|nd|rd|th)?[- ](?<month>[a-z]{3,9})[.,]?[- ](?<year>\d{4})/i,
  /^(?<month>[a-z]{3,9})\.? (?<day>\d\d?)(?:st|nd|rd|th)?,? (?<year>\d{4})/i,
  yearLast,
];
const dateShapes = [
  /^(19|20)\d\d([-/]\d\d?[-/]\d\d?|\.\d\d\.\d\d)($|[ T])/,
  /^\d\d?[-/.]\d\d?[-/.](19|20)\d\d($|[ ,T])/,
  /^\d\d?\/\d\d?\/\d\d($|[ ,])/,
];
const clockTime = /^(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?(?: ?([ap])m)?/i;
/** After an offset, JavaScript and Java add the zone's name. */
const offsetAtEnd = /^ ?(?:z|utc|gmt)?(?:([-+])([01]?\d)(?::?([0-5]\d))?(?: utc| \(.*\)|\[.*\])?)?$/i;

function monthOf(text: string): number {
  if (/^\d/.test(text)) return Number(text);
  return months.findIndex((name) => name.toLowerCase().startsWith(text.toLowerCase())) + 1;
}

/** Empty if the calendar has no such day. */
function startOfDay(year: number, month: number, day: number): number[] {
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  return date.getUTCMonth() === month - 1 && date.getUTCDate() === day ? [date.getTime()] : [];
}

/** The time of day that the text starts with, and what follows it. */
function splitClockTime(text: string): { ms: number; rest: string } | undefined {
  const [whole, hourText, minutes, seconds = '0', fraction = '', half] = clockTime.exec(text) ?? [];
  if (!whole || Number(hourText) > (half ? 12 : 23)) return undefined;
  const hours = half ? (Number(hourText) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hourText);
  const ms = Number(fraction.slice(0, 3).padEnd(3, '0'));
  return { ms: ((hours * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000 + ms, rest: text.slice(whole.length) };
}

/** The milliseconds since midnight, if the text is a time of day and no more. */
export function timeOfDayMs(text: string): number | undefined {
  const time = splitClockTime(text.trim());
  return time?.rest === '' ? time.ms : undefined;
}

/** What the text after a day adds to the day's start in UTC. */
function msIntoDay(text: string): number | undefined {
  const [separator] = /^(?:t|,? (?:at )?)/i.exec(text) ?? [];
  const time = separator ? splitClockTime(text.slice(separator.length)) : undefined;
  const offset = time && offsetAtEnd.exec(time.rest);
  if (!offset) return undefined;
  const [, sign, hours = '0', minutes = '0'] = offset;
  return time.ms - (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

/** Every moment that a date may stand for: none for 30 February, one for `15.04.2027`, and two for `04.03.2027`. */
export function dateReadings(cell: string): Moment[] {
  if (cell.length > maxDateChars) return [];
  const text = cell.normalize('NFKC').trim().replace(/\s+/g, ' ').replace(weekday, '');
  const [, seconds, ms, cutMs, fraction = ''] = unixTime.exec(text) ?? [];
  if (seconds) return [{ ms: Math.round(Number(seconds + fraction) * 1000), isDay: false }];
  if (ms ?? cutMs) return [{ ms: Number(ms ?? cutMs), isDay: false }];
  for (const notation of dayNotations) {
    const match = notation.exec(text);
    if (!match?.groups) continue;
    const rest = text.slice(match[0].length);
    const timeMs = rest === '' ? 0 : msIntoDay(rest);
    if (timeMs === undefined) return [];
    const [year, month, day] = [Number(match.groups.year), monthOf(match.groups.month ?? ''), Number(match.groups.day)];
    const swapped = notation === yearLast && day !== month ? startOfDay(year, day, month) : [];
    return [...startOfDay(year, month, day), ...swapped].map((dayMs) => ({ ms: dayMs + timeMs, isDay: rest === '' }));
  }
  return [];
}

/** Whether the text was surely meant as a date, even an impossible one. A number or a version such as 2027.3.1 was not. */
export function looksLikeDate(text: string): boolean {
  if (dateShapes.some((shape) => shape.test(text))) return true;
  return !/^[\d.]+$/.test(text) && dateReadings(text).length > 0;
}

/** Throws if the text is no date, or could be either of two. */
export function readDate(cell: string): Moment {
  const [moment, other] = dateReadings(cell);
  if (!moment) throw invalid(`${quoteCell(cell)} is not a date such as 2027-12-31 or 2027-12-31T18:30Z`);
  if (other) throw invalid(`${quoteCell(cell)} may have its day or its month first; write dates as 2027-12-31`);
  return moment;
}
