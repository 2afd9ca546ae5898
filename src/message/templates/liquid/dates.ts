// Liquid's date filters, left only the printing. Liquid itself would guess at any text, and at any number as a zone.
import { toValue } from 'liquidjs';
import { Temporal } from 'temporal-polyfill';
import { quoteCell } from '../../cells/cells.js';
import { type Moment, readDate } from '../../cells/dates.js';
import { zoneReader } from '../../cells/zones.js';
import { kindOf } from '../../check/rules.js';
import type { Handler } from './row-context.js';

const readZone = zoneReader();

function momentOf(input: unknown): Moment {
  if (input === 'now' || input === 'today') return { ms: Date.now(), isDay: false };
  if (input instanceof Date) return readDate(input.toJSON() ?? '');
  if (typeof input === 'string' || typeof input === 'number') return readDate(String(input));
  throw new Error(`a date is needed, not ${kindOf(input)}`);
}

function zoneOf(cell: unknown): string {
  const reading = readZone(cell);
  if (!reading.problem) return reading.zone;
  if (reading.problem !== 'unsigned-minutes') throw new Error(reading.why);
  throw new Error(
    `${quoteCell(String(cell))} is minutes, whose sign differs between programs. Give the zone as a name, as +05:30, or in seconds east of Greenwich`,
  );
}

interface ZonedTime {
  ms: number;
  /** East of Greenwich. */
  offsetMs: number;
}

/** A day starts at that zone's own midnight, so it stays the same day. */
function inZone({ ms, isDay }: Moment, zone: string): ZonedTime {
  const at = (where: string) => new Temporal.ZonedDateTime(BigInt(ms) * 1_000_000n, where);
  const zoned = isDay ? at('UTC').toPlainDate().toZonedDateTime(zone) : at(zone);
  return { ms: zoned.epochMilliseconds, offsetMs: zoned.offsetNanoseconds / 1e6 };
}

/**
 * Liquid prints from a `Date` in this machine's zone, which lacks the hour that its clocks skip in spring. A time in
 * that hour is printed in parts: its time of day from the next day, and the rest from its noon.
 */
function strftime(print: (ms: number, format: string) => string, { ms, offsetMs }: ZonedTime, format: string): string {
  const shown = new Date(ms + offsetMs);
  const hour = shown.getUTCHours();
  const local = new Date(shown.getUTCFullYear(), shown.getUTCMonth(), shown.getUTCDate(), hour, shown.getUTCMinutes());
  if (local.getHours() === hour && local.getMinutes() === shown.getUTCMinutes()) return print(ms, format);
  return format.replace(/%[-_0^#:]*\d*[EO]?(.)/g, (code, letter: string) => {
    if (letter === 'c') return strftime(print, { ms, offsetMs }, '%x, %X');
    const hoursLater = /[HIklMpPrRTX]/.test(letter) ? 24 : 12 - hour;
    return print(letter === 's' ? ms : ms + hoursLater * 3_600_000, code);
  });
}

/** Of these filters, only `date` takes a format and a zone. */
export function dateHandler(name: string, usual: Handler): Handler {
  return function (input, ...args) {
    if (input === undefined || input === null) return undefined;
    const moment = momentOf(input);
    if (name !== 'date') return usual.call(this, new Date(moment.ms), ...args);
    const [given, zoneCell] = args.map(toValue);
    const zone = zoneCell === undefined ? undefined : zoneOf(zoneCell);
    const time = zone ? inZone(moment, zone) : { ms: moment.ms, offsetMs: 0 };
    // Liquid is given minutes west of Greenwich, from which it cannot tell the zone's name.
    const print = (ms: number, part: string) => usual.call(this, new Date(ms), part, -time.offsetMs / 60_000) as string;
    const format = String(given ?? this.context.opts.dateFormat);
    return strftime(print, time, zone ? format.replace(/%[%Z]/g, (code) => (code === '%Z' ? zone : code)) : format);
  };
}
