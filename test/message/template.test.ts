import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { compileMessage } from '../../src/message/encode/encode.js';
import { loadTemplate, localeField } from '../../src/message/templates/template.js';

const target = { kind: 'token', target: 't' } as const;
const options = { validateOnly: false };
const attempt = { nowMs: 1e12, expiresAtMs: 1e12 + 60_000, replaceKey: 'key' };
const withBody = (body: string) => loadTemplate({ notification: { body } });

describe('Liquid', () => {
  test.each([
    ['Hi {{ name }}', { name: 'Zoë' }, 'Hi Zoë'],
    ['Hi {{ name | upcase | default: "you" }}', { name: ' ' }, 'Hi you'],
    ['Hi {{ nick | default: name }}', { name: 'A' }, 'Hi A'],
    ['Hi{{ name | prepend: " " | default: "" }}!', {}, 'Hi!'],
    ['{{ First Name | upcase }} {{ ["Last Name"] }}', { 'First Name': 'a', 'Last Name': 'b' }, 'A b'],
    ['{% if a %}{{ Line 2 }}{% endif %}', { a: 1, 'Line 2': 'x' }, 'x'],
    ['{{ n }} {{ ok }} {{ user.city }}', { n: 0, ok: false, user: { city: 'Oslo' } }, '0 false Oslo'],
    ['Hi{% if name %} {{ name }}{% endif %}', { name: '' }, 'Hi'],
    ['Hi{% if name != "" %} {{ name }}{% endif %}', { name: null }, 'Hi'],
    ['Hi{% if name != blank %} {{ name }}{% endif %}', {}, 'Hi'],
    ['item{% unless n == 1 %}s{% endunless %}', { n: '1' }, 'item'],
    ['{% assign gap = " " %}{% for x in xs %}{{ x.n }}{{ gap }}{% endfor %}', { xs: [{ n: 1 }, { n: 2 }] }, '1 2 '],
    ['{{ name }}', { name: '{{ secret }}', secret: 'x' }, '{{ secret }}'],
    ['{% raw %}{{ a b }}{% endraw %}', {}, '{{ a b }}'],
    ['a {{- name -}} b', { name: 'x' }, 'axb'],
    ['{{ name }}', { name: 'a\ud83d' }, 'a'],
    ['item{% if n != 1 %}s{% endif %}', { n: '2' }, 'items'],
    ['{% if name != blank and not off %}{{ name }}{% endif %}', { name: 'A' }, 'A'],
    ['{% if vip == true %}yes{% else %}no{% endif %}', { vip: 'false' }, 'no'],
    ['{% if ["First Name"] %}yes{% endif %}', { 'First Name': 'A' }, 'yes'],
    ['{{ at | date: "%H:%M" }}', { at: '2030-01-01T09:30:00Z' }, '09:30'],
    ['{% if a == true and b == true and n == 1 %}yes{% endif %}', { a: 'TRUE', b: 't', n: '1.0' }, 'yes'],
    ['{% if a %}a{% elsif b or a %}b{% elsif c %}c{% endif %}', { a: 'FALSE', b: 'false', c: 'f' }, 'c'],
    ['{% unless a %}a{% endunless %}{% if not a %}b{% endif %}', { a: 'false' }, 'ab'],
    ['{% if a >= b %}more{% endif %}{% if b > a %}less{% endif %}', { a: '10', b: '9' }, 'more'],
    ['{% if a < b %}before{% endif %}', { a: '2030-01-09', b: '2030-01-10' }, 'before'],
    ['{{ s | date: "%F" }} {{ ms | date: "%F" }}', { s: '1803891600', ms: '1803891600000' }, '2027-03-01 2027-03-01'],
    ['{% if a contains "vip" %}vip{% endif %}{{ a | join: "+" }} {{ a }}', { a: '{nonvip,b}' }, 'nonvip+b {nonvip,b}'],
    [
      '{% assign all = a | compact %}{% for x in all %}{{ x }}{% endfor %} {{ b.c }}',
      { a: '[1,2]', b: '{"c":3}' },
      '12 3',
    ],
    ['{{ user | json }}', { user: { a: 1 } }, '{"a":1}'],
  ])('renders %s', async (body, fields, expected) => {
    const template = await withBody(body);
    expect(template.missing(fields)).toBeUndefined();
    expect(template.render(fields).notification?.body).toBe(expected);
  });

  test.each([
    ['{{ name }}', {}, 'name'],
    ['{{ name | upcase }}', { name: null }, 'name'],
    ['{{ a }} {{ First Name }}', { a: 1, 'First Name': ' ' }, 'First Name'],
    ['{{ "Hi " | append: name }}', {}, 'name'],
    ['{{ nick | default: name }}', {}, 'nick'],
    ['{% if vip %}{{ user.tier }}{% endif %}', { vip: true, user: {} }, 'user.tier'],
    ['{% assign next = points | plus: 1 %}{{ next }}', {}, 'points'],
    ['{% liquid\necho name %}', {}, 'name'],
    ['{% case a %}{% when 1 %}{{ b }}{% endcase %}', { a: 1 }, 'b'],
    ['{{ size }}', { a: 1 }, 'size'],
    ['{{ constructor }}', {}, 'constructor'],
    ['{{ user.constructor.name }}', { user: {} }, 'user.constructor.name'],
  ])('finds what %s lacks', async (body, fields, name) => {
    const template = await withBody(body);
    expect(template.missing(fields)).toBe(name);
    expect(() => template.encoder(options).encode({ ...target, fields }, attempt)).toThrow(`needs "${name}"`);
  });

  test.each([
    ['{{ user }}', /user is an object/],
    ['{{ user | url_encode }}', /given an object/],
    ['{{ list | join }}', /prints an object/],
    ['{% for a in (1..1000000000) %}x{% endfor %}', /limit/],
    [
      '{% assign r = (1..99) %}{% for a in r %}{% for b in r %}{% for c in r %}{% endfor %}{% endfor %}{% endfor %}',
      /steps/,
    ],
    [
      '{% capture a %}x{% endcapture %}{% for i in (1..60) %}{% capture a %}{{a}}{{a}}{% endcapture %}{% endfor %}',
      /longer/,
    ],
  ])('cannot render %s', async (body, cause) => {
    const template = await withBody(body);
    expect(() => template.render({ user: {}, list: [{}] })).toThrow(cause);
  });

  test.each([
    [{ notification: { body: '{{ name' } }, /notification.body is not a valid Liquid/],
    [{ notification: { body: '{{ name | shout }}' } }, /shout/],
    [{ notification: { body: '{% include "package.json" %}' } }, /include/],
    [{ notification: { body: '{% render "package.json" %}' } }, /render/],
    [{ notification: { body: '{% if First Name %}x{% endif %}' } }, /stray word/],
    [{ notification: '{{ a }}' }, /must be an object/],
    [{ data: { from: '{{ a }}' } }, /reserves/],
    [{ token: '{{ token }}' }, /cannot be a template/],
    [{ data: {}, locales: { pt: { data: { n: 1 } } } }, /In locale pt, message.data.n/],
    [{ data: {}, locales: { pt_BR: {}, 'pt-br': {} } }, /same locale/],
    [{ data: {}, locales: { default: {} } }, /not a locale/],
    [{ data: {}, locales: { pt: { topic: 'a' } } }, /cannot differ/],
    [{ locales: { pt: { data: {} } } }, /nothing outside/],
  ])('refuses %j on loading', async (message, cause) => {
    await expect(loadTemplate(message)).rejects.toThrow(cause);
  });

  test('the limit on work is for a whole row, however many strings share it', async () => {
    const loop = '{% for a in (1..2000) %}{% if a == 0 %}x{% endif %}{% endfor %}';
    const withStrings = (count) =>
      loadTemplate({ data: Object.fromEntries(Array.from({ length: count }, (_, at) => [`k${at}`, loop])) });
    expect((await withStrings(1)).render({})).toEqual({ data: { k0: '' } });
    const many = await withStrings(5);
    expect(() => many.missing({})).toThrow(/more than 10000 steps/);
    expect(() => many.encoder(options).encode(target, attempt)).toThrow(/more than 10000 steps/);
  });

  test.each([
    [
      'a long list searched in a loop',
      '{% assign r = (1..9000) %}{% for a in (1..900) %}{% if r contains 0 %}{% endif %}{% endfor %}',
    ],
    [
      'a long condition in a loop',
      `{% for a in (1..900) %}{% if ${'a == 0 or '.repeat(100)}false %}{% endif %}{% endfor %}`,
    ],
    ['filters, with no tag', '{{ (1..90000) | where_exp: "a", "a == 0" | size }}'],
  ])('the limit counts %s', async (_, body) => {
    const template = await withBody(body);
    expect(() => template.render({})).toThrow(/10000 steps|1000000 characters/);
  });

  test.each([
    `{% if plan == ‘pro’ %}a{% endif %}`,
    `{% if a %}{% elsif plan != “pro” %}a{% endif %}`,
    `{{ a | default: ‘b’ }}`,
  ])('refuses the curly quotes in %s', async (body) => {
    await expect(withBody(body)).rejects.toThrow(/has curly quotes/);
  });

  test('curly quotes in text, in strings and within names are left alone', async () => {
    const template = await withBody(`“{{ Pet’s name }}” {{ a | default: "‘b’" }}{% raw %}{{ ‘c’ }}{% endraw %}`);
    expect(template.render({ 'Pet’s name': 'Rex' }).notification?.body).toBe('“Rex” ‘b’{{ ‘c’ }}');
  });

  test('refuses a notification that is blank, for all rows or for one', async () => {
    await expect(loadTemplate({ notification: { title: '', body: ' ' } })).rejects.toThrow(/notification is blank/);
    const body = '{% if offer %}{{ offer }}{% endif %} ';
    const template = await withBody(body);
    expect(template.missing({ offer: 'A' })).toBeUndefined();
    expect(() => template.missing({})).toThrow(/notification is blank for this row/);
    expect((await loadTemplate({ notification: { title: 'Hi', body } })).missing({})).toBeUndefined();
    expect((await loadTemplate({ data: { body } })).missing({})).toBeUndefined();
  });

  test('lists only the root columns that it reads', async () => {
    const body =
      '{% assign x = a.b %}{% for i in c %}{{ i }}{{ x }}{% endfor %}{{ D E | default: f }}{{ ["$locale"] }}';
    expect((await withBody(body)).columns).toEqual(['a', 'c', 'D E', 'f']);
    const plain = await loadTemplate({ message: { topic: 'news', data: { a: '{"b":{}}' } }, validate_only: true });
    expect(plain).toMatchObject({ columns: [], personalised: false, localised: false, validateOnly: true });
    expect(plain.target).toEqual({ kind: 'topic', target: 'news' });
  });

  test('checks and converts fields with a pattern after rendering', async () => {
    const template = await loadTemplate({
      notification: { title: 'T', imageUrl: '{{ image | default: "" }}' },
      android: { ttl: '{{ ttl }}s', notification: { color: '{{ color }}' } },
      apns: { payload: { aps: { badge: '{{ unread }}' } } },
    });
    const fields = { ttl: 5, color: '#112233', unread: '3' };
    const { message } = JSON.parse(template.encoder(options).encode({ ...target, fields }, attempt));
    expect(message.notification).toEqual({ title: 'T' });
    expect(message.android).toEqual({ ttl: '5s', notification: { color: '#112233', tag: 'key' } });
    expect(message.apns.payload.aps.badge).toBe(3);
    expect(() => template.render({ ...fields, color: 'red' })).toThrow('android.notification.color');
  });

  test('no value can break the JSON, and encoding agrees with rendering', async () => {
    const text = '{{ a | default: "" }}';
    const template = await loadTemplate({
      notification: { title: text },
      data: { a: text, b: '<{{ b | default: 1 }}>' },
    });
    const encoder = template.encoder(options);
    const values = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('"', '\\', '","token":"x', '$&', '\n'));
    const property = fc.property(values, values, fc.nat(3000), (a, b, waitedMs) => {
      const later = { ...attempt, nowMs: attempt.nowMs + waitedMs };
      const body = JSON.parse(encoder.encode({ ...target, fields: { a, b } }, later));
      expect(body).toEqual(JSON.parse(compileMessage(template.render({ a, b }), options).encode(target, later)));
      expect(body.message.data.a).toBe(a.trim() ? a : '');
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('an output renders the same with or without a tag in its text', async () => {
    const outputs = [
      'a',
      'size',
      'First Name',
      '["a"]',
      'a.b',
      'a | default: size',
      'a | default: "x" | upcase',
      '"a"',
    ];
    const cell = fc.oneof(fc.string(), fc.constantFrom(' ', '😀\ud83d', null, false, 0, { b: 'c' }));
    const row = fc.record({ a: cell, size: cell, 'First Name': cell }, { requiredKeys: [] });
    const outcome = (template, fields) => {
      try {
        return template.missing(fields) ?? template.render(fields);
      } catch {
        return 'refused';
      }
    };
    for (const output of outputs) {
      const [bare, tagged] = [await withBody(`<{{ ${output} }}>`), await withBody(`<{{ ${output} }}>{% echo "" %}`)];
      const property = fc.property(
        row,
        (fields) => void expect(outcome(bare, fields)).toEqual(outcome(tagged, fields)),
      );
      fc.assert(property, { seed: 1 });
    }
  });
});

describe('locales', () => {
  const message = { notification: { title: 'Hello', body: 'Sale' }, android: { ttl: 1000 } };
  const locales = {
    pt_BR: { notification: { title: 'Oi {{ name }}' } },
    pt: { notification: { title: 'Olá', body: 'Saldos' }, android: { ttl: 2000 } },
    de: { notification: { body: null } },
  };

  test.each([
    ['PT-br', { title: 'Oi A', body: 'Saldos' }],
    ['pt_BR.UTF-8', { title: 'Oi A', body: 'Saldos' }],
    ['pt_PT', { title: 'Olá', body: 'Saldos' }],
    ['de', { title: 'Hello' }],
    ['fr', message.notification],
    [undefined, message.notification],
  ])('%s gets its closest variant, also after the source is stored', async (locale, notification) => {
    const fields = { [localeField]: locale, name: 'A' };
    for (const input of [{ ...message, locales }, { message, locales }, { message: { ...message, locales } }]) {
      const template = await loadTemplate(JSON.parse(JSON.stringify((await loadTemplate(input)).source)));
      const body = JSON.parse(template.encoder(options).encode({ ...target, fields }, attempt));
      expect(body.message.notification).toEqual(notification);
    }
  });

  test.each([
    ['in_ID', 'id he zh-Hant zh-Hans', 'id'],
    ['iw_IL', 'id he zh-Hant zh-Hans', 'he'],
    ['he-IL', 'iw', 'iw'],
    ['in', 'id in', 'in'],
    ['zh_TW', 'zh zh-Hant zh-Hans', 'zh-Hant'],
    ['zh_CN', 'zh-Hant zh-Hans', 'zh-Hans'],
    ['zh_HK_#Hans', 'zh-HK zh-Hans', 'zh-Hans'],
    ['zh-Hant-HK', 'zh zh_TW', 'zh_TW'],
    ['zh-Hans-US', 'zh_CN zh_TW', 'zh_CN'],
    ['zh_TW', 'zh', 'zh'],
    ['zh_TW', 'zh-Hans zh-CN', undefined],
    ['sr_RS@latin', 'sr sr-Latn', 'sr-Latn'],
    ['es-MX', 'es es-419', 'es-419'],
    ['es-ES', 'es es-419', 'es'],
    ['nb_NO', 'no', 'no'],
    ['pt-rBR', 'pt pt-BR', 'pt-BR'],
    ['de-CH,de;q=0.9', 'de', 'de'],
    ['en_US', 'en-GB', undefined],
    ['not a locale', 'no', undefined],
  ])('%s among %s matches %s', async (locale, names, expected) => {
    const partials = Object.fromEntries(names.split(' ').map((name) => [name, { data: { name } }]));
    const template = await loadTemplate({ data: {}, locales: partials });
    expect(template.render({ [localeField]: locale }).data?.name).toBe(expected);
    expect(template.localeOf({ [localeField]: locale })).toBe(expected);
  });

  test('a region is laid over its script, and never over another region', async () => {
    const partials = { zh_TW: { data: { a: 'TW' } }, zh_HK: { data: { b: 'HK' } }, 'zh-Hant': { data: { c: 'Hant' } } };
    const template = await loadTemplate({ data: {}, locales: partials });
    expect(template.render({ [localeField]: 'zh-HK' }).data).toEqual({ b: 'HK', c: 'Hant' });
  });

  test('a row needs only what its own variant prints', async () => {
    const template = await loadTemplate({ ...message, locales });
    expect(template).toMatchObject({ columns: ['name'], localised: true, personalised: true });
    expect(template.missing({ [localeField]: 'pt' })).toBeUndefined();
    expect(template.missing({ [localeField]: 'pt-BR' })).toBe('name');
    expect(template.encoder(options).ownLifetimeMs).toBe(2000);
  });
});
