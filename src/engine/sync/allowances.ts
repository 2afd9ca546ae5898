import type { FrequencyCap } from '../../contract/caps.js';
import { covers, type Message } from '../../policy/frequency-caps.js';
import { cappedCategoryOf } from '../../store/caps/caps.js';
import type { Ask, CapChanges } from '../../store/caps/holds.js';
import { personOf } from '../../store/caps/people.js';
import { mayHaveGone, type PersonsUse, singleOf, useOf } from '../../store/caps/uses.js';
import { mark } from '../../store/queue/marks.js';
import type { Row } from '../../store/rows/row.js';
import type { AllParts } from '../all-parts.js';
import type { ActiveCampaign } from '../claim/active-campaign.js';
import { isOut, type QueuedRow } from '../claim/queued-row.js';
import type { EngineOptions } from '../options.js';
import type { Drained } from './commit-buffer.js';

/** A row that has waited this long at the gate gives its hold back, since other messages may be waiting for it. */
const maxWaitMs = 20_000;
/** How long a row waits in the store before it asks again. */
const askAgainMs = 500;

const hasEnded = ({ state }: QueuedRow) => state === 'done' || state === 'released';

/** A commit's changes, with the rows that are asking, in step with `asks`. */
export interface AllowanceChanges extends CapChanges {
  asking: QueuedRow[];
}

/**
 * Keeps this worker to the frequency caps. A row that a cap covers is cleared only with a hold on its person's allowance,
 * which the store gives or refuses in the commit that records the row's intent. See store/caps/holds.ts.
 */
export class Allowances {
  /** `under` is the caps that allowed it, as JSON. */
  readonly #holds = new Map<QueuedRow, { id: number; takenAtMs: number; under: string }>();
  /** Rows that are out, and take a new hold in the next commit. */
  readonly #unheld = new Set<QueuedRow>();
  /** The last renewal, by the store's clock and the monotonic one. */
  #renewal: { atMs: number; monotonicMs: number } | undefined;
  #reportedMs: number | undefined;
  readonly #options: EngineOptions;
  readonly #parts: AllParts;

  constructor(options: EngineOptions, parts: AllParts) {
    this.#options = options;
    this.#parts = parts;
  }

