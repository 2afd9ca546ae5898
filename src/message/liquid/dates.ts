// Liquid's date filters, left only the printing. Liquid itself would guess at any text, and at any number as a zone.
import { Temporal } from 'temporal-polyfill';
import { quoteCell } from '../cells.js';
import { type Moment, readDate } from '../dates.js';
import { kindOf } from '../rules.js';
import { zoneReader } from '../zones.js';
import type { Handler } from './filters.js';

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

/** A day starts at that zone's own midnight, so it stays the same day. */
function inZone({ ms, isDay }: Moment, zone: string): Temporal.ZonedDateTime {
  const instant = Temporal.Instant.fromEpochMilliseconds(ms);
  return isDay
    ? instant.toZonedDateTimeISO('UTC').toPlainDate().toZonedDateTime(zone)
    : instant.toZonedDateTimeISO(zone);
}

/** Of these filters, only `date` takes a zone, after its format. */
export function dateHandler(name: string, usual: Handler): Handler {
  return function (input, ...args) {
    if (input === undefined || input === null) return undefined;
    const moment = momentOf(input);
    const [format, zoneCell] = args;
    if (name !== 'date' || zoneCell === undefined) return usual.call(this, new Date(moment.ms), ...args);
    const zone = zoneOf(zoneCell);
    const { epochMilliseconds, offsetNanoseconds } = inZone(moment, zone);
    // Liquid is given minutes west of Greenwich, from which it cannot tell the zone's name.
    const named =
      typeof format === 'string' ? format.replace(/%[%Z]/g, (code) => (code === '%Z' ? zone : code)) : format;
    return usual.call(this, new Date(epochMilliseconds), named, -offsetNanoseconds / 60e9);
  };
}
