import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { compileWhere, narrow, type ReadOptions, readAudience } from '../../src/audience/index.js';
import { A, B, read } from './support.js';

const csv = `token, First Name ,Language,TZ,lane,tags\n${A},Zoé,fr,-28800,urgent,"{""plan"":""pro""}"\n${B},\\N,NULL,,,\n`;
const first = { token: A, firstName: 'Zoé', language: 'fr', tz: '-28800', lane: 'urgent', tags: { plan: 'pro' } };
const json = JSON.stringify([first, { token: B, firstName: null }]);

describe.each([
  ['CSV', csv],
  ['JSON', json],
])('fields from %s', (_, content) => {
  const options: ReadOptions = {
    keep: ['first_name', 'tags.plan', 'absent', 'constructor'],
    roles: { locale: true, zone: true, priority: 'Lane' },
  };

  test('are kept under the names asked for', async () => {
    const [full, bare] = await read(content, options);
    expect(full.fields).toEqual({
      first_name: 'Zoé',
      'tags.plan': 'pro',
      $locale: 'fr',
      $zone: '-28800',
      $priority: 'urgent',
    });
    expect(bare).not.toHaveProperty('fields');
  });

  test('say which columns were used', async () => {
    const audience = readAudience({ name: 'input', bytes: Readable.from([Buffer.from(content)]) }, options);
    for await (const _ of audience.batches);
    const [{ target, id, locale, zone, priority, absent }] = audience.columns;
    expect([target, id, locale, zone, priority].join('|').toLowerCase()).toBe('token||language|tz|lane');
    expect(absent).toEqual(['absent', 'constructor']);
  });

  test('narrow gives what reading would', async () => {
    const all = await read(content, { keep: 'all' });
    expect(all[0].fields).toMatchObject({ lane: 'urgent', $locale: 'fr', $zone: '-28800' });
    for (const asked of [options, {}, { keep: ['token'] }]) {
      expect(narrow(all, asked)).toStrictEqual(await read(content, asked));
    }
  });

  test.each([{ require: ['lame'] }, { roles: { zone: 'lame' } }, { idColumn: 'lame' }])(
    '%j must exist',
    async (asked) => {
      await expect(read(content, asked)).rejects.toThrow(/no column "lame".*"lane"/);
    },
  );

  test('a mistyped path inside a column is an error too', async () => {
    await expect(read(content, { require: ['tags.plam'] })).rejects.toThrow(/no column "tags.plam"/);
    expect(await read(content, { require: ['tags.plan'] })).toHaveLength(2);
  });
});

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
    expect(compileWhere([expression]).test(fields)).toBe(expected);
  });

  test('all must hold', () => {
    const where = compileWhere(['plan=pro', 'age>1', 'age>20']);
    expect(where.columns).toEqual(['plan', 'age']);
    expect([where.test(fields), where.test({ ...fields, age: 21 }), where.test(undefined)]).toEqual([
      false,
      true,
      false,
    ]);
  });

  test.each(['plan', '=pro', 'age>', 'age=>3', 'age>1,2', 'a=1 and b=2', 'seen>01/02/2024'])('refuses %s', (text) => {
    expect(() => compileWhere([text])).toThrow(/filter/);
  });

  test('a value that cannot be ordered is an error', () => {
    expect(() => compileWhere(['seen>2024-01-15']).test({ seen: '01/02/2024' })).toThrow(/"01\/02\/2024"/);
  });
});

test.for(['ｐｒｏ', 'Pro.', 'pro。'])('a filter knows a word that was typed as %s', (plan) => {
  expect([compileWhere(['plan=pro']).test({ plan }), compileWhere(['plan!=pro']).test({ plan })]).toEqual([
    true,
    false,
  ]);
});
