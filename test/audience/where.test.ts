import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { compileWhere } from '../../src/audience/index.js';
import { readFilter, writeFilter } from '../../src/contract/filters.js';

const now = Date.parse('2027-03-31T12:00Z');

/** The cells that pass a filter. */
function kept(expression, cells) {
  const [filter] = compileWhere([expression], now).filters;
  return cells.filter((cell) => filter.test(cell));
}

describe('filters', () => {
  const fields = {
    plan: 'Pro',
    age: '9',
    on: 't',
    seen: '2024-03-01 10:00:00+02',
    app: '1.10.0',
    city: 'A, B',
    lists: '{muted,"new, \\"user\\"",v1.2,café,news}',
    python: "['a b', 'c']",
    tags: { of: ['a', 'b'] },
  };

  test.each([
    ['plan=pro', true],
    ['plan = free, pro', true],
    ['plan!=free,pro', false],
    ['age<10', true],
    ['age>=9.5', false],
    ['on=true', true],
    ['seen<=2024-03-01T08:00Z', true],
    ['seen>2024-03-02', false],
    ['app>1.9.0', true],
    ['city="A, B"', true],
    ['tags.of=b', true],
    ['lists=news', true],
    ['lists!=muted', false],
    ['lists=café', true],
    [`lists='new, "user"'`, true],
    ['python=a b', true],
    ['absent=', true],
    ['absent!=x', true],
    ['absent<5', false],
  ])('%s is %s', (expression, expected) => {
    expect(compileWhere([expression], now).test(fields)).toBe(expected);
  });

  test('all must hold', () => {
    const where = compileWhere(['plan=pro', 'age>1', 'age>20'], now);
    expect(where.columns).toEqual(['plan', 'age']);
    expect([where.test(fields), where.test({ ...fields, age: 21 }), where.test(undefined)]).toEqual([
      false,
      true,
      false,
    ]);
  });

  test.each(['plan', '=pro', 'age>', 'age=>3', 'age>1,2', 'a=1 and b=2', 'seen>01/02/2024'])('refuses %s', (text) => {
    expect(() => compileWhere([text], now)).toThrow(/filter/);
  });

  test('a value that cannot be ordered is an error', () => {
    expect(() => compileWhere(['seen>2024-01-15'], now).test({ seen: '01/02/2024' })).toThrow(/"01\/02\/2024"/);
  });
});

test.for(['ｐｒｏ', 'Pro.', 'pro。'])('a filter knows a word that was typed as %s', (plan) => {
  expect([compileWhere(['plan=pro'], now).test({ plan }), compileWhere(['plan!=pro'], now).test({ plan })]).toEqual([
    true,
    false,
  ]);
});

describe('flags', () => {
  const set = ['true', 'TRUE', 't', '1', '1.0', 'yes', 'Y', 'on', true, 1];
  const unset = ['false', 'f', '0', 'No', 'n', 'off', false, 0];

  test('true and false match every spelling', () => {
    expect(kept('out=true', [...set, ...unset, ''])).toEqual(set);
    expect(kept('out!=true', [...set, ...unset, ''])).toEqual([...unset, '']);
    expect(kept('out=false,', [...set, ...unset, undefined])).toEqual([...unset, undefined]);
  });

  test('another spelling in the filter matches true, and is in doubt beside a third', () => {
    expect(kept('out!=1', ['1', 't', true, 'false', '2'])).toEqual(['false', '2']);
    expect(() => kept('out!=Y', ['1'])).toThrow(/"1" may mean the same as Y; write true/);
    expect(kept('gender="f"', ['F', 'm', 'n'])).toEqual(['F']);
  });

  test('a value that is no flag is an error, unless the filter names such values too', () => {
    expect(() => kept('out!=true', ['WAHR'])).toThrow(/"out", "WAHR" is not a flag/);
    expect(kept('out!=true,pending', ['1', 'pending', 'later', '0'])).toEqual(['later', '0']);
  });
});

