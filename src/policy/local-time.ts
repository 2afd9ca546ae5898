import { Temporal } from 'temporal-polyfill';

/** Minutes after local midnight. The night includes its first minute and not its last; equal times mean no night. */
export interface Night {
  fromMinute: number;
  toMinute: number;
}

/** Someone whose 09:00 passed a moment ago would rather hear now than tomorrow. */
const graceMs = 3_600_000;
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

const starts = new Map<string, { minuteOfDay: number; fromMs: number; startMs: number }>();

/** The next time that the zone's clocks show `minuteOfDay`, or `fromMs` if they did less than an hour before it. */
export function localStartMs(zone: string, minuteOfDay: number, fromMs: number): number {
  const last = starts.get(zone);
  if (last?.minuteOfDay === minuteOfDay && last.fromMs === fromMs) return last.startMs;
  for (let date = zoned(zone, fromMs - graceMs).toPlainDate(); ; date = date.add({ days: 1 })) {
    const atMs = wallClockMs(zone, date, minuteOfDay);
    if (atMs > fromMs - graceMs) {
      return remember(starts, zone, { minuteOfDay, fromMs, startMs: Math.max(atMs, fromMs) }).startMs;
    }
  }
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
