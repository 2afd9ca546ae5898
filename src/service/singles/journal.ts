import { randomUUID } from 'node:crypto';
import Denque from 'denque';
import type { BlockResults } from '../../store/results.js';
import type { Result } from '../../store/rows.js';
import type { Scope } from '../../store/scope.js';
import { keyPrefixes, readKeys } from '../../store/single-keys.js';
import { type ForgottenSingle, restoreSingles } from '../../store/single-recovery.js';
import { findRepeats, type Placement, type Single, type Withdrawal } from '../../store/singles.js';

/** How far behind a replica may be. It is counted back from the last write, so a long outage loses nothing. */
const keptMs = 30_000;
/** Messages, results and withdrawals together: ten seconds of single sends at the default quota. */
const maxRecords = 200_000;

interface Stored {
  kind: 'stored';
  marker: string;
  singles: readonly Single[];
  placements: readonly (Placement | undefined)[];
}

type Note =
  | Stored
  | { kind: 'recorded'; block: number; results: readonly Result[] }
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
  /** Submissions that failed, and so may have been committed. They have no placements yet. */
  readonly #inDoubt = new Set<Stored>();
  readonly #scope: Scope;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  async submit(singles: Single[], store: (singles: Single[]) => Promise<Placement[]>): Promise<Placement[]> {
    const marker = keyPrefixes.marker + randomUUID();
    for (const single of singles) single.marker = marker;
    try {
      const placements = await store(singles);
      this.#add({ kind: 'stored', marker, singles, placements }, singles.length);
      return placements;
    } catch (error) {
      // A thin client offers the same send again, to any server, and is then given its id.
      if (singles.some(({ origin }) => origin))
        this.#inDoubt.add(this.#add({ kind: 'stored', marker, singles, placements: [] }, singles.length));
      throw error;
    }
  }

  /** Learns where the failed submissions are that were committed after all. Call it after a later write has succeeded. */
  async settleDoubts(): Promise<void> {
    const scope = this.#scope;
    for (const note of [...this.#inDoubt]) {
      const first = (await readKeys(scope.db.sql, scope, [note.marker])).get(note.marker);
      if (first) {
        // The marker is in the first new block, so a send in an earlier block was a repeat even then.
        note.placements = (await findRepeats(scope, note.singles)).map((found) =>
          typeof found === 'object' && found.own ? { ...found, repeat: found.block < first.block } : undefined,
        );
      }
      this.#inDoubt.delete(note);
    }
  }

  recorded({ block, results }: Pick<BlockResults, 'block' | 'results'>): void {
    this.#add({ kind: 'recorded', block, results }, results.length);
  }

  withdrawn(withdrawals: readonly Withdrawal[]): void {
    this.#add({ kind: 'withdrawn', withdrawals }, withdrawals.length);
  }

  async restore(): Promise<void> {
    const scope = this.#scope;
    const notes = this.#notes.toArray();
    const markers = notes.flatMap((note) => (note.kind === 'stored' ? note.marker : []));
    const kept = await readKeys(scope.db.sql, scope, markers);
    const forgotten = new Map<string, ForgottenSingle>();
    const withdrawals: Withdrawal[] = [];
    for (const note of notes) {
      if (note.kind === 'withdrawn') for (const withdrawal of note.withdrawals) withdrawals.push(withdrawal);
      else if (note.kind === 'recorded') {
        for (const result of note.results) {
          const entry = forgotten.get(`${note.block} ${result.slot}`);
          if (entry && result.outcome !== 'pending') entry.result = result;
        }
      } else if (!kept.has(note.marker)) {
        for (const [index, single] of note.singles.entries()) {
          const placement = note.placements[index];
          if (typeof placement !== 'object' || placement.repeat) continue;
          const { block, slot } = placement;
          forgotten.set(`${block} ${slot}`, { single, address: { block, slot }, result: undefined });
        }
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
