// What an audience's rows, taken together, say about each device. One device may have several rows, under different
// user ids or none, and what any of them says holds for the device, whatever their order.
import { DigestSet } from '../../../store/people/digest-set.js';
import { deviceAt, nameAt, personAt, type RowDigests } from '../../../store/people/row-digests.js';

/** What the store knows of a row. */
export const deadFlag = 1;
export const optedOutFlag = 2;

/** Some rows, with who they are and, if the store has anything against anyone, their flags. */
export interface Screened {
  digests: RowDigests;
  flags: Uint8Array | undefined;
}

interface ListedRows {
  has(digests: RowDigests, slot: number, otherUserIds?: readonly string[]): boolean;
}

interface DevicesOptions {
  /** If it is known which devices have several rows, these are they, and no others are remembered. */
  repeated?: DigestSet;
  exclusions?: ListedRows;
  expectedRows?: number;
}

export const hasFlag = ({ flags }: Screened, slot: number, flag: number) => ((flags?.[slot] ?? 0) & flag) !== 0;

/** Of past rows it remembers only digests, about 10 bytes for each. */
export class Devices {
  /** How many of those to send have opted out. Only the check at send time skips them, since they may opt in. */
  optedOutCount = 0;
  /** The digests of devices that had been kept before a later row excluded them. */
  readonly excludedLate: number[] = [];
  /** How many of those are in zones that have missed their time, and how many are not. */
  readonly excludedLateCounts = { missed: 0, inTime: 0 };
  readonly #kept: DigestSet;
  readonly #missed = new DigestSet();
  readonly #repeated: DigestSet | undefined;
  readonly #excludedByUserId = new DigestSet();
  readonly #optedOut = new DigestSet();
  readonly #exclusions: ListedRows | undefined;

  constructor({ repeated, exclusions, expectedRows }: DevicesOptions) {
    this.#kept = new DigestSet(repeated ? repeated.size : expectedRows);
    this.#repeated = repeated;
    this.#exclusions = exclusions;
  }

  get hasRepeats(): boolean {
    return this.#repeated?.size !== 0;
  }

  mayRepeat(digests: RowDigests, slot: number): boolean {
    return this.#repeated?.hasAt(digests, deviceAt(slot)) ?? true;
  }

  /** Makes `keep` quicker for the rows from one slot up to another. */
  expect({ digests }: Screened, from: number, to: number): void {
    if (this.#repeated) return;
    for (let slot = from; slot < to; slot++) this.#kept.prefetchAt(digests, deviceAt(slot), digests[nameAt(slot)]);
  }

  /**
   * Takes note of a row that has a target, whether or not it is then kept. Returns whether its device is excluded.
   * `otherUserIds` stand for its device's other rows, which a resend no longer has.
   */
  note(rows: Screened, slot: number, otherUserIds?: readonly string[]): boolean {
    const { digests } = rows;
    const device = deviceAt(slot);
    const isListed = this.#exclusions?.has(digests, slot, otherUserIds) ?? false;
    if (!this.mayRepeat(digests, slot)) return isListed;
    if (isListed && digests[personAt(slot)] !== 0 && this.#excludedByUserId.addAt(digests, device))
      this.#excludeIfKept(rows, slot);
    if (isListed || this.#excludedByUserId.hasAt(digests, device)) return true;
    const isNewOptOut = hasFlag(rows, slot, optedOutFlag) && this.#optedOut.addAt(digests, device);
    if (isNewOptOut && this.#wasKept(rows, slot) && !this.#missed.hasAt(digests, device)) this.optedOutCount++;
    return false;
  }

  /**
   * For a row that has been noted, and that nothing else skips. `delivery` stands in for the device where different
   * messages to it are no duplicates.
   */
  keep(rows: Screened, slot: number, delivery?: string): 'kept' | 'duplicate' | 'known-dead' {
    const { digests } = rows;
    if (this.mayRepeat(digests, slot) && !this.#addKept(digests, slot, delivery)) return 'duplicate';
    return hasFlag(rows, slot, deadFlag) ? 'known-dead' : 'kept';
  }

  /** For a kept row that is to be sent. Returns whether its device has opted out. */
  countIfOptedOut(rows: Screened, slot: number): boolean {
    if (!hasFlag(rows, slot, optedOutFlag) && !this.#optedOut.hasAt(rows.digests, deviceAt(slot))) return false;
    this.optedOutCount++;
    return true;
  }

  /** For a kept row whose zone has missed its time. It will expire, whether or not it has opted out. */
  noteMissed({ digests }: Screened, slot: number): void {
    if (this.mayRepeat(digests, slot)) this.#missed.addAt(digests, deviceAt(slot));
  }

  #excludeIfKept(rows: Screened, slot: number): void {
    if (!this.#wasKept(rows, slot)) return;
    const { digests } = rows;
    const device = deviceAt(slot);
    const isMissed = this.#missed.hasAt(digests, device);
    this.excludedLate.push(...digests.subarray(device, nameAt(slot)));
    this.excludedLateCounts[isMissed ? 'missed' : 'inTime']++;
    if (!isMissed && this.#optedOut.hasAt(digests, device)) this.optedOutCount--;
  }

  #addKept(digests: RowDigests, slot: number, delivery: string | undefined): boolean {
    if (delivery !== undefined) return this.#kept.add(delivery);
    return this.#kept.addAt(digests, deviceAt(slot), digests[nameAt(slot)]);
  }

  #wasKept(rows: Screened, slot: number): boolean {
    const { digests } = rows;
    return this.#kept.hasAt(digests, deviceAt(slot), digests[nameAt(slot)]) && !hasFlag(rows, slot, deadFlag);
  }

  release(): void {
    for (const set of [this.#kept, this.#missed, this.#repeated, this.#excludedByUserId, this.#optedOut])
      set?.release();
  }
}
