// Reads the time zone in a cell: an IANA name, an offset, or a label from Rails, Windows or a settings page.
import rails from 'rails-timezone';
import { Temporal } from 'temporal-polyfill';
import { WINDOWS_TO_IANA_MAP } from 'windows-iana';
import { quoteCell } from './cells.js';

/** The side of Greenwich on which a bare number of minutes is positive. */
export type OffsetMinutes = 'east' | 'west';

export type ZoneReading =
  /** An IANA id, or an offset such as `+05:30`. */
  | { zone: string; problem?: undefined }
  /** `why` is a sentence without its full stop. Only `unsigned-minutes` has a likely answer, which must be asked for. */
  | { zone?: undefined; problem: 'unsigned-minutes' | 'abbreviation' | 'bad-offset' | 'unknown'; why: string };

const maxZoneChars = 128;
const maxRememberedZones = 4096;

const simplify = (label: string) =>
  label
    .toLowerCase()
    .replace(/&amp;|\band\b/g, '&')
    .replace(/[^a-z\d&+-]/g, '');

/** Windows names a zone after its standard time, and people also write it with "Daylight", "Summer" or neither. */
const seasonless = (label: string) => simplify(label.replace(/ (standard|daylight|summer) time\b/i, ' time'));

const zonesByLabel = new Map<string, string>([
  ...WINDOWS_TO_IANA_MAP.filter(({ territory }) => territory === '001').map(
    ({ windowsName, iana }): [string, string] => [seasonless(windowsName), iana[0]],
  ),
  ...rails.list().map((name): [string, string] => [seasonless(name), rails.from(name)]),
]);

function ianaZone(name: string): string | undefined {
  if (!/^[a-z][\w/+ -]*$/i.test(name)) return undefined;
  try {
    return new Temporal.ZonedDateTime(0n, name.replaceAll(' ', '_')).timeZoneId;
  } catch {
    return undefined;
  }
}

/** IST is India, Ireland or Israel, and those who write EST seldom mean it in July. */
const isAbbreviation = (text: string) => /^[a-z]{2,3}t$/i.test(text);

function namedZone(name: string): string | undefined {
  if (/^(z|(etc\/)?(utc|gmt)|coordinated universal time)$/i.test(name)) return 'UTC';
  if (isAbbreviation(name)) return undefined;
  return ianaZone(zonesByLabel.get(seasonless(name)) ?? name);
}

/** The zone of an offset in minutes east, if any place on Earth has one like it. */
function offsetZone(minutes: number): string | undefined {
  if (minutes % 15 !== 0 || minutes < -12 * 60 || minutes > 14 * 60) return undefined;
  if (minutes === 0) return 'UTC';
  const twoDigits = (part: number) => String(Math.floor(part)).padStart(2, '0');
  return `${minutes < 0 ? '-' : '+'}${twoDigits(Math.abs(minutes) / 60)}:${twoDigits(Math.abs(minutes) % 60)}`;
}

/** The size of an offset, or NaN. The ranges that real offsets have in hours, minutes and seconds do not overlap. */
function offsetSize(digits: string, isSigned: boolean, isPrefixed: boolean): { minutes: number; isBare?: boolean } {
  const [, hours, minutes] = /^(\d\d?):([0-5]\d)(?::00)?$/.exec(digits) ?? /^(0\d|1[0-4])([0-5]\d)$/.exec(digits) ?? [];
  // Without a sign, 09:00 is more likely a time of day.
  if (hours) return { minutes: isSigned ? Number(hours) * 60 + Number(minutes) : Number.NaN };
  const size = Number(digits);
  if (size <= 14) return { minutes: size * 60 };
  if (isPrefixed || size < 60) return { minutes: Number.NaN };
  return size >= 3600 ? { minutes: size / 60 } : { minutes: size, isBare: true };
}

function readOffset(text: string, offsetMinutes: OffsetMinutes | undefined): ZoneReading | undefined {
  const [, prefix, sign, digits] = /^(utc|gmt)?\s*([+\u2212-])?\s*(\d[\d:.]*)$/i.exec(text) ?? [];
  if (!digits) return undefined;
  const size = offsetSize(digits, sign !== undefined, prefix !== undefined);
  const minutes = sign === undefined || sign === '+' ? size.minutes : -size.minutes;
  if (size.isBare && !offsetMinutes && offsetZone(size.minutes)) {
    const why = `${quoteCell(text)} is minutes, whose sign differs between programs. Add \`offsetMinutes: west\` if they come from JavaScript's getTimezoneOffset(), or \`offsetMinutes: east\` if India is 330, as in Flutter`;
    return { problem: 'unsigned-minutes', why };
  }
  const zone = offsetZone(size.isBare && offsetMinutes === 'west' ? -minutes : minutes);
  return zone
    ? { zone }
    : { problem: 'bad-offset', why: `${quoteCell(text)} is not an offset such as +05:30 or UTC-8` };
}

/** Whether a zone has this offset in winter or in summer. */
function hasOffset(zone: string, offset: string | undefined): boolean {
  const year = new Date().getUTCFullYear();
  const offsetIn = (month: number) => Temporal.ZonedDateTime.from({ timeZone: zone, year, month, day: 15 }).offset;
  return [offsetIn(1), offsetIn(7)].includes(offset === 'UTC' ? '+00:00' : (offset ?? ''));
}

/**
 * A label such as `(GMT+01:00) Amsterdam, Berlin` or `Europe/Paris (UTC+1)`. The offset alone would miss daylight
 * saving, so a place must be known. In a list, the offset tells La Paz in Mexico from La Paz in Bolivia.
 */
function labelledZone(text: string): string | undefined {
  const [label, offsetText] = /\(?\b((?:utc|gmt)(?:\s*[+\u2212-]\s*\d[\d:.]*)?)\)?/i.exec(text) ?? [];
  if (!label || !offsetText) return undefined;
  const offset = namedZone(offsetText) ?? readOffset(offsetText, undefined)?.zone;
  const places = text.replace(label, '').replace(/^[\s:–-]+|[\s:–-]+$/g, '');
  if (places === '') return offset;
  const listed = places.split(/,| - /).flatMap((place) => namedZone(place.trim()) ?? []);
  return namedZone(places) ?? listed.find((zone) => hasOffset(zone, offset));
}

function readText(text: string, offsetMinutes: OffsetMinutes | undefined): ZoneReading {
  const offset = readOffset(text, offsetMinutes);
  if (offset) return offset;
  const zone = namedZone(text) ?? labelledZone(text);
  if (zone) return { zone };
  if (!isAbbreviation(text)) return unknown(text);
  return { problem: 'abbreviation', why: `${quoteCell(text)} may mean several zones. Use a name such as Europe/Paris` };
}

function unknown(text: string): ZoneReading {
  return { problem: 'unknown', why: `${quoteCell(text)} is not a zone such as Europe/Paris or +05:30` };
}

/** Makes the function that reads a cell. An audience has few spellings and many rows, so it remembers them. */
export function zoneReader(offsetMinutes?: OffsetMinutes): (value: unknown) => ZoneReading {
  const remembered = new Map<string, ZoneReading>();
  return (value) => {
    const text = typeof value === 'object' ? JSON.stringify(value) : String(value);
    if (text.length > maxZoneChars) return unknown(text);
    let reading = remembered.get(text);
    if (!reading) {
      reading = readText(text.trim(), offsetMinutes);
      if (remembered.size >= maxRememberedZones) remembered.clear();
      remembered.set(text, reading);
    }
    return reading;
  };
}