describe('dates', () => {
  test('a span counts from the time that is given', () => {
    const recent = ['2027-03-01T12:00:01Z', '2027-03-02', '20 March 2027', now / 1000, String(now), new Date(now)];
    const stale = ['2027-03-01T13:00+01:00', '2026-12-31', '1700000000', '', null];
    expect(kept('seen>-30d', [...recent, ...stale])).toEqual(recent);
    expect(kept('ends<+2h', ['2027-03-31 13:59', '2027-03-31 14:00'])).toEqual(['2027-03-31 13:59']);
    expect(kept('ends>=now', ['2027-03-31', '2027-04-01'])).toEqual(['2027-04-01']);
  });

  test('a day equals every spelling of it, and every time on it', () => {
    const same = ['2027-03-14', '14.03.2027', '3/14/2027', 'March 14, 2027', '2027-03-14T23:59:59Z'];
    expect(kept('due=2027-03-14', [...same, '2027-03-15'])).toEqual(same);
    expect(() => kept('due!=2027-03-04', ['04.03.2027'])).toThrow(/day or its month first/);
  });

  test('a code with dashes is no date', () => {
    expect(kept('code=20-45-77,123-456-789', ['20-45-77', '1-2-3', '123-456-789'])).toEqual([
      '20-45-77',
      '123-456-789',
    ]);
  });

  test('times of day are ordered as times', () => {
    expect(kept('slot>=14:30', ['9:00', '14:30:00', '3:00 PM'])).toEqual(['14:30:00', '3:00 PM']);
  });
});

describe('versions', () => {
  test.each(['app>=4.10.0', 'app>=v4.10'])('%s leaves out 4.2', (filter) => {
    expect(kept(filter, ['4.2', '4.9.9', '4.10', 'v4.10.1', '4.11 (311)', '5'])).toEqual([
      '4.10',
      'v4.10.1',
      '4.11 (311)',
      '5',
    ]);
  });

  test.each([
    ['app>=4.10', '4.2', '4.10.0'],
    ['app>=4.10', '4.2.1', '4.10.0'],
    ['appVersion>=4.9', '4.10', '4.9.0'],
    ['os_ver<17.11', '17.2', '17.11.0'],
  ])('%s is refused for %s', (filter, cell, advice) => {
    expect(() => kept(filter, [cell])).toThrow(`write the bound as ${advice}`);
  });

  test('prices stay numbers', () => {
    expect(kept('price>=9.50', ['9.49', '9.50', '12.00'])).toEqual(['9.50', '12.00']);
    expect(kept('price>=+9.50', ['9.6'])).toEqual(['9.6']);
    expect(kept('rating>=4.5', ['4.25', '4.75'])).toEqual(['4.75']);
  });
});

test.each([
  ['seen>30d', '2027-03-01'],
  ['seen>-1M', '2027-03-01'],
  ['seen>yesterday', '2027-03-01'],
  ['seen>2027-02-30', '2027-03-01'],
  ['seen>-30d', '46450'],
  ['seen>1.2.0', '2027-03-01'],
  ['age>=eighteen', '9'],
  ['spend>$5', '$1,200'],
  ['app>=4.10.0', 'unknown'],
  ['slot>14:30', 'noon'],
])('%s cannot be meant for %s', (filter, cell) => {
  expect(() => kept(filter, [cell])).toThrow(/^In the filter on/);
});

test('words are ordered as words, and NULL is a missing value in a filter too', () => {
  expect(kept('name>=m', ['Ada', 'Zoé'])).toEqual(['Zoé']);
  expect(kept('name!=NULL', ['NULL', '', 'Ada'])).toEqual(['Ada']);
});

describe('a written filter', () => {
  test('says exactly its value and its column', () => {
    const city = writeFilter({ column: 'City', operator: '=', values: ['Washington, DC'] });
    const spend = writeFilter({ column: 'Spend (>30d)', operator: '>=', values: ['5'] });
    const where = compileWhere([city, spend], now);
    const rows = [
      ['Washington, DC', '5'],
      ['Washington', '5'],
      ['DC', '5'],
      ['Washington, DC', '4'],
    ];
    expect(rows.filter(([City, spent]) => where.test({ City, 'Spend (>30d)': spent }))).toEqual([rows[0]]);
  });

  test('reads back as its parts', () => {
    const unit = fc.constantFrom(...'a ,"\'‘’“”=!<>\n', ' and ', '||');
    const parts = fc.record({
      column: fc.string({ unit, minLength: 1 }),
      operator: fc.constantFrom('=', '!='),
      values: fc.array(fc.string({ unit }), { minLength: 1 }),
    });
    const readsBack = (given) => {
      const read = readFilter(writeFilter(given));
      expect({ ...read, values: read.values.map(({ text }) => text) }).toEqual({ ...given });
    };
    fc.assert(fc.property(parts, readsBack), { seed: 1, numRuns: 1000 });
  });

  test('with a quote left open is refused', () => {
    expect(() => readFilter('city="Washington, DC')).toThrow(/Cannot read the filter/);
  });
});
