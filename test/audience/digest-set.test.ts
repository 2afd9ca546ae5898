import { expect, test } from 'vitest';
import { DigestSet } from '../../src/audience/index.js';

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

test('the fingerprint depends on the members alone', () => {
  const fingerprint = (texts: string) => {
    const set = new DigestSet();
    for (const text of texts) set.add(text);
    return set.fingerprint();
  };
  expect(fingerprint('abc')).toBe(fingerprint('cbab'));
  expect(new Set(['', 'a', 'ab', 'abc', 'abd'].map(fingerprint)).size).toBe(5);
});
