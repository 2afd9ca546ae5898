import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { compileWhere } from '../../src/audience/index.js';
import { loadTemplate } from '../../src/message/templates/template.js';

async function print(body, fields) {
  return (await loadTemplate({ data: { body } })).render(fields).data.body;
}

describe('templates and filters read a cell as the same time', () => {
  test.each([
    '2027-03-14T18:30Z',
    '2027-03-14 18:30:00',
    '2027-03-14 18:30:00.000000 UTC',
    '2027-03-14 20:30:00+02',
    '2027-03-14T13:00:00-0530',
    '2027-03-14T19:30+01:00[Europe/Paris]',
    '2027/3/14 6:30 PM',
    '14.03.2027 18:30',
    '3/14/2027, 6:30:00\u202fpm',
    '14-Mar-2027 18:30',
    'March 14th, 2027 at 18:30',
    'Sun, 14 Mar 2027 18:30:00 GMT',
    'Sun Mar 14 2027 19:30:00 GMT+0100 (Central European Standard Time)',
    '2027年3月14日 18:30',
    '1805049000',
    '1805049000.0',
    '1805049000000000',
    1805049000000,
    new Date(1805049000000),
  ])('%s', async (at) => {
    expect(await print('{{ at | date: "%F %T" }}', { at })).toBe('2027-03-14 18:30:00');
    expect(compileWhere(['at>2027-03-14T18:29Z', 'at<2027-03-14T18:31Z'], 0).test({ at })).toBe(true);
  });

  test.each([
    ['04.03.2027', /day or its month first/],
    ['3/4/2027', /day or its month first/],
    ...['46450', '2027-02-30', '2027-13-01', '14.03.27', '2027-03-14 25:00', '2027-03-14 18:30 IST', 'soon 1'].map(
      (cell) => [cell, /is not a date/],
    ),
  ])('and refuse %s', async (at, cause) => {
    for (const body of ['{{ at | date: "%F" }}', '{{ at | date_to_string }}', '{% if at < "2027-06-01" %}x{% endif %}'])
      await expect(print(body, { at })).rejects.toThrow(cause);
    expect(() => compileWhere(['at>2027-01-01'], 0).test({ at })).toThrow(cause);
  });
});

describe('zones', () => {
  const inZone = '{{ at | date: "%d %b %H:%M", zone }}';
  const at = '2027-06-30T21:00:00Z';

  test.each([
    [-28800, '30 Jun 13:00'],
    [2, '30 Jun 23:00'],
    ['7200', '30 Jun 23:00'],
    ['UTC+5:30', '01 Jul 02:30'],
    ['Eastern Time (US & Canada)', '30 Jun 17:00'],
    ['Asia/Tokyo', '01 Jul 06:00'],
  ])('%s is read as local time reads it', async (zone, expected) => {
    expect(await print(inZone, { at, zone })).toBe(expected);
  });

  test.each([330, 'IST', 'Mars/Olympus'])('%s is refused', async (zone) => {
    await expect(print(inZone, { at, zone })).rejects.toThrow(`"${zone}"`);
  });

  test('a zone can be printed', async () => {
    expect(await print('{{ at | date: "%Z %z %%Z", "Asia/Tokyo" }}', { at })).toBe('Asia/Tokyo +0900 %Z');
  });

  test.for([
    ['Europe/Berlin', '2027-03-28T02:30Z', '2027-03-28 02:30 Sun 1806201000'],
    ['America/Santiago', '2027-09-05', '2027-09-05 00:00 Sun 1820102400'],
  ])('a machine in %s prints the hour that its clocks skip', async ([own, at, expected], { onTestFinished }) => {
    vi.stubEnv('TZ', own);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(new Date(at).getTimezoneOffset()).not.toBe(0);
    expect(await print('{{ at | date: "%F %R %a %s" }}', { at })).toBe(expected);
  });

  test('a plain date is the same day everywhere', async () => {
    const template = await loadTemplate({ data: { day: '{{ day | date: "%F", zone }}' } });
    const days = fc.date({ min: new Date('2020-01-01'), max: new Date('2040-01-01'), noInvalidDate: true });
    const zones = fc.constantFrom('America/New_York', 'America/Santiago', 'Pacific/Kiritimati', -12);
    const staysPut = (date, zone) => {
      const day = date.toISOString().slice(0, 10);
      expect(template.render({ day, zone }).data.day).toBe(day);
    };
    fc.assert(fc.property(days, zones, staysPut), { seed: 1 });
  });
});

test.each([
  ['a < "2027-04-01"', '15.03.2027', true],
  ['a < "2027-04-01"', undefined, false],
  ['a > "2027-03-01T12:00Z"', '2027-03-01 13:00+02', false],
  ['a >= "4.9.0"', '4.10.1', true],
  ['a >= "4.10.0"', '4.2', false],
  ['a == true', '1', true],
  ['a == true', 1, true],
  ['a != true', 'Y', false],
  ['a == false', 'no', true],
  ['a == 1', 'TRUE', true],
  ['a == true', undefined, false],
])('a template finds that %s for %s is %s', async (condition, a, expected) => {
  expect(await print(`{% if ${condition} %}true{% else %}false{% endif %}`, { a })).toBe(String(expected));
});

test('a long number in a cell of JSON keeps its digits', async () => {
  expect(await print('{{ order.id }}', { order: '{"id":9007199254740993}' })).toBe('9007199254740993');
});
