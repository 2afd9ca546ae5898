import { randomUUID } from 'node:crypto';
import Denque from 'denque';
import type { BlockResults } from '../../store/campaigns/results.js';
import { type People, withoutDetails } from '../../store/erasure/people.js';
import { singleResultMs } from '../../store/retention.js';
import { pack, unpack } from '../../store/rows/pack.js';
import type { Address, Result } from '../../store/rows/row.js';
import type { Scope } from '../../store/scope.js';
import { readKeys } from '../../store/singles/keys.js';
import { type ForgottenSingle, restoreSingles } from '../../store/singles/recovery.js';
import { findRepeats, type Placement, type Single, type Withdrawal } from '../../store/singles/singles.js';

/** How far behind a replica may be. It is counted back from the last write, so a long outage loses nothing. */
const keptMs = 30_000;
/** Messages, results and withdrawals together: ten seconds of single sends at the default quota. */
const maxRecords = 200_000;

/** As text they take a quarter of the memory, and the garbage collector has nothing to walk. */
interface PackedSingles {
  placements: string;
  rows: string;
  /** All of each but its row. */
  others: string;
}

/** Keeps those that were stored as new messages. */
function packSingles(singles: readonly Single[], placements: readonly (Placement | undefined)[]): PackedSingles {
  const isNew = (placement: Placement | undefined) => typeof placement === 'object' && !placement.repeat;
  const fresh = singles.filter((_, index) => isNew(placements[index]));
  return {
    placements: pack(placements.filter(isNew) as Address[]),
    rows: pack(fresh.map(({ row }) => row)),
    others: pack(fresh.map((single) => ({ ...single, row: undefined }))),
  };
}

function unpackSingles(packed: PackedSingles): { single: Single; address: Address }[] {
  const rows = unpack<Single['row']>(packed.rows);
  const others = unpack<Single>(packed.others);
  return unpack<Address>(packed.placements).map(({ block, slot }, index) => ({
    single: { ...others[index], row: rows[index] } as Single,
    address: { block, slot },
  }));
}

interface Stored {
  kind: 'stored';
  marker: string;
  askedAtMs: number;
  /** Those that were new. Absent until it is known where they were stored. */
  packed?: PackedSingles;
}

type Note =
  | Stored
  | { kind: 'recorded'; block: number; packedResults: string }
  | { kind: 'withdrawn'; withdrawals: readonly Withdrawal[] };

/**
 * The last seconds of what this process learned of its single sends, for a store that can fail over. A campaign's rows
 * are still there after a failover, but a single send that the replica never got exists only here.
 *
 * Each submission writes a marker in its own commit. One whose marker is gone was forgotten, and is put back.
 */
export class SinglesJournal {
  readonly #notes = new Denque<Note & { atMs: number; size: number }>();
  #size = 0;
  /** Submissions that failed, and so may have been committed. */
  readonly #inDoubt = new Map<Stored, readonly Single[]>();
  readonly #scope: Scope;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  async submit(singles: Single[], store: (singles: Single[]) => Promise<Placement[]>): Promise<Placement[]> {
    const marker = randomUUID();
    const note = { kind: 'stored', marker, askedAtMs: this.#scope.db.now() } as const;
    for (const single of singles) single.marker = marker;
    try {
      const placements = await store(singles);
      this.#add({ ...note, packed: packSingles(singles, placements) }, singles.length);
      return placements;
    } catch (error) {
      // A thin client offers the same send again, to any server, and is then given its id.
      if (singles.some(({ origin }) => origin)) this.#inDoubt.set(this.#add<Stored>(note, singles.length), singles);
      throw error;
    }
  }

  /** Learns where the failed submissions are that were committed after all. Call it after a later write has succeeded. */
  async settleDoubts(): Promise<void> {
    const scope = this.#scope;
    for (const [note, singles] of [...this.#inDoubt]) {
      const first = (await readKeys(scope.db.sql, scope, 'submission_markers', [note.marker])).get(note.marker);
      if (first) {
        // The marker is in the first new block, so a send in an earlier block was a repeat even then.
        const placements = (await findRepeats(scope, singles)).map((found) =>
          typeof found === 'object' && found.own ? { ...found, repeat: found.block < first.block } : undefined,
        );
        note.packed = packSingles(singles, placements);
      }
      this.#inDoubt.delete(note);
    }
  }

  recorded({ block, results }: Pick<BlockResults, 'block' | 'results'>): void {
    this.#add({ kind: 'recorded', block, packedResults: pack(results) }, results.length);
  }

  withdrawn(withdrawals: readonly Withdrawal[]): void {
    this.#add({ kind: 'withdrawn', withdrawals }, withdrawals.length);
  }

  /** Their messages are put back as cancelled, if at all. */
  erase(people: People): void {
    const theirs = new Set<string>();
    for (const note of this.#notes.toArray()) {
      if (note.kind === 'stored' && note.packed) {
        const rows = people.erasedFrom(unpack<Single['row']>(note.packed.rows));
        note.packed.rows = pack(rows);
        for (const [index, { block, slot }] of unpack<Address>(note.packed.placements).entries())
          if (rows[index]?.erased) theirs.add(`${block} ${slot}`);
      } else if (note.kind === 'recorded' && theirs.size > 0) {
        const results = unpack<Result>(note.packedResults);
        note.packedResults = pack(
          results.map((one) => (theirs.has(`${note.block} ${one.slot}`) ? withoutDetails(one) : one)),
        );
      }
    }
  }

  async restore(): Promise<void> {
    const scope = this.#scope;
    const notes = this.#notes.toArray();
    const markers = notes.flatMap((note) => (note.kind === 'stored' ? note.marker : []));
    const kept = await readKeys(scope.db.sql, scope, 'submission_markers', markers);
    const forgotten = new Map<string, ForgottenSingle>();
    const withdrawals: Withdrawal[] = [];
    // An idle process keeps its last notes, and retention may have removed what those this old stand for.
    const sinceMs = scope.db.now() - singleResultMs;
    for (const note of notes.filter((one) => (one.kind === 'stored' ? one.askedAtMs : one.atMs) > sinceMs)) {
      if (note.kind === 'withdrawn') for (const withdrawal of note.withdrawals) withdrawals.push(withdrawal);
      else if (note.kind === 'recorded') {
        for (const result of unpack<Result>(note.packedResults)) {
          const entry = forgotten.get(`${note.block} ${result.slot}`);
          if (entry && result.outcome !== 'pending') entry.result = result;
        }
      } else if (note.packed && !kept.get(note.marker)) {
        for (const { single, address } of unpackSingles(note.packed))
          forgotten.set(`${address.block} ${address.slot}`, {
            single,
            address,
            takenAtMs: note.atMs,
            result: undefined,
          });
      }
    }
    await restoreSingles(scope, [...forgotten.values()], withdrawals);
  }

  #add<Kind extends Note>(note: Kind, size: number): Kind {
    const nowMs = this.#scope.db.now();
    const added = { ...note, atMs: nowMs, size };
    this.#notes.push(added);
    this.#size += size;
    for (let oldest = this.#notes.peekFront(); oldest; oldest = this.#notes.peekFront()) {
      if (this.#size <= maxRecords && nowMs - oldest.atMs <= keptMs) break;
      this.#size -= oldest.size;
      this.#notes.shift();
      if (oldest.kind === 'stored') this.#inDoubt.delete(oldest);
    }
    return added;
  }
}
