import { hash } from 'node:crypto';
import { PushpaceError } from '../contract/errors.js';
import { sortKeys } from '../contract/values.js';
import type { Recorded } from '../engine/options.js';
import { compileMessage } from '../message/encode.js';
import type { Target } from '../message/recipient.js';
import { urgentLane } from '../policy/lanes.js';
import { readResults } from '../store/results.js';
import type { Address, Result } from '../store/rows.js';
import { findRepeats, freeKeys, type Placement, readSingle, type Single } from '../store/singles.js';
import { type Context, checkStoreSize, closedError, haltError } from './context.js';

/** A single send that has been checked. */
export interface SingleRequest extends Target {
  /** JSON in FCM's form, without the target. */
  message: string;
  lane: number;
  key?: string;
  replaceKey?: string;
  expiresMs?: number;
  dryRun?: boolean;
  atMostOnce?: boolean;
  /** How long after its first attempt it may still be retried. An hour, unless given. */
  retryWindowMs?: number;
}

/** `repeat` means that its key was known, and that `id` is the earlier message's. Null: the key stands for another message. */
export type Receipt = { id: string; repeat: boolean } | null;

export interface SingleResult extends Omit<Result, 'slot' | 'maybeSent'> {
  id: string;
  maybeSent: boolean;
}

const urgentWaitMs = 5 * 60_000;
const usualWaitMs = 24 * 60 * 60_000;
const sizeCheckMs = 5000;
const maxBlocksPolled = 250;

const idOf = ({ block, slot }: Address) => `${block}-${slot}`;

function addressOf(id: string): Address | undefined {
  const parts = /^(\d{1,15})-(\d{1,4})$/.exec(id);
  return parts ? { block: Number(parts[1]), slot: Number(parts[2]) } : undefined;
}

function singleResult(block: number, { slot, ...result }: Result): SingleResult {
  return { id: idOf({ block, slot }), ...result, maybeSent: result.maybeSent === true };
}

function deadlineOf({ message, lane, expiresMs }: SingleRequest, nowMs: number): number {
  if (expiresMs !== undefined) return nowMs + expiresMs;
  // Most messages state no lifetime, and need not be parsed to show it.
  const own = /"(ttl|apns-expiration)":/i.test(message)
    ? compileMessage(JSON.parse(message), { validateOnly: false })
    : undefined;
  // A lifetime that is zero or over already means now or never, which is one attempt, however long that waits.
  const ownMs = own?.ownLifetimeMs === undefined ? (own?.ownExpiresAtMs ?? 0) : nowMs + own.ownLifetimeMs;
  return ownMs > nowMs ? ownMs : nowMs + (lane === urgentLane ? urgentWaitMs : usualWaitMs);
}

function singleOf(request: SingleRequest, nowMs: number): Single {
  const { kind, target, message, lane, key, replaceKey, dryRun, atMostOnce, retryWindowMs } = request;
  const expires = request.expiresMs === undefined ? undefined : true;
  const digest = (text: string) => hash('sha256', text, 'base64url').slice(0, 22);
  return {
    lane,
    row: {
      kind,
      target,
      message,
      file: 0,
      row: 0,
      deadline: deadlineOf(request, nowMs),
      expires,
      dryRun,
      atMostOnce,
      retryWindowMs,
    },
    // A dry run never counts as a send, so it neither uses up a key nor replaces anything.
    key:
      key === undefined || dryRun
        ? undefined
        : {
            name: `k${digest(key)}`,
            digest: digest(`${kind} ${target} ${JSON.stringify(JSON.parse(message), sortKeys)}`),
          },
    replaces: replaceKey === undefined || dryRun ? undefined : `r${digest(`${kind} ${target} ${replaceKey}`)}`,
  };
}

