// An erased row no longer says whose it was, and the judge must still hold it against FCM's ledger.
import type { CampaignStatus, RowResult } from './judge/readings.js';
import type { Product } from './product.js';

/** Remembers the target at each place of each campaign's results, whose order never changes. */
export class RowMemory {
  readonly #targets = new Map<string, string[]>();

  /** A row that was erased before it was ever seen keeps its empty target. */
  async results(observer: Product, status: CampaignStatus): Promise<RowResult[] | undefined> {
    const results = await observer.results(status.id);
    if (!results) return undefined;
    const before = this.#targets.get(keyOf(status)) ?? [];
    const known = results.map((one, place) =>
      one.target ? one : { ...one, target: before[place] ?? '', erased: true },
    );
    this.#targets.set(
      keyOf(status),
      known.map(({ target }) => target),
    );
    return known;
  }

  async noteNewCampaigns(observer: Product): Promise<void> {
    for (const status of await observer.campaigns())
      if (!this.#targets.has(keyOf(status))) await this.results(observer, status);
  }
}

/** An id may be used again after a failover. */
const keyOf = ({ id, createdAtMs }: CampaignStatus) => `${id} ${createdAtMs}`;
