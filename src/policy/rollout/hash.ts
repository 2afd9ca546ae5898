/**
 * Whether a recipient is on the new path when `share` (0 to 1) of them are. Raising the share only adds recipients, and
 * another salt picks an unrelated set. Workers of different versions must agree, so the arithmetic can never change.
 */
export function onNewPath(salt: string, key: string, share: number): boolean {
  if (share <= 0 || share >= 1) return share >= 1;
  return absorb(absorb(0x9e3779b9, salt), key) < share * 2 ** 32;
}

/** Two UTF-16 units a round, then MurmurHash3's finishing constants, so keys one digit apart land far apart. */
function absorb(seed: number, text: string): number {
  let hash = seed ^ text.length;
  let at = text.length & 1;
  if (at === 1) hash = Math.imul(hash ^ (text.charCodeAt(0) << 16), 0x2c1b3c6d);
  for (; at < text.length; at += 2) {
    hash ^= hash >>> 15;
    hash = Math.imul(hash ^ (text.charCodeAt(at) | (text.charCodeAt(at + 1) << 16)), 0x2c1b3c6d);
  }
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}
