import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { narrow, type ReadOptions, readAudience } from '../../src/audience/index.js';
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
