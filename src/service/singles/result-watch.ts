import type { SingleResult } from '../../contract/singles.js';
import { type BlockResults, readResults } from '../../store/campaigns/results.js';
import type { Address, Result } from '../../store/rows/row.js';
import { findMissing } from '../../store/singles/recovery.js';
import { isoSentAt } from '../campaigns/results.js';
import type { Context } from '../context.js';
import type { SinglesJournal } from './journal.js';

const maxBlocksPerPoll = 250;

const lost = { outcome: 'unknown', reason: 'lost-by-store', attempts: 0, maybeSent: true } as const;
export const lostResult = { ...lost, sentAt: null };
/** Results are kept for a day, so a process that has been frozen or cut off for hours may have missed some for good. */
const longSilenceMs = 60 * 60_000;
/** After one, a message that is still waiting may have lost its record too, until the engine has caught up and ended it. */
const catchUpMs = 30_000;

export function publicResult({ slot: _slot, maybeSent = false, sentAt, ...result }: Result): Omit<SingleResult, 'id'> {
  return { ...result, maybeSent, sentAt: isoSentAt(sentAt) };
}

/**
 * Tells the caller how each of its numbered requests ends, whichever process sends the message.
 *
 * What this process records comes to `recorded`. What another records is found by reading the watched blocks after each
 * renewal of the lease: the newest ones every time, and the rest in rounds.
 */
export class ResultWatch {
  /** By block and slot, the numbers of the requests that wait for a message. Repeats of a key make several. */
  readonly #watched = new Map<number, Map<number, number[]>>();
  /** Those of the requests that had a key, or that only named a message which may have one. */
  readonly #maybeKeyed = new Set<number>();
  /** The blocks that are still to be read in this round. */
  #unread = new Set<number>();
  /**
   * The blocks that this process may know of only from a read, each with the time to look for it again. A failover that
   * loses none of its own writes goes unnoticed, and may take these. One that comes after that time loses a renewal too.
   */
  readonly #secondLooks = new Map<number, number>();
  #needsAnotherRound = false;
  #polling = false;
  /** When the store was last read, or there was nothing to read. On the store's clock. */
  #upToDateAtMs: number;
  #lookForMissingAtMs = Number.POSITIVE_INFINITY;
  readonly #context: Context;
  readonly #journal: SinglesJournal | undefined;

  constructor(context: Context, journal: SinglesJournal | undefined) {
    this.#journal = journal;
    this.#context = context;
    this.#upToDateAtMs = context.scope.db.now();
  }

  add(number: number, { block, slot, repeat }: Address & { repeat: boolean }, mayHaveKey: boolean): void {
    if (mayHaveKey) this.#maybeKeyed.add(number);
    let slots = this.#watched.get(block);
    if (!slots) {
      slots = new Map();
      this.#watched.set(block, slots);
      if (repeat && this.#journal) this.#secondLooks.set(block, this.#context.scope.db.now() + catchUpMs);
    }
    const numbers = slots.get(slot);
    if (numbers) numbers.push(number);
    else slots.set(slot, [number]);

    // The message that a repeat stands for may have settled long ago.
    if (repeat && !this.#unread.has(block)) {
      this.#unread.add(block);
      this.#context.clock.after(0, () => this.poll({ alone: true }));
    }
  }

  /** As far as this process can tell without the store. */
  mayHaveKey({ block, slot }: Address): boolean {
    const numbers = this.#watched.get(block)?.get(slot) ?? [];
    return numbers.every((number) => this.#maybeKeyed.has(number));
  }

  recorded(groups: readonly Pick<BlockResults, 'block' | 'results'>[]): void {
    const numbers: number[] = [];
    const results: Omit<SingleResult, 'id'>[] = [];
    for (const group of groups) {
      this.#journal?.recorded(group);
      const slots = this.#watched.get(group.block);
      if (!slots) continue;
      for (const result of group.results) {
        if (result.outcome === 'pending') continue;
        for (const number of slots.get(result.slot) ?? []) {
          this.#maybeKeyed.delete(number);
          numbers.push(number);
          results.push(publicResult(result));
        }
        slots.delete(result.slot);
      }
      if (slots.size > 0) continue;
      this.#watched.delete(group.block);
      this.#secondLooks.delete(group.block);
    }
    if (numbers.length > 0) this.#context.emit({ type: 'singles-settled', numbers, results });
  }

  /** The store may have forgotten its last commits. After a long silence, `poll` looks into that once it can tell. */
  async storeRewound(): Promise<void> {
    const wasSilent = this.#context.scope.db.now() - this.#upToDateAtMs > longSilenceMs;
    if (!wasSilent && this.#lookForMissingAtMs === Number.POSITIVE_INFINITY) await this.#settleMissing();
  }

  /** Ends the wait for messages that the store has forgotten and that nobody has put back. */
  async #settleMissing(blocks = [...this.#watched.keys()]): Promise<void> {
    const watched = blocks.flatMap((block) =>
      [...(this.#watched.get(block)?.keys() ?? [])].map((slot) => ({ block, slot })),
    );
    const missing = await findMissing(this.#context.scope, watched);
    this.recorded(missing.map(({ block, slot }) => ({ block, results: [{ slot, ...lost }] })));
  }

  async #takeSecondLooks(nowMs: number): Promise<void> {
    const due = [...this.#secondLooks].filter(([, atMs]) => atMs <= nowMs).map(([block]) => block);
    if (due.length === 0) return;
    await this.#settleMissing(due);
    for (const block of due) this.#secondLooks.delete(block);
  }

  /** `alone` means that no other process can have recorded anything since the last call. */
  async poll({ alone }: { alone: boolean }): Promise<void> {
    const { scope, closed } = this.#context;
    if (!alone) this.#needsAnotherRound = true;
    if (this.#polling || closed) return;
    const blocks = this.#nextBlocks(alone);
    const nowMs = scope.db.now();
    this.#polling = true;
    try {
      const found = await readResults(scope.db.sql, scope.singles, blocks);
      this.recorded([...found].map(([block, slots]) => ({ block, results: slots.filter((result) => !!result) })));
      if (nowMs - this.#upToDateAtMs > longSilenceMs) this.#lookForMissingAtMs = nowMs + catchUpMs;
      this.#upToDateAtMs = nowMs;
      if (this.#lookForMissingAtMs === Number.POSITIVE_INFINITY) await this.#takeSecondLooks(nowMs);
      if (nowMs < this.#lookForMissingAtMs) return;
      await this.#settleMissing();
      this.#lookForMissingAtMs = Number.POSITIVE_INFINITY;
    } catch {
      // The engine reports a failing store. These blocks are read again once it is back.
      for (const block of blocks) this.#unread.add(block);
    } finally {
      this.#polling = false;
    }
  }

  #nextBlocks(alone: boolean): number[] {
    if (this.#needsAnotherRound && this.#unread.size === 0) {
      this.#unread = new Set(this.#watched.keys());
      this.#needsAnotherRound = false;
    }
    // The callers of the newest messages are the ones most likely to be waiting.
    const newest = alone ? [] : [...this.#watched.keys()].slice(-maxBlocksPerPoll);
    const blocks = [...new Set([...newest, ...[...this.#unread].slice(0, maxBlocksPerPoll)])];
    for (const block of blocks) this.#unread.delete(block);
    return blocks;
  }
}
