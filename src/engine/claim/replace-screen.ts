import { PushpaceError } from '../../contract/errors.js';
import { findUpToDate } from '../../store/campaigns/corrections.js';
import { RivalIntents } from '../../store/replace/intents.js';
import { NewerMessages } from '../../store/replace/newer.js';
import { readWithdrawals } from '../../store/singles/singles.js';
import type { EngineOptions } from '../options.js';
import type { CommitBuffer } from '../sync/commit-buffer.js';
import type { ActiveCampaign } from './active-campaign.js';
import type { ActiveSet } from './active-set.js';
import type { HeldChunk } from './held-chunk.js';
import type { QueuedRow, RowState } from './queued-row.js';

/** Two rows that see each other's intent both step back. The older stays back for longer, so the newer then goes. */
const behindNewerMs = 1500;
const afterFailureMs = 1000;
/** How long what was read of other campaigns is kept unused. Retries come in waves, about this far apart at first. */
const keptMs = { audiences: 30_000, heldBlocks: 2000 };

interface Findings {
  /** With the reason. */
  cancelled: Map<QueuedRow, string>;
  /** With how long to wait. */
  postponed: Map<QueuedRow, number>;
}

/**
 * Makes the newest message win, for the rows that can be replaced.
 *
 * Such a row is not cleared by the commit that records its intent. It first looks in the store: it is cancelled if a newer
 * message has overtaken it, and steps back if another with its key has an intent for the same device. An intent lasts
 * until its answer is recorded. Since each row writes and then reads, one of any two sees the other, on whichever
 * workers they are. So no two are in flight together, and an older one never follows a newer one.
 *
 * The looking is done beside the store's loop, because a newer campaign's audience may take seconds to read.
 */
export class ReplaceScreen {
  #newer: NewerMessages;
  #intents: RivalIntents;
  readonly #agedAtMs = { audiences: 0, heldBlocks: 0 };
  readonly #options: EngineOptions;
  readonly #activeSet: ActiveSet;
  readonly #commitBuffer: CommitBuffer;
  readonly #act: (work: () => void) => void;

  /** `act` runs work as the engine's own, and then a pass of the gate. */
  constructor(
    options: EngineOptions,
    activeSet: ActiveSet,
    commitBuffer: CommitBuffer,
    act: (work: () => void) => void,
  ) {
    this.#newer = new NewerMessages(options.scope);
    this.#intents = new RivalIntents(options.scope);
    this.#options = options;
    this.#activeSet = activeSet;
    this.#commitBuffer = commitBuffer;
    this.#act = act;
  }

  /** After a failover, the ids that it knows may stand for other rows. */
  reset(): void {
    this.#newer = new NewerMessages(this.#options.scope);
    this.#intents = new RivalIntents(this.#options.scope);
  }

