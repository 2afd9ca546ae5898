import { hash, timingSafeEqual } from 'node:crypto';
import type { Address } from '../../store/rows/row.js';
import type { Scope } from '../../store/scope.js';
import { idSecret } from '../../store/singles/singles.js';

/** `BLOCK-SLOT-SIGNATURE`. */
const idPattern = /^(\d{1,15})-(\d{1,4})-([0-9a-f]{20})$/;

/** Addresses count up, so an id is signed: only whoever was given it can know it. */
export class SingleIds {
  readonly #secret: string;

  private constructor(secret: string) {
    this.#secret = secret;
  }

  static async of(scope: Scope): Promise<SingleIds> {
    return new SingleIds(await idSecret(scope));
  }

  idOf({ block, slot }: Address): string {
    // A truncated hash cannot be extended, so it serves as well as an HMAC, which costs more for each message.
    const signature = hash('sha256', `${this.#secret} ${block} ${slot}`, 'hex').slice(0, 20);
    return `${block}-${slot}-${signature}`;
  }

  /** Nothing for an id that is malformed or forged. */
  addressOf(id: string): Address | undefined {
    const [, block, slot, signature] = idPattern.exec(id) ?? [];
    if (signature === undefined) return undefined;
    const address = { block: Number(block), slot: Number(slot) };
    const expected = this.idOf(address).slice(-signature.length);
    return timingSafeEqual(Buffer.from(signature), Buffer.from(expected)) ? address : undefined;
  }
}
