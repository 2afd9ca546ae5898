import { type PackedBlock, skippedCohort } from '../../store/audiences/blocks.js';
import { type Row, unpack } from '../../store/audiences/rows.js';
import { SuppressionScreen } from '../../store/people/suppression-screen.js';
import type { Scope } from '../../store/scope.js';

const maxPlaces = 5;

/** Counts a new audience's suppressed rows, for its plan. They stay in it, since only the check at send time decides. */
export class SuppressedRows {
  #count = 0;
  readonly #first: Row[] = [];
  readonly #screen: SuppressionScreen;
  readonly #category: string | undefined;

  private constructor(screen: SuppressionScreen, category: string | undefined) {
    this.#screen = screen;
    this.#category = category;
  }

  /** Nothing if the project has no suppressions. */
  static async open(scope: Scope, category: string | undefined): Promise<SuppressedRows | undefined> {
    const screen = new SuppressionScreen(scope);
    const { total } = await screen.refresh();
    return total > 0 ? new SuppressedRows(screen, category) : undefined;
  }

  /** A block's digests are at hand, so its rows are only unpacked if one of those belongs to a suppression. */
  async add(blocks: readonly PackedBlock[]): Promise<void> {
    for (const { cohort, digests, payload } of blocks) {
      if (cohort === skippedCohort) continue;
      const suppressed = await this.#screen.find(digests);
      if (suppressed.isEmpty) continue;
      for (const row of unpack<Row>(payload)) {
        if (!suppressed.covers(row, this.#category)) continue;
        this.#count++;
        if (this.#first.length < maxPlaces) this.#first.push(row);
      }
    }
  }

  summary(files: readonly string[]): { count: number; at: string[] } | undefined {
    return this.#count > 0
      ? { count: this.#count, at: this.#first.map(({ file, row }) => `${files[file]}:${row}`) }
      : undefined;
  }
}