  /** Takes rows whose intent has just been recorded, and clears those that may go. */
  clear(rows: readonly QueuedRow[]): void {
    for (const [campaign, own] of byCampaign(rows)) {
      const postponeAll = () => ({ cancelled: new Map(), postponed: new Map(own.map((one) => [one, afterFailureMs])) });
      this.#whenFound(campaign, this.#findAll(campaign, own), (findings = postponeAll()) => {
        this.#apply(findings);
        for (const queued of own) if (queued.state === 'intending') queued.moveTo('cleared');
      });
    }
  }

  /** Cancels the overtaken rows of chunks that were just claimed. At a low rate, their turn may be far off. */
  dropOvertaken(campaign: ActiveCampaign, chunks: readonly HeldChunk[]): void {
    this.#drop(campaign, chunks, 'waiting');
  }

  /** Call it at each renewal. A row may have been overtaken since it was cleared. */
  renewed(): void {
    const monotonicMs = this.#options.clock.monotonic();
    for (const [name, kept] of [
      ['audiences', this.#newer],
      ['heldBlocks', this.#intents],
    ] as const) {
      if (monotonicMs - this.#agedAtMs[name] < keptMs[name]) continue;
      this.#agedAtMs[name] = monotonicMs;
      kept.age();
    }
    for (const campaign of this.#activeSet.campaigns)
      this.#drop(
        campaign,
        campaign.queues.flatMap(({ chunks }) => [...chunks]),
        'cleared',
      );
  }

  #drop(campaign: ActiveCampaign, chunks: readonly HeldChunk[], state: RowState): void {
    if (!campaign.isReplaceable && !campaign.isSingles) return;
    const rows = chunks.flatMap((chunk) =>
      chunk.rows.filter((queued) => queued.isReplaceable && queued.state === state),
    );
    if (rows.length === 0) return;
    this.#whenFound(campaign, this.#findOvertaken(campaign, rows), (cancelled = new Map()) =>
      this.#apply({ cancelled, postponed: new Map() }),
    );
  }

  /** Intents are read first: one that ends meanwhile has left a result, which the second reading then finds. */
  async #findAll(campaign: ActiveCampaign, rows: readonly QueuedRow[]): Promise<Findings> {
    const contested = await this.#intents.among(campaign.id, campaign.spec, rows);
    const postponed = new Map([...contested].map(([queued, { byNewer }]) => [queued, byNewer ? behindNewerMs : 0]));
    return { cancelled: await this.#findOvertaken(campaign, rows), postponed };
  }

  async #findOvertaken({ id, spec }: ActiveCampaign, rows: readonly QueuedRow[]): Promise<Findings['cancelled']> {
    const { scope } = this.#options;
    const superseded = spec
      ? [...(await this.#newer.amongRowsOf(id, spec, rows)), ...(await findUpToDate(scope, id, spec, rows))]
      : await this.#newer.amongSingles(rows);
    const cancelled = new Map(superseded.map((queued) => [queued, 'superseded']));
    if (spec) return cancelled;
    const withdrawals = await readWithdrawals(scope.db.sql, [...new Set(rows.map(({ address }) => address.block))]);
    const reasons = new Map(withdrawals.map(({ block, slot, reason }) => [`${block} ${slot}`, reason]));
    for (const queued of rows) {
      const reason = reasons.get(`${queued.address.block} ${queued.address.slot}`);
      if (reason) cancelled.set(queued, reason);
    }
    return cancelled;
  }

  /** `use` gets nothing if the store failed, and is not called if the lease was lost meanwhile. */
  #whenFound<T>(campaign: ActiveCampaign, finding: Promise<T>, use: (found?: T) => void): void {
    const { scope, clock, listener } = this.#options;
    const useIfHeld = (found?: T) => this.#activeSet.get(campaign.id) === campaign && use(found);
    const done = finding.then(
      (found) => this.#act(() => useIfHeld(found)),
      (error: unknown) =>
        this.#act(() => {
          if (!(error instanceof PushpaceError)) throw error;
          // Any other failure is that of a campaign which was removed meanwhile.
          if (error.code === 'store-failed') listener.storeFailed(error, scope.db.isTransient(error));
          useIfHeld();
        }),
    );
    clock.standStill?.(done);
  }

  #apply({ cancelled, postponed }: Findings): void {
    const nowMs = this.#options.scope.db.now();
    for (const [queued, reason] of cancelled)
      if (isUnsent(queued)) this.#commitBuffer.settle(queued, { outcome: 'cancelled', reason });
    for (const [queued, waitMs] of postponed) if (isUnsent(queued)) this.#commitBuffer.move(queued, nowMs + waitMs);
    // Another message may be waiting for these intents to end.
    if (cancelled.size + postponed.size > 0) this.#commitBuffer.hurry();
  }
}

const isUnsent = ({ state }: QueuedRow) => state === 'waiting' || state === 'intending' || state === 'cleared';

function byCampaign(rows: readonly QueuedRow[]): Map<ActiveCampaign, QueuedRow[]> {
  const groups = new Map<ActiveCampaign, QueuedRow[]>();
  for (const queued of rows) {
    const group = groups.get(queued.campaign);
    if (group) group.push(queued);
    else groups.set(queued.campaign, [queued]);
  }
  return groups;
}
