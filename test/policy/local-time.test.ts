import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { localStart, localTimeText, nightEndsAtMs, nightStartsAtMs } from '../../src/policy/local-time.js';

const ms = (time: string) => Date.parse(`${time}Z`);
const newYork = 'America/New_York';

describe('localStart', () => {
  test.each([
    ['later today', newYork, 540, '2030-01-10T12:00', '2030-01-10T14:00'],
    ['passed 59 minutes ago', newYork, 540, '2030-01-10T14:59', '2030-01-10T14:59'],
    ['passed an hour ago', newYork, 540, '2030-01-10T15:00', '2030-01-11T14:00'],
    ['passed just before midnight', 'UTC', 1425, '2030-01-11T00:15', '2030-01-11T00:15'],
    ['after the clocks go forward', newYork, 540, '2030-03-09T20:00', '2030-03-10T13:00'],
    ['in the gap', newYork, 150, '2030-03-10T03:00', '2030-03-10T07:00'],
    ['in the fold', newYork, 90, '2030-11-03T03:00', '2030-11-03T05:30'],
    ['in a gap at midnight', 'America/Sao_Paulo', 0, '2018-11-03T20:00', '2018-11-04T03:00'],
    ['at an offset', '+05:45', 540, '2030-01-10T00:00', '2030-01-10T03:15'],
  ])('a time %s', (_, zone, minute, from, expected) => {
    expect(localStart(zone, { minuteOfDay: minute }, ms(from)).startMs).toBe(ms(expected));
  });

  test('gives a daily job each date once, whatever its drift and across a change of the clocks', () => {
    const runs = fc.record({
      zone: fc.constantFrom(newYork, 'Europe/London', 'Australia/Lord_Howe', 'Asia/Tokyo'),
      firstDay: fc.constantFrom('2030-03-07', '2030-03-28', '2030-04-04', '2030-10-03', '2030-10-24', '2030-10-31'),
      minutesLate: fc.integer({ min: -90, max: 200 }),
      drifts: fc.array(fc.integer({ min: -20, max: 20 }), { minLength: 7, maxLength: 7 }),
    });
    const property = fc.property(runs, ({ zone, firstDay, minutesLate, drifts }) => {
      const nineMs = localStart(zone, { minuteOfDay: 540, date: firstDay }, 0).startMs;
      const taken = [];
      const days = drifts.map((drift, day) => {
        const fromMs = nineMs + (day * 1440 + minutesLate + drift) * 60_000;
        const { date, startMs } = localStart(zone, { minuteOfDay: 540 }, fromMs, taken.slice(-2));
        taken.push(date);
        return Date.parse(localTimeText(zone, startMs).slice(0, 10)) / 86_400_000 - day;
      });
      expect(new Set(days).size).toBe(1);
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });
});

describe('night hours', () => {
  const night = { fromMinute: 22 * 60, toMinute: 8 * 60 };

  test('include their first moment and not their last, on the night that the clocks change', () => {
    const [start, end] = [ms('2030-03-10T03:00'), ms('2030-03-10T12:00')];
    const moments = [start - 1, start, end - 1, end, start];
    expect(moments.map((now) => nightEndsAtMs(newYork, night, now))).toEqual([undefined, end, end, undefined, end]);
    expect(nightStartsAtMs(newYork, night, start - 1)).toBe(start);
    expect(nightStartsAtMs(newYork, night, start + 1)).toBe(start);
    expect(nightStartsAtMs(newYork, night, end)).toBe(ms('2030-03-11T02:00'));
  });

  test('of no length never come', () => {
    expect(nightEndsAtMs('UTC', { fromMinute: 0, toMinute: 0 }, 0)).toBeUndefined();
    expect(nightStartsAtMs('UTC', { fromMinute: 0, toMinute: 0 }, 0)).toBe(Infinity);
  });

  test('agree with the wall clock, in whatever order they are asked for', () => {
    const zones = fc.constantFrom(newYork, 'Europe/London', 'Australia/Lord_Howe', 'Pacific/Kiritimati');
    const nights = fc.constantFrom(night, { fromMinute: 0, toMinute: 360 }, { fromMinute: 780, toMinute: 900 });
    const times = fc.integer({ min: 0, max: 35 * 1440 }).map((minute) => ms('2030-03-08T00:00') + minute * 60_000);
    const property = fc.property(zones, nights, times, (timeZone, hours, now) => {
      const minuteAt = (at: number) => {
        const [hour, minute] = new Date(at).toLocaleTimeString('en-GB', { timeZone }).split(':');
        return Number(hour) * 60 + Number(minute);
      };
      const sinceDusk = (minute: number) => (minute - hours.fromMinute + 1440) % 1440;
      const end = nightEndsAtMs(timeZone, hours, now);
      expect(end !== undefined).toBe(sinceDusk(minuteAt(now)) < sinceDusk(hours.toMinute));
      expect(minuteAt(nightStartsAtMs(timeZone, hours, now))).toBe(hours.fromMinute);
      if (end !== undefined) expect(minuteAt(end)).toBe(hours.toMinute);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