/** Takes single sends, and tells of each one's end, whichever process records it. */
export class MessageService {
  /** The unsettled slots of each block that was submitted here. */
  readonly #watched = new Map<number, Set<number>>();
  /** Blocks that another process may have recorded results for since they were last read. */
  #unread = new Set<number>();
  #sizeCheck = { atMs: Number.NEGATIVE_INFINITY, passed: Promise.resolve() };
  /** Every watched block must be read again, once `#unread` has been worked through. */
  #stale = false;
  #polling = false;
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  readonly operations = {
    /** Resolves once they are in the store. Throws `halted` or `backlog-full`, and then takes none of them. */
    submit: async (requests: SingleRequest[]): Promise<Receipt[]> => {
      const { engine, scope, settings, clock } = this.#context;
      if (clock.monotonic() - this.#sizeCheck.atMs > sizeCheckMs)
        this.#sizeCheck = { atMs: clock.monotonic(), passed: checkStoreSize(this.#context) };
      await this.#sizeCheck.passed.catch((error: unknown) => Promise.reject(scope.db.failure(error)));
      if (!engine || this.#context.closed) throw closedError();
      if (engine.halt) throw haltError(engine.halt);
      if (engine.pendingSingles + requests.length > settings.maxBacklog) {
        throw new PushpaceError(
          'backlog-full',
          `${engine.pendingSingles} messages are waiting already, and the limit is ${settings.maxBacklog}. Try again later`,
        );
      }
      const nowMs = scope.db.now();
      const placements = await engine.submit(requests.map((request) => singleOf(request, nowMs)));
      return placements.map(this.#receiptOf);
    },

    /** After a refusal, finds those that had been taken before under their keys. It takes nothing. */
    repeats: async (requests: SingleRequest[]): Promise<(Receipt | undefined)[]> => {
      const { scope } = this.#context;
      const placements = await findRepeats(
        scope,
        requests.map((request) => singleOf(request, 0)),
      );
      return placements.map((placement) => placement && this.#receiptOf(placement));
    },

    /** Cancels those that have not gone out. Returns the ids of those that may have, or still may. */
    withdraw: async (ids: string[], reason: string): Promise<string[]> => {
      const withdrawals = ids.flatMap((id) => addressOf(id) ?? []).map((address) => ({ ...address, reason }));
      const unsure = new Set((await this.#context.engine?.withdraw(withdrawals)) ?? withdrawals);
      await freeKeys(
        this.#context.scope,
        withdrawals.filter((one) => !unsure.has(one)),
      );
      return [...unsure].map(idOf);
    },

    single: async (id: string): Promise<SingleResult> => {
      const address = addressOf(id);
      const result = address && (await readSingle(this.#context.scope, address));
      if (!address || !result)
        throw new PushpaceError('not-found', 'There is no such message. Results are kept for a day');
      return singleResult(address.block, result);
    },
  };

  readonly #receiptOf = (placement: Placement): Receipt => {
    if (placement === 'key-conflict') return null;
    const { block, slot, repeat } = placement;
    this.#watched.get(block)?.add(slot) ?? this.#watched.set(block, new Set([slot]));
    if (repeat && !this.#unread.has(block)) {
      this.#unread.add(block);
      this.#context.clock.after(0, () => this.poll(true));
    }
    return { id: idOf(placement), repeat };
  };

  recorded(groups: readonly Pick<Recorded, 'block' | 'results'>[]): void {
    const settled: SingleResult[] = [];
    for (const { block, results } of groups) {
      const slots = this.#watched.get(block);
      if (!slots) continue;
      for (const result of results)
        if (result.outcome !== 'pending' && slots.delete(result.slot)) settled.push(singleResult(block, result));
      if (slots.size === 0) this.#watched.delete(block);
    }
    if (settled.length > 0) this.#context.emit({ type: 'singles', results: settled });
  }

  /** Reads what other processes have recorded, a bounded number of blocks at a time. */
  async poll(alone: boolean): Promise<void> {
    const { scope } = this.#context;
    this.#stale ||= !alone;
    if (this.#polling || this.#context.closed) return;
    if (this.#stale && this.#unread.size === 0) [this.#unread, this.#stale] = [new Set(this.#watched.keys()), false];
    // The newest are read every time, since theirs are the callers most likely to be waiting.
    const newest = alone ? [] : [...this.#watched.keys()].slice(-maxBlocksPolled);
    const blocks = [...new Set([...newest, ...[...this.#unread].slice(0, maxBlocksPolled)])];
    if (blocks.length === 0) return;
    for (const block of blocks) this.#unread.delete(block);
    this.#polling = true;
    try {
      const found = await readResults(scope.db.sql, scope.singles, blocks);
      this.recorded(
        [...found].map(([block, slots]) => ({ block, results: slots.filter((result) => result !== undefined) })),
      );
    } catch {
      // The engine reports a failing store. These are read again once it is back.
      for (const block of blocks) this.#unread.add(block);
    } finally {
      this.#polling = false;
    }
  }
}
