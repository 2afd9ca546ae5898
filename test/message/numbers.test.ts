import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { compileWhere } from '../../src/audience/index.js';
import { loadTemplate } from '../../src/message/templates/template.js';

async function rendered(text, fields = {}) {
  const template = await loadTemplate({ data: { text } });
  return template.missing(fields) ?? template.render(fields).data?.text;
}

describe('templates and filters read a cell alike', () => {
  const uses = '{{ n | plus: 100 }} {% if n > 1000 %}more{% endif %} {% if n == 2300 %}same{% endif %}';

  test.each([
    '2300',
    '2 300',
    '2\u202f300',
    "2'300",
    '2.300E+03',
    '2,3E+03',
    '２３００',
    '2,300.00',
    '2.300,00',
    '2300,0',
  ])('%s is 2300', async (n) => {
    expect(await rendered(uses, { n })).toBe('2400 more same');
    expect(compileWhere(['n>1000', 'n<2301', 'n=2300'], 0).test({ n })).toBe(true);
  });

  test.each([
    ['2,300', /"2,300" could be 2300 or 2.3/],
    ['n/a', /"n\/a" is not a number/],
    ['12 apples', /not a number/],
    ['10²', /not a number/],
  ])('%s is an error', async (n, cause) => {
    for (const text of [
      '{{ n | plus: 1 }}',
      '{{ 1 | times: n }}',
      '{{ n | round }}',
      '{% if n > 1000 %}a{% endif %}',
    ]) {
      await expect(rendered(text, { n })).rejects.toThrow(cause);
      await expect(rendered(text, { n })).rejects.toThrow('column "n"');
    }
    expect(() => compileWhere(['n>1000'], 0).test({ n })).toThrow(cause);
  });

  test('whole numbers too long for a float are compared exactly, or refused', async () => {
    const n = '1234567890123456790';
    expect(compileWhere(['n>1234567890123456789'], 0).test({ n })).toBe(true);
    await expect(rendered('{% if n == 1234567890123456789 %}same{% endif %}', { n })).rejects.toThrow('quotes');
  });

  test('a cell that is only printed keeps its notation, and plain digits are matched as text', async () => {
    expect(await rendered('{{ n }} {{ at }}', { n: '2,300', at: 51.5073509 })).toBe('2,300 51.5073509');
    expect(compileWhere(['zip=1234'], 0).test({ zip: '01234' })).toBe(false);
  });
});

describe('arithmetic', () => {
  test.each([
    ['19.99 | minus: 5.1', '14.89'],
    ['1000.1 | minus: 1000', '0.1'],
    ['1.15 | times: 100 | floor', '115'],
    ['7 | divided_by: 2', '3.5'],
    ['7 | divided_by: 2, true', '3'],
    ['10 | divided_by: 3 | times: 3', '10'],
    ['10 | divided_by: 3 | round: 2', '3.33'],
    ['10 | divided_by: 3 | round: 8', '3.33333333'],
    ['0.3 | modulo: 0.1', '0'],
    ['-1 | modulo: 3', '2'],
    ['"0.1,0.2" | split: "," | sum', '0.3'],
  ])('%s is %s', async (expression, expected) => {
    expect(await rendered(`{{ ${expression} }}`)).toBe(expected);
  });

  test('sums of prices are exact', async () => {
    const template = await loadTemplate({ data: { text: '{{ a | minus: b }}' } });
    const cents = fc.integer({ min: 0, max: 1e11 });
    const property = fc.property(cents, cents, (a, b) => {
      const fields = { a: (a / 100).toFixed(2), b: (b / 100).toFixed(2) };
      expect(template.render(fields).data?.text).toBe(String((a - b) / 100));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test.each([
    ['{{ 310000 | divided_by: 86400 }}', /over 6 decimals; add "round: 2" or "floor"/],
    ['{% assign a = 10 | divided_by: 3 %}{{ a }}', /over 6 decimals/],
    ['{{ -10 | divided_by: 3 | abs | append: "%" }}', /over 6 decimals/],
    ['{{ 1 | divided_by: 0 }}', /divides by zero/],
    ['{{ "9007199254740993" | plus: 1 }}', /too large/],
  ])('stops at %s', async (text, cause) => {
    await expect(rendered(text)).rejects.toThrow(cause);
  });

  test('as_number puts a JSON number into a custom APNs payload', async () => {
    const state = { score: '{{ score | as_number }}', text: '{{ score }}' };
    const template = await loadTemplate({ apns: { payload: { aps: { 'content-state': state } } } });
    const recipient = { kind: 'token', target: 't', fields: { score: '2 300' } } as const;
    const { message } = JSON.parse(template.encoder({ validateOnly: false }).encode(recipient, { nowMs: 0 }));
    expect(message.apns.payload.aps['content-state']).toEqual({ score: 2300, text: '2 300' });
  });
});
