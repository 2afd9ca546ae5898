/** 64 MB. Past 33 million digests the filter lets more through, and is still right. */
const maxWordBits = 24;
const minWordBits = 10;
/** The odd number nearest to 2³² over the golden ratio, which spreads every bit of a digest over the product's top bits. */
const spreader = 0x9e3779b1;

function maskOf(digest: number): number {
  const spread = Math.imul(digest, spreader);
  // A shift uses only the low five bits of its count.
  return (1 << (spread >>> 27)) | (1 << (spread >>> 22)) | (1 << (spread >>> 17));
}

/**
 * A Bloom filter of 32-bit digests. A digest's three bits are in one word, so a test reads memory once. With a word for
 * each digest, it passes about one in 400 of those that were never added.
 */
export class DigestFilter {
  readonly #words: Uint32Array;
  readonly #shift: number;

  constructor(expectedCount: number) {
    const wordBits = Math.min(maxWordBits, Math.max(minWordBits, Math.ceil(Math.log2(expectedCount))));
    this.#words = new Uint32Array(2 ** wordBits);
    this.#shift = 32 - wordBits;
  }

  /** Whether a new filter would do much better for this many digests. */
  isTooSmallFor(count: number): boolean {
    return count > 2 * this.#words.length && this.#words.length < 2 ** maxWordBits;
  }

  add(digest: number): void {
    const index = digest >>> this.#shift;
    this.#words[index] = (this.#words[index] as number) | maskOf(digest);
  }

  mayHave(digest: number): boolean {
    const mask = maskOf(digest);
    return ((this.#words[digest >>> this.#shift] as number) & mask) === mask;
  }
}
