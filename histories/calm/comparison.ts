// After each step: lets the product and the model send what is due, and holds the one against the other.
import type { Result } from '../judge/readings.js';
import { isDue, sendWhatIsDue } from '../model/sending.js';
import { mayBeRemoved } from '../model/singles.js';
import { type Campaign, isPending, type Model, pendingIn, type Row, type Single } from '../model/state.js';
import { deliveryOf, resultOf, statusOf } from '../model/views.js';
import type { Product } from '../product.js';
import type { Stage } from '../stage.js';
import type { Ledger } from './ledger.js';
import { mismatch } from './mismatch.js';

type Owner = Campaign | Single;
/** A single send's result has no `row`. */
type Results = (Result & { row?: number })[];

/** A change has then reached every worker, even an idle one, and the answers to what it set going have been recorded. */
const settleMs = 1100;
/** A busy fleet would be no slower. */
const maxLooks = 20;

export class Comparison {
  /** What each campaign and single send was to show when it was last compared. */
  readonly #compared = new Map<Owner, string>();
  readonly #results = new Map<Owner, Results>();

  constructor(
    readonly stage: Stage,
    readonly model: Model,
    readonly observer: Product,
    readonly ledger: Ledger,
  ) {}

  /** Returns the first difference at FCM, and in the store. With `isLast`, it also looks again at what has not changed in the model. */
  async mismatch(isLast = false): Promise<string | undefined> {
    const { model, ledger } = this;
    const statuses = await this.#settle();
    const statusOfOwn = (campaign: Campaign) => statuses.find(({ id }) => id === campaign.id);
    const kept = model.campaigns.filter(({ deleted }) => !deleted);
    for (const campaign of kept) {
      const hasMoved = statusOfOwn(campaign)?.pending !== pendingIn(campaign);
      if (hasMoved || campaign.rows.some(({ mayBe }) => mayBe)) await this.#read(campaign);
    }
    for (const single of model.singles) if (pendingIn(single) > 0) await this.#read(single);

    const { fresh } = ledger;
    const turnOf = (row: Row) => {
      const { owner, recipient } = row;
      const place = fresh.findIndex((one) => one.message === owner.order.message && one.target === recipient.target);
      return place >= 0 && this.#wasTried(row) ? place : fresh.length;
    };
    const recipientsOf = (campaign: Campaign) => statusOfOwn(campaign)?.recipients;
    const witness = { resultOf: (row: Row) => this.#resultOf(row), recipientsOf, turnOf };
    const expected = sendWhatIsDue(model, witness, ledger.hangs);
    const owners = [...kept, ...model.singles.filter((one) => !mayBeRemoved(model, one))];
    const inStore =
      (await this.#resultsMismatch(owners, isLast)) ?? mismatch(kept.map(statusOf), statuses, 'the list of campaigns');
    return [ledger.mismatch(expected), inStore].filter(Boolean).join(', and ') || undefined;
  }

  /** Waits until each row that is due has been tried or has ended. Returns the campaigns as they then are. */
  async #settle() {
    const { stage, model, observer, ledger } = this;
    // A single send that has been withdrawn or erased is ended by a worker too.
    const isEnding = ({ owner, endedAtMs }: Row) => owner.kind === 'single' && endedAtMs === model.nowMs;
    const due = model.rows.filter((row) => isDue(model, row) || isEnding(row));
    for (let looks = 1; ; looks++) {
      await stage.wait(ledger.hangs ? 2 * settleMs : settleMs);
      this.#results.clear();
      const statuses = await observer.calls.campaigns({ limit: 1000 }, { forecast: false });
      // A step launches one campaign at most.
      const unnamed = model.campaigns.find(({ id }) => id === undefined);
      if (unnamed) unnamed.id = statuses.find(({ id }) => !model.campaigns.some((one) => one.id === id))?.id;
      for (const { owner } of due) await this.#read(owner);
      const waits = (row: Row) => this.#resultOf(row)?.outcome === 'pending' && !this.#wasTried(row);
      if (ledger.hangs || looks === maxLooks || !due.some(waits)) return statuses;
    }
  }

  async #resultsMismatch(owners: readonly Owner[], isLast: boolean): Promise<string | undefined> {
    for (const owner of owners) {
      const expected = owner.rows.map(owner.kind === 'campaign' ? resultOf : deliveryOf);
      const text = JSON.stringify(expected);
      if (!isLast && !this.#results.has(owner) && this.#compared.get(owner) === text) continue;
      this.#compared.set(owner, text);
      const found = mismatch(expected, await this.#read(owner), `the results of ${owner.name} (${owner.id})`);
      if (found) return found;
    }
    return undefined;
  }

  async #read(owner: Owner): Promise<Results> {
    const { kind, id } = owner;
    if (id !== undefined && !this.#results.has(owner)) {
      const found = await (kind === 'campaign' ? this.observer.results(id) : this.observer.single(id));
      this.#results.set(owner, found ? [found].flat() : []);
    }
    return this.#results.get(owner) ?? [];
  }

  #resultOf({ owner, number }: Row): Result | undefined {
    return this.#results.get(owner)?.find(({ row }) => owner.kind === 'single' || row === number);
  }

  #wasTried(row: Row): boolean {
    return isPending(row) && (this.#resultOf(row)?.attempts ?? 0) > row.attempts;
  }
}
