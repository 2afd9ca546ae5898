/** Spreads every input bit over the whole 32-bit result, one to one. This is MurmurHash3's finaliser. */
export function scramble(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return bits ^ (bits >>> 16);
}

const toUnit = (bits: number): number => (bits >>> 0) / 2 ** 32;

/** Repeatable numbers in [0, 1). The step is 2^32 over the golden ratio: odd, so every state comes up once. */
export function seededRandom(seed: number): () => number {
  let state = scramble(seed);
  return () => {
    state = (state + 0x9e3779b9) | 0;
    return toUnit(scramble(state));
  };
}

/** 64 bits that stand for a target, so that millions can be tracked without keeping their text. */
export interface Digest {
  high: number;
  low: number;
}

export function digestOf(text: string): Digest {
  let high = text.length;
  let low = 0x3c6ef372;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    high = Math.imul(high ^ code, 0x9e3779b1);
    high ^= high >>> 15;
    low = Math.imul(low + code, 0x5f356495);
    low ^= low >>> 13;
  }
  return { high: scramble(high), low: scramble(low) };
}

/** A target's fixed place in [0, 1), for choosing a stable share. */
export const placeOf = (digest: Digest, salt: number): number => toUnit(scramble(digest.high ^ scramble(salt)));
