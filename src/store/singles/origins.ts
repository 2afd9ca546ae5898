// Where the sends of thin clients were stored, so that one which is offered again is found and not stored twice.

import type { Sql } from '../database.js';
import { pack, unpack } from '../rows/pack.js';
import type { Address } from '../rows/row.js';
import type { Scope } from '../scope.js';
import type { Keys } from './keys.js';

/** One row serves this many consecutive numbers. Each commit that adds to the row writes all of it. */
const numbersPerKey = 128;

/** A client's number for a send, and the key that holds it. */
export interface Origin {
  key: string;
  number: number;
}

export function originOf(client: string, number: number): Origin {
  return { key: `${client} ${Math.floor(number / numbersPerKey)}`, number };
}

type Entry = Address & { number: number };

/** The origins in some rows that have been read, with those that a transaction adds to them. */
export class Origins {
  readonly #byKey = new Map<string, Map<number, Entry>>();
  /** The last address that was added under each key. */
  readonly #latest = new Map<string, Address>();
  readonly #rows: Keys<'single_origins'>;

  constructor(rows: Keys<'single_origins'>) {
    this.#rows = rows;
  }

  find({ key, number }: Origin): Address | undefined {
    return this.#entriesOf(key).get(number);
  }

  add({ key, number }: Origin, address: Address): void {
    this.#entriesOf(key).set(number, { number, block: address.block, slot: address.slot });
    this.#latest.set(key, address);
  }

  /** Each row has the address of its latest send, since retention removes it together with that send's result. */
  write(trx: Sql, scope: Scope): Promise<void> {
    for (const [key, { block, slot }] of this.#latest)
      this.#rows.set(key, { block, slot, addresses: pack([...this.#entriesOf(key).values()]) });
    return this.#rows.write(trx, scope);
  }

  #entriesOf(key: string): Map<number, Entry> {
    let entries = this.#byKey.get(key);
    if (!entries) {
      const stored = this.#rows.get(key);
      entries = new Map(stored && unpack<Entry>(stored.addresses).map((entry) => [entry.number, entry]));
      this.#byKey.set(key, entries);
    }
    return entries;
  }
}
