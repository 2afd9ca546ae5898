// The one hash by which devices and people are recognised. Its digests are stored, so it changes only with the format.
//
// It has two lanes of 32 bits, each a multiply-and-rotate round with odd constants of its own. It is several times
// quicker than SHA-256, which was the largest single cost of loading an audience. It is no defence against forgery.

/** A digest is two neighbouring words of an `Int32Array`. Its first word is never 0, which stands for none. */
export const wordsPerDigest = 2;

const scratchBytes = 8192;
const scratch = Buffer.alloc(scratchBytes);
const scratchView = new DataView(scratch.buffer, scratch.byteOffset, scratchBytes);
/** UTF-8 takes at most three bytes for each UTF-16 unit. */
const maxScratchChars = scratchBytes / 3;

const rotate = (word: number, bits: number) => (word << bits) | (word >>> (32 - bits));

function avalanche(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

const firstRound = (lane: number, word: number) =>
  Math.imul(rotate(lane ^ Math.imul(word, 0x85ebca77), 15), 0x9e3779b1);
const secondRound = (lane: number, word: number, first: number) =>
  (Math.imul(rotate(lane + Math.imul(word, 0xc2b2ae3d), 13), 0x27d4eb2f) + first) | 0;

function finish(first: number, second: number, into: Int32Array, at: number): void {
  const mixed = avalanche(second);
  const leading = avalanche(first ^ mixed);
  into[at] = leading || 1;
  into[at + 1] = avalanche((mixed + leading) | 0);
}

function hashBytes(bytes: DataView, length: number, into: Int32Array, at: number): void {
  let first = 0x243f6a88 ^ length;
  let second = 0x13198a2e;
  let rest = 0;
  const wholeBytes = length & ~3;
  for (let offset = wholeBytes; offset < length; offset++) rest = (rest << 8) | bytes.getUint8(offset);
  for (let offset = 0; offset <= wholeBytes; offset += 4) {
    const word = offset < wholeBytes ? bytes.getInt32(offset, true) : rest;
    first = firstRound(first, word);
    second = secondRound(second, word, first);
  }
  finish(first, second, into, at);
}

/** Makes a digest that of itself and the text together. It is the quicker way for short texts, and is never stored. */
export function extendDigest(digests: Int32Array, at: number, text: string): void {
  let first = (digests[at] as number) ^ text.length;
  let second = digests[at + 1] as number;
  for (let place = 0; place < text.length; place++) {
    first = firstRound(first, text.charCodeAt(place));
    second = secondRound(second, text.charCodeAt(place), first);
  }
  finish(first, second, digests, at);
}

/** Writes the text's digest into `into`, from `at`. */
export function hashText(text: string, into: Int32Array, at: number): void {
  if (text.length <= maxScratchChars) return hashBytes(scratchView, scratch.write(text), into, at);
  const bytes = Buffer.from(text);
  hashBytes(new DataView(bytes.buffer, bytes.byteOffset, bytes.length), bytes.length, into, at);
}

/** Writes the digest of the text and that of its first characters, which costs less than hashing the two apart. */
export function hashTextAndStart(text: string, chars: number, into: Int32Array, at: number, startAt: number): void {
  const length = text.length <= maxScratchChars ? scratch.write(text) : -1;
  if (length === text.length) {
    hashBytes(scratchView, length, into, at);
    hashBytes(scratchView, chars, into, startAt);
  } else {
    hashText(text, into, at);
    hashText(text.slice(0, chars), into, startAt);
  }
}
