import { installationOf } from '../../message/recipient.js';
import { comparable } from '../../message/user-id.js';
import { DigestSet } from './digest-set.js';
import { deviceAt, nameAt, personAt, type RowDigests } from './row-digests.js';

/** Some devices and people, as a test of rows by their digests. A token and its installation ID find each other. */
export class NameSet {
  readonly #devices = new DigestSet();
  readonly #names = new DigestSet();
  readonly #people = new DigestSet();

  get hasPeople(): boolean {
    return this.#people.size > 0;
  }

  get isEmpty(): boolean {
    return this.#devices.size + this.#names.size + this.#people.size === 0;
  }

  /** For a name that is known only by its digests, and may be a target or a user id. */
  addDigests(name: Int32Array, installation: Int32Array | undefined): void {
    (installation ? this.#devices : this.#names).addAt(name, 0);
    if (installation) this.#devices.addAt(installation, 0);
    this.#people.addAt(name, 0);
  }

  addTarget(target: string): void {
    const installation = installationOf(target);
    if (installation === undefined) {
      this.#names.add(comparable(target));
    } else {
      this.#devices.add(target);
      this.#devices.add(installation);
    }
  }

  addUserId(userId: string): void {
    this.#people.add(comparable(userId));
  }

  /** Adds a row's device and its person. */
  addRow(digests: RowDigests, slot: number): void {
    const hasOneName = digests[deviceAt(slot)] === digests[nameAt(slot)];
    (hasOneName ? this.#names : this.#devices).addAt(digests, nameAt(slot));
    if (!hasOneName) this.#devices.addAt(digests, deviceAt(slot));
    this.#people.addAt(digests, personAt(slot));
  }

  hasUserId(userId: string): boolean {
    return this.#people.has(comparable(userId));
  }

  has(digests: RowDigests, slot: number): boolean {
    return (
      this.#people.hasAt(digests, personAt(slot)) ||
      this.#devices.hasAt(digests, deviceAt(slot)) ||
      this.#names.hasAt(digests, nameAt(slot))
    );
  }

  release(): void {
    for (const set of [this.#devices, this.#names, this.#people]) set.release();
  }
}