  /** New single sends that a cap covers cannot be stored with their intent. They wait for the next commit. */
  withholdIntents(singles: ActiveCampaign, marks: Map<Row, number>): void {
    if (this.#caps.length === 0) return;
    for (const row of marks.keys()) if (this.#subjectOf(singles, row)) marks.set(row, mark.waiting);
  }

  /** What the commit of these changes must ask for and record. Nothing if no cap bears on them. */
  changesFor({ intents, results }: Drained): AllowanceChanges | undefined {
    const caps = this.#caps;
    const endedHolds = this.#takeEndedHolds();
    const asks: Ask[] = [];
    const asking: QueuedRow[] = [];
    for (const queued of caps.length > 0 ? [...this.#unheld, ...intents] : []) {
      if (hasEnded(queued)) continue;
      const { campaign, row, chunk, index } = queued;
      const subject = this.#subjectOf(campaign, row);
      if (!subject) continue;
      const { person, category } = subject;
      const single = campaign.isSingles ? singleOf(queued.address) : 0;
      const intent = row.maybeSent ? undefined : { chunk: chunk.id, index };
      asks.push({ person, campaign: campaign.id, single, category, intent, isOut: this.#unheld.has(queued) });
      asking.push(queued);
    }
    this.#unheld.clear();
    const uses = caps.length > 0 ? results.flatMap((group) => this.#usesIn(group)) : [];
    if (asks.length + uses.length + endedHolds.length === 0) return undefined;
    // A renewal may find a row in flight, which then comes back unsent and goes again before the next.
    const holdMs = maxWaitMs + this.#options.timing.leaseMs + 2 * this.#options.settings.timeout;
    return { caps, asks, asking, holdMs, endedHolds, uses, answers: [] };
  }

  /** Call it once the commit has landed, before its rows are cleared. */
  applyAnswers({ caps, asking, answers }: AllowanceChanges): void {
    const { commitBuffer } = this.#parts;
    const nowMs = this.#options.scope.db.now();
    const under = JSON.stringify(caps);
    answers.forEach(({ ruling, hold }, place) => {
      const queued = asking[place] as QueuedRow;
      if (ruling === 'allowed') this.#holds.set(queued, { id: hold, takenAtMs: nowMs, under });
      else if (queued.state !== 'intending') return;
      else if (ruling === 'capped') commitBuffer.settle(queued, { outcome: 'skipped', reason: 'capped' });
      else commitBuffer.move(queued, nowMs + askAgainMs);
    });
  }

  /**
   * Leaves no intent without a hold. A row that has none, or one that is old or from other caps, is sent back to ask
   * again. One that is out already takes a new hold as it is, and asks again if it comes back unsent.
   */
  renewed(atMs: number): void {
    const { activeSet, commitBuffer } = this.#parts;
    const under = JSON.stringify(this.#caps);
    const nowMs = this.#options.scope.db.now();
    for (const campaign of this.#caps.length > 0 ? activeSet.campaigns : []) {
      if (campaign.spec && !this.#covers(cappedCategoryOf(campaign.spec))) continue;
      for (const queued of campaign.heldRows()) {
        if (queued.state === 'waiting' || hasEnded(queued)) continue;
        const hold = this.#holds.get(queued);
        const isDue = hold
          ? hold.under !== under || nowMs - hold.takenAtMs > maxWaitMs
          : this.#subjectOf(campaign, queued.row) !== undefined;
        if (!isDue) continue;
        if (isOut(queued.state)) {
          queued.mustAskAgain = true;
          this.#unheld.add(queued);
          commitBuffer.touch(queued.chunk);
        } else commitBuffer.move(queued, nowMs + askAgainMs);
      }
    }
    this.#renewal = { atMs, monotonicMs: this.#options.clock.monotonic() };
  }

  /** The last renewal whose effects are all in the store. `unrecordedSinceMs` is the time of the oldest change that is not. */
  report(unrecordedSinceMs = Number.POSITIVE_INFINITY): number | undefined {
    if (this.#renewal && unrecordedSinceMs > this.#renewal.monotonicMs) this.#reportedMs = this.#renewal.atMs;
    return this.#reportedMs;
  }

  /** After a lost lease. The holds stay in the store, as the intents do. */
  forget(): void {
    this.#holds.clear();
    this.#unheld.clear();
  }

  get #caps(): readonly FrequencyCap[] {
    return this.#parts.renewer.grant?.frequencyCaps ?? [];
  }

  #covers(category: string | undefined): category is string {
    return category !== undefined && this.#caps.some((cap) => covers(cap, category));
  }

  /** Nothing for a row that no cap covers. */
  #subjectOf({ spec }: ActiveCampaign, row: Row): { person: number; category: string } | undefined {
    const category = spec ? cappedCategoryOf(spec) : row.category;
    if (!this.#covers(category)) return undefined;
    const person = personOf(row);
    return person === undefined ? undefined : { person, category };
  }

  #takeEndedHolds(): number[] {
    const ended: number[] = [];
    for (const [queued, { id }] of this.#holds) {
      if (!hasEnded(queued) && !this.#unheld.has(queued)) continue;
      ended.push(id);
      this.#holds.delete(queued);
    }
    return ended;
  }

  /** They are taken from the results and not from the holds, since a row may have gone out before its cap was set. */
  #usesIn({ campaign: id, block, rows, results }: Drained['results'][number]): PersonsUse[] {
    const campaign = this.#parts.activeSet.get(id);
    const nowMs = this.#options.scope.db.now();
    const uses: PersonsUse[] = [];
    results.forEach((result, place) => {
      const subject = campaign && mayHaveGone(result) && this.#subjectOf(campaign, rows[place] as Row);
      if (!subject) return;
      const single = campaign.isSingles ? singleOf({ block, slot: result.slot }) : 0;
      const message: Message = { campaign: id, single, category: subject.category };
      uses.push(useOf(subject.person, message, result, nowMs));
    });
    return uses;
  }
}
