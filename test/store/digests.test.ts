import { expect, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { DigestSet } from '../../src/store/people/digest-set.js';
import { hashText } from '../../src/store/people/hash.js';
import { hashRows } from '../../src/store/people/row-digests.js';

test('agrees with a Set as it grows', () => {
  const [digests, model] = [new DigestSet(), new Set<string>()];
  let disagreements = 0;
  for (let step = 0; step < 150_000; step++) {
    const text = `tok-${(step * step) % 200_003}`;
    if (digests.has(text) !== model.has(text) || digests.add(text) === model.has(text)) disagreements++;
    model.add(text);
  }
  expect([disagreements, digests.size]).toEqual([0, model.size]);
  expect([...model].every((text) => digests.has(text) && !digests.has(text.toUpperCase()))).toBe(true);
});

function hash(text) {
  const digest = new Int32Array(2);
  hashText(text, digest, 0);
  return [...digest];
}

test('texts that differ a little have unrelated digests', () => {
  const [token] = makeTokens(1);
  const texts = Array.from({ length: 200_000 }, (_, at) => String(at));
  for (let at = 0; at < token.length; at++)
    for (const letter of '!#$%&') texts.push(token.slice(0, at) + letter + token.slice(at + 1));
  for (let length = 0; length < 20; length++) texts.push('\0'.repeat(length));
  const digests = texts.map(hash);
  expect(new Set(digests.map(String)).size).toBe(texts.length);
  for (const word of [0, 1]) {
    // By chance, about five pairs share a word.
    expect(texts.length - new Set(digests.map((digest) => digest[word])).size).toBeLessThan(15);
    for (let bit = 0; bit < 32; bit++)
      expect(digests.filter((digest) => (digest[word] >>> bit) & 1).length / texts.length).toBeCloseTo(0.5, 2);
  }
});

test('stored digests keep their meaning', () => {
  expect(['', 'u1', 'Zoë', 'x'.repeat(5000)].map(hash)).toMatchInlineSnapshot(`
    [
      [
        1453866425,
        46467802,
      ],
      [
        -1442314095,
        328863696,
      ],
      [
        1829034909,
        1655575246,
      ],
      [
        2074679057,
        -1769828562,
      ],
    ]
  `);
});

test("a token's digests are those of itself and of its installation ID", () => {
  for (const target of [...makeTokens(1), `${'é'.repeat(22)}:rest`]) {
    const digests = hashRows([{ kind: 'token', target, userId: 'A@example.com' }]);
    expect([...digests]).toEqual([target, target.slice(0, 22), 'a@example.com'].flatMap(hash));
  }
});
