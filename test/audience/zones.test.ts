import rails from 'rails-timezone';
import { expect, test } from 'vitest';
import { zoneReader } from '../../src/message/cells/zones.js';
import { A, read } from './support.js';

const readZone = zoneReader();
const newYork = 'America/New_York';

test.each([
  [newYork, [newYork, 'america/new_york', ' AMERICA/NEW YORK ']],
  ['Asia/Kolkata', ['asia/kolkata', '(GMT+05:30) Asia/Kolkata', 'Asia/Kolkata (UTC+5:30)']],
  ['Etc/GMT+5', ['etc/gmt+5']],
  ['UTC', ['utc', 'Z', 'GMT', 'Etc/UTC', 0, '-00:00', 'UTC+0', '(UTC) Coordinated Universal Time']],
  ['+05:30', ['+05:30', '+0530', 'UTC+5:30', 'GMT +05:30', 5.5, '5.5', 19800, '+05:30:00', '(GMT+05:30)']],
  ['-08:00', ['UTC-8', '-0800', '\u221208:00', -8, '-08', -28800, '-28800']],
  ['+02:00', ['GMT+2', 2, '+7200']],
  ['+05:45', [5.75]],
  ['+14:00', [14, '+1400', 50400]],
  [newYork, ['Eastern Time (US & Canada)', 'Eastern Standard Time', 'Eastern Daylight Time', 'eastern time']],
  ['America/Los_Angeles', ['(GMT-08:00) Pacific Time (US & Canada)', '(UTC-08:00) Pacific Time (US and Canada)']],
  ['Europe/London', ['London', 'GMT Standard Time', '(GMT+00:00) London']],
  ['Europe/Amsterdam', ['(UTC+01:00) Amsterdam, Berlin, Bern, Rome, Stockholm, Vienna']],
  ['America/Mazatlan', ['(UTC-07:00) La Paz, Mazatlan']],
])('reads %s', (zone, values) => {
  expect(values.map((value) => readZone(value).zone)).toEqual(values.map(() => zone));
});

test('reads every label of Rails', () => {
  expect(rails.list().filter((label) => !readZone(label).zone)).toEqual([]);
});

test.each([
  [
    'unknown',
    ['', 'Mars/Olympus', '(GMT+01:00) Atlantis', '2030-01-01T00:00Z', 'x'.repeat(1e6), null, {}, true, Number.NaN],
  ],
  ['abbreviation', ['IST', 'est', 'CEST']],
  ['bad-offset', ['09:00', '0530', 15, 30, 530, 900, 5.3, -13, '+15:00', '+05:31', 'UTC+330', 3.6e6]],
  ['unsigned-minutes', [330, -480, '120', 840]],
])('says why it cannot read a zone: %s', (problem, values) => {
  expect(values.map((value) => readZone(value).problem)).toEqual(values.map(() => problem));
});

test('bare minutes, and nothing else, take the sign that is stated', () => {
  const zones = (side, values) => values.map((value) => zoneReader(side)(value).zone);
  expect(zones('east', [330, -480, 120, 345, 840])).toEqual(['+05:30', '-08:00', '+02:00', '+05:45', '+14:00']);
  expect(zones('west', [-330, 480, -840, '+02:00', -28800])).toEqual([
    '+05:30',
    '-08:00',
    '+14:00',
    '+02:00',
    '-08:00',
  ]);
});

test('an IANA column beats an offset column, in each row that has one', async () => {
  const records = [newYork, ''].map((name) => ({ token: A, timezone: '-18000', timezone_id: name }));
  for (const content of [
    `token,timezone,timezone_id\n${A},-18000,${newYork}\n${A},-18000,\n`,
    JSON.stringify(records),
  ]) {
    const rows = await read(content, { roles: { zone: true } });
    expect(rows.map(({ fields }) => fields?.$zone)).toEqual([newYork, '-18000']);
  }
});
