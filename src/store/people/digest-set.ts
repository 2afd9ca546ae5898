import { invalid } from '../../contract/errors.js';
import { hashText, wordsPerDigest } from './hash.js';

/** With many more, finding a table would miss the processor's cache, as well as finding a place in it. */
const shardCount = 64;
const minSlots = 11;
const expectedLoad = 0.75;
/** Small tables are kept half empty and grow in long steps, which spends a few megabytes to save most of the work. */
const small = { maxLoad: 0.6, growth: 2.83 };
/** Full tables and small steps hold the cost near 10 bytes a member, of which 8 are the digest. */
const large = { maxLoad: 0.87, growth: 1.2 };
const maxSmallWords = 32_768;

const tuningOf = (words: Int32Array) => (words.length < maxSmallWords ? small : large);

interface Shard {
  /** Open addressing. A slot whose first word is 0 is free. */
  words: Int32Array;
  size: number;
}

const ofText = new Int32Array(wordsPerDigest);
/** Written to, so that the compiler keeps the read. */
const prefetched = new Int32Array(1);

/**
 * A set of digests, in many tables that grow one at a time. The odds that any two of 10,000,000 members look alike are 3
 * in a million. They are a 64th of that with `extra`: any further word that is the same for the same member.
 */
export class DigestSet {
  static readonly maxSize = 100_000_000;

  readonly #shards: (Shard | undefined)[] = new Array(shardCount).fill(undefined);
  readonly #firstSlots: number;
  #size = 0;

  /** Knowing about how many members there will be saves growing. */
  constructor(expectedSize = 0) {
    this.#firstSlots = minSlots + Math.ceil(expectedSize / shardCount / expectedLoad);
  }

  get size(): number {
    return this.#size;
  }

  /** Returns whether the text is new. */
  add(text: string): boolean {
    hashText(text, ofText, 0);
    return this.addAt(ofText, 0);
  }

  has(text: string): boolean {
    if (this.#size === 0) return false;
    hashText(text, ofText, 0);
    return this.hasAt(ofText, 0);
  }

  /** Adds the digest that begins at this word, unless it is none. Returns whether it is new. */
  addAt(digests: Int32Array, at: number, extra = 0): boolean {
    const first = digests[at] as number;
    const second = digests[at + 1] as number;
    if (first === 0) return false;
    const index = (second ^ extra) & (shardCount - 1);
    const shard = this.#shards[index] ?? this.#newShard(index);
    const { words } = shard;
    const place = find(words, first, second);
    if (words[place] !== 0) return false;
    if (this.#size >= DigestSet.maxSize) {
      const most = DigestSet.maxSize.toLocaleString('en-US');
      throw invalid(`An audience can hold at most ${most} different recipients. Split it.`);
    }
    words[place] = first;
    words[place + 1] = second;
    this.#size++;
    shard.size++;
    if (shard.size * wordsPerDigest > words.length * tuningOf(words).maxLoad) shard.words = grown(words);
    return true;
  }

  hasAt(digests: Int32Array, at: number, extra = 0): boolean {
    const first = digests[at] as number;
    if (this.#size === 0 || first === 0) return false;
    const second = digests[at + 1] as number;
    const words = this.#shards[(second ^ extra) & (shardCount - 1)]?.words;
    return words !== undefined && words[find(words, first, second)] !== 0;
  }

  /**
   * Reads the place where a digest belongs. The tables are too large for the processor's cache, and a tight loop of these
   * waits for many places at once, where the `addAt` calls that follow would wait for each in turn.
   */
  prefetchAt(digests: Int32Array, at: number, extra = 0): void {
    const words = this.#shards[((digests[at + 1] as number) ^ extra) & (shardCount - 1)]?.words;
    if (words) prefetched[0] = words[home(words, digests[at] as number)] as number;
  }

  /** Frees the tables now, and not at some later collection. Only `size` may be used afterwards. */
  release(): void {
    for (const shard of this.#shards.splice(0)) if (shard) free(shard.words);
  }

  #newShard(index: number): Shard {
    const shard = { words: allocate(this.#firstSlots * wordsPerDigest), size: 0 };
    this.#shards[index] = shard;
    return shard;
  }
}

/** Slots follow the order of the digests, so growing reads and writes memory in sequence. */
function home(words: Int32Array, first: number): number {
  return (((first >>> 0) * (words.length / wordsPerDigest / 2 ** 32)) | 0) * wordsPerDigest;
}

/** The slot that holds a digest, or the free one where it belongs. */
function find(words: Int32Array, first: number, second: number): number {
  for (let at = home(words, first); ; at += wordsPerDigest) {
    if (at === words.length) at = 0;
    const word = words[at];
    if (word === 0 || (word === first && words[at + 1] === second)) return at;
  }
}

/** A resizable buffer gets pages of its own, which go back to the system when freed. It is slower to read. */
function allocate(words: number): Int32Array {
  const bytes = words * Int32Array.BYTES_PER_ELEMENT;
  return new Int32Array(new ArrayBuffer(bytes, words < maxSmallWords ? undefined : { maxByteLength: bytes }), 0, words);
}

function free({ buffer }: Int32Array): void {
  if ((buffer as ArrayBuffer).resizable) (buffer as ArrayBuffer).resize(0);
}

function grown(old: Int32Array): Int32Array {
  const slots = old.length / wordsPerDigest;
  const words = allocate(Math.ceil(slots * tuningOf(old).growth) * wordsPerDigest);
  for (let from = 0; from < old.length; from += wordsPerDigest) {
    const first = old[from] as number;
    if (first === 0) continue;
    const second = old[from + 1] as number;
    const at = find(words, first, second);
    words[at] = first;
    words[at + 1] = second;
  }
  free(old);
  return words;
}
