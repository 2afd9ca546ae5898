import { Temporal } from 'temporal-polyfill';

/** Minutes after local midnight. The night includes its first minute and not its last; equal times mean no night. */
export interface Night {
  fromMinute: number;
  toMinute: number;
}

/** A time on each zone's own clocks. */
export interface LocalTime {
  minuteOfDay: number;
  /** Such as `2027-03-01`. Without it, each zone's next such time is meant. */
  date?: string;
}

export interface LocalStart {
  /** The local date that it is for. A start that is a little late keeps that date, even past midnight. */
  date: string;
  startMs: number;
  /** Its date was given, and the time is too long past. `startMs` is then that past time. */
  missed: boolean;
}

/** Someone whose 09:00 passed a moment ago would rather hear now than tomorrow. */
const graceMs = 3_600_000;
/**
 * For a job that reached a zone yesterday, and would otherwise skip today. Its start may have been at the very end of
 * the grace, and may since have drifted by 40 minutes and been moved an hour by daylight saving.
 */
const dailyGraceMs = 3 * 3_600_000;
const maxCacheEntries = 4096;

function remember<Key, Entry>(cache: Map<Key, Entry>, key: Key, entry: Entry): Entry {
  if (cache.size >= maxCacheEntries) cache.clear();
  cache.set(key, entry);
  return entry;
}

function zoned(zone: string, epochMs: number): Temporal.ZonedDateTime {
  return Temporal.Instant.fromEpochMilliseconds(Math.floor(epochMs)).toZonedDateTimeISO(zone);
}

/** When the wall clock first shows this time on this date or, if it jumps over it, the moment of the jump. */
function wallClockMs(zone: string, date: Temporal.PlainDate, minuteOfDay: number): number {
  const wall = date.toPlainDateTime().add({ minutes: minuteOfDay });
  const earlier = wall.toZonedDateTime(zone, { disambiguation: 'earlier' });
  const jump = earlier.toPlainDateTime().equals(wall) ? null : earlier.getTimeZoneTransition('next');
  return (jump ?? earlier).epochMilliseconds;
}

/** The first date whose time is still to come or within the grace, and on which the job has not reached the zone. */
function nextDate(zone: string, minuteOfDay: number, fromMs: number, taken: readonly string[]): Temporal.PlainDate {
  for (let date = zoned(zone, fromMs - dailyGraceMs).toPlainDate(); ; date = date.add({ days: 1 })) {
    if (taken.includes(date.toString())) continue;
    const hadDayBefore = taken.includes(date.subtract({ days: 1 }).toString());
    const lateMs = fromMs - wallClockMs(zone, date, minuteOfDay);
    if (lateMs < (hadDayBefore ? dailyGraceMs : graceMs)) return date;
  }
}

/** When a zone starts, at `fromMs` or later. `taken` are the dates that earlier runs of the job have for it. */
export function localStart(zone: string, time: LocalTime, fromMs: number, taken: readonly string[] = []): LocalStart {
  const date = time.date ?? nextDate(zone, time.minuteOfDay, fromMs, taken).toString();
  const atMs = localTimeMs(zone, date, time.minuteOfDay);
  const missed = time.date !== undefined && fromMs - atMs >= graceMs;
  return { date, startMs: missed ? atMs : Math.max(atMs, fromMs), missed };
}

export function localTimeMs(zone: string, date: string, minuteOfDay: number): number {
  return wallClockMs(zone, Temporal.PlainDate.from(date), minuteOfDay);
}

/** What the zone's clocks show, such as `2027-03-01T09:00`. */
export function localTimeText(zone: string, epochMs: number): string {
  return zoned(zone, epochMs).toPlainDateTime().toString({ smallestUnit: 'minute' });
}

/** A night, and the day that leads up to it. */
interface Cycle {
  dayStartMs: number;
  nightStartMs: number;
  nightEndMs: number;
}

const endlessDay: Cycle = { dayStartMs: -Infinity, nightStartMs: Infinity, nightEndMs: Infinity };

function findCycle(zone: string, { fromMinute, toMinute }: Night, nowMs: number): Cycle {
  if ((toMinute - fromMinute) % 1440 === 0) return endlessDay;
  let dayStartMs = -Infinity;
  // Three days back there is always a night that has ended, which is where today's day began.
  for (let date = zoned(zone, nowMs).toPlainDate().subtract({ days: 3 }); ; date = date.add({ days: 1 })) {
    const nightStartMs = wallClockMs(zone, date, fromMinute);
    const nightEndMs = wallClockMs(zone, date, toMinute > fromMinute ? toMinute : toMinute + 1440);
    if (nightEndMs > nowMs && nightEndMs > nightStartMs) return { dayStartMs, nightStartMs, nightEndMs };
    if (nightEndMs <= nowMs) dayStartMs = nightEndMs;
  }
}

const cycles = new Map<number, Map<string, Cycle>>();

function cycleAt(zone: string, night: Night, nowMs: number): Cycle {
  const hours = night.fromMinute * 2048 + night.toMinute;
  const byZone = cycles.get(hours) ?? remember(cycles, hours, new Map<string, Cycle>());
  const cycle = byZone.get(zone);
  if (cycle && nowMs >= cycle.dayStartMs && nowMs < cycle.nightEndMs) return cycle;
  return remember(byZone, zone, findCycle(zone, night, nowMs));
}

/** When the night in progress ends. Undefined by day. */
export function nightEndsAtMs(zone: string, night: Night, nowMs: number): number | undefined {
  const cycle = cycleAt(zone, night, nowMs);
  return nowMs >= cycle.nightStartMs ? cycle.nightEndMs : undefined;
}

/** By day, when the coming night starts. By night, when it started, so it is never safe to send at or after this. */
export function nightStartsAtMs(zone: string, night: Night, nowMs: number): number {
  return cycleAt(zone, night, nowMs).nightStartMs;
}
