import { hash } from 'node:crypto';
import { invalid } from '../contract/errors.js';
import { count } from './limits.js';

/** Stored fingerprints were made from this many words of each digest. */
const wordsPerDigest = 4;
/** With the 10 bits that choose its table, the odds that any two of 10,000,000 members look alike are 3 in a billion. */
const wordsPerSlot = 2;
const shardCount = 1024;
const firstSlots = 8;
// Full tables and small steps hold the cost near 10 bytes a member, of which 8 are the digest.
const maxLoad = 0.9;
const growth = 1.2;

interface Shard {
  /** Open addressing. A slot whose first word is 0 is free. */
  words: Int32Array;
  size: number;
}

/** A set of strings that keeps only part of their digests, in many tables that grow one at a time. */
export class DigestSet {
  static readonly maxSize = 100_000_000;

  readonly #shards: (Shard | undefined)[] = new Array(shardCount).fill(undefined);
  readonly #digest = new Int32Array(wordsPerDigest);
  readonly #sums = new Int32Array(wordsPerDigest);
  #size = 0;

  get size(): number {
    return this.#size;
  }

  /** Returns whether the text is new. */
  add(text: string): boolean {
    const index = this.#hash(text);
    const digest = this.#digest;
    const shard = this.#shards[index] ?? this.#newShard(index);
    const { words } = shard;
    const at = find(words, digest);
    if (words[at] !== 0) return false;
    if (this.#size >= DigestSet.maxSize) {
      throw invalid(`An audience can hold at most ${count(DigestSet.maxSize)} different recipients. Split it.`);
    }
    for (let word = 0; word < wordsPerSlot; word++) words[at + word] = digest[word] ?? 0;
    for (let word = 0; word < wordsPerDigest; word++) this.#sums[word] = (this.#sums[word] ?? 0) + (digest[word] ?? 0);
    this.#size++;
    shard.size++;
    if (shard.size * wordsPerSlot > words.length * maxLoad) shard.words = grown(words);
    return true;
  }

  has(text: string): boolean {
    if (this.#size === 0) return false;
    const words = this.#shards[this.#hash(text)]?.words;
    return words !== undefined && words[find(words, this.#digest)] !== 0;
  }

  /** The same for the same members, in whatever order they were added. */
  fingerprint(): string {
    return hash('sha256', `${this.#size} ${this.#sums.join(' ')}`).slice(0, 32);
  }

  /** Frees the tables now, and not at some later collection. Only `size` and `fingerprint` may be used afterwards. */
  release(): void {
    for (const shard of this.#shards.splice(0)) if (shard) free(shard.words);
  }

  #newShard(index: number): Shard {
    const shard = { words: new Int32Array(firstSlots * wordsPerSlot), size: 0 };
    this.#shards[index] = shard;
    return shard;
  }

  /** Fills `#digest` and returns the shard's index. A digest as a string costs a third of one as a Buffer. */
  #hash(text: string): number {
    const bytes = hash('sha256', text, 'binary');
    for (let at = 0; at < wordsPerDigest * 4; at += 4) {
      const low = bytes.charCodeAt(at) | (bytes.charCodeAt(at + 1) << 8);
      const word = low | (bytes.charCodeAt(at + 2) << 16) | (bytes.charCodeAt(at + 3) << 24);
      // Zero marks a free slot.
      this.#digest[at / 4] = word === 0 ? 1 : word;
    }
    const rest = wordsPerDigest * 4;
    return (bytes.charCodeAt(rest) | (bytes.charCodeAt(rest + 1) << 8)) % shardCount;
  }
}

/** Slots follow the order of the digests, so growing reads and writes memory in sequence. */
function home(words: Int32Array, firstWord: number): number {
  return (((firstWord >>> 0) * (words.length / wordsPerSlot / 2 ** 32)) | 0) * wordsPerSlot;
}

/** The slot that holds a digest, or the free one where it belongs. */
function find(words: Int32Array, digest: Int32Array): number {
  const first = digest[0] ?? 0;
  for (let at = home(words, first); ; at += wordsPerSlot) {
    if (at === words.length) at = 0;
    const word = words[at];
    if (word === 0) return at;
    if (word === first && words[at + 1] === digest[1]) return at;
  }
}

/** A resizable buffer gets pages of its own, which go back to the system when freed. Those of malloc would not. */
function allocate(words: number): Int32Array {
  const bytes = words * Int32Array.BYTES_PER_ELEMENT;
  return new Int32Array(new ArrayBuffer(bytes, bytes < 2 ** 13 ? undefined : { maxByteLength: bytes }), 0, words);
}

function free({ buffer }: Int32Array): void {
  if ((buffer as ArrayBuffer).resizable) (buffer as ArrayBuffer).resize(0);
}

function grown(old: Int32Array): Int32Array {
  const slots = old.length / wordsPerSlot;
  const words = allocate(Math.ceil(slots * (slots < 4096 ? 2 : growth)) * wordsPerSlot);
  for (let from = 0; from < old.length; from += wordsPerSlot) {
    const first = old[from] ?? 0;
    if (first === 0) continue;
    let at = home(words, first);
    while (words[at] !== 0) at = at + wordsPerSlot === words.length ? 0 : at + wordsPerSlot;
    for (let word = 0; word < wordsPerSlot; word++) words[at + word] = old[from + word] ?? 0;
  }
  free(old);
  return words;
}
