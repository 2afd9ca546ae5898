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

/** The pauses of a row that waits for an older one. After the last it steps back, so that it holds up no other row. */
const pausesMs = [25, 50, 100, 200, 400];
const afterFailureMs = 1000;
/** How long what was read of other campaigns is kept unused. Retries come in waves, about this far apart at first. */
const keptMs = { audiences: 30_000, heldBlocks: 2000 };

interface Findings {
  /** With the reason. */
  cancelled: Map<QueuedRow, string>;
  contested?: Map<QueuedRow, { byNewer: boolean }>;
}

/**
 * Makes the newest message win, for the rows that can be replaced.
 *
 * Such a row is not cleared by the commit that records its intent. It first looks in the store: it is cancelled if a newer
 * message has overtaken it, and is not cleared while another with its key has an intent for the same device. An intent
 * lasts until its answer is recorded. Since each row writes and then reads, one of any two sees the other, on whichever
 * workers they are. So no two are in flight together, and an older one never follows a newer one. If each sees the other,
 * the older steps back into the store while the newer keeps its intent and looks again.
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
  clear(rows: readonly QueuedRow[], looks = 0): void {
    for (const [campaign, own] of byCampaign(rows.filter(isIntending))) {
      this.#whenFound(campaign, this.#findAll(campaign, own), (findings) => {
        if (!findings) return this.#stepBack(own, afterFailureMs);
        this.#apply(findings);
        for (const queued of own) if (isIntending(queued) && !findings.contested?.has(queued)) queued.moveTo('cleared');
        const waiting = own.filter(isIntending);
        const pauseMs = pausesMs[looks];
        if (pauseMs === undefined) this.#stepBack(waiting);
        else if (waiting.length > 0)
          this.#options.clock.after(pauseMs, () => this.#act(() => this.clear(waiting, looks + 1)));
      });
    }
  }

  /** Cancels the overtaken rows of chunks that were just claimed. At a low rate, their turn may be far off. */
  dropOvertaken(campaign: ActiveCampaign, chunks: readonly HeldChunk[]): void {
    this.#drop(campaign, chunks, 'waiting');
  }

  /**
   * Call it at each renewal. A cleared row may have been overtaken since, or be in a newer one's way. Sending does not
   * wait for this look, so a worker that has been away since its right to send ended gives such rows back.
   */
  renewed(sendingEndedAtMs: number): void {
    const monotonicMs = this.#options.clock.monotonic();
    for (const campaign of monotonicMs >= sendingEndedAtMs ? this.#activeSet.campaigns : [])
      this.#stepBack(
        [...campaign.heldRows()].filter(({ isReplaceable, state }) => isReplaceable && state === 'cleared'),
      );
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
    // A row that has no intent is in nobody's way.
    const finding = state === 'waiting' ? this.#findOvertaken(campaign, rows) : this.#findAll(campaign, rows);
    this.#whenFound(campaign, finding, (findings) => findings && this.#apply(findings));
  }

  /** Intents are read first: one that ends meanwhile has left a result, which the second reading then finds. */
  async #findAll(campaign: ActiveCampaign, rows: readonly QueuedRow[]): Promise<Findings> {
    const contested = await this.#intents.among(campaign.id, campaign.spec, rows);
    return { ...(await this.#findOvertaken(campaign, rows)), contested };
  }

  async #findOvertaken({ id, spec }: ActiveCampaign, rows: readonly QueuedRow[]): Promise<Findings> {
    const { scope } = this.#options;
    const superseded = spec
      ? [...(await this.#newer.amongRowsOf(id, spec, rows)), ...(await findUpToDate(scope, id, spec, rows))]
      : await this.#newer.amongSingles(rows);
    const cancelled = new Map(superseded.map((queued) => [queued, 'superseded']));
    if (spec) return { cancelled };
    const withdrawals = await readWithdrawals(scope.db.sql, [...new Set(rows.map(({ address }) => address.block))]);
    const reasons = new Map(withdrawals.map(({ block, slot, reason }) => [`${block} ${slot}`, reason]));
    for (const queued of rows) {
      const reason = reasons.get(`${queued.address.block} ${queued.address.slot}`);
      if (reason) cancelled.set(queued, reason);
    }
    return { cancelled };
  }

  /** `use` gets nothing if the store failed, and is not called if the lease was lost meanwhile. */
  #whenFound(campaign: ActiveCampaign, finding: Promise<Findings>, use: (found?: Findings) => void): void {
    const { scope, clock, listener } = this.#options;
    const useIfHeld = (found?: Findings) => this.#activeSet.get(campaign.id) === campaign && use(found);
    const done = finding.then(
      (found) => this.#act(() => useIfHeld(found)),
      (error: unknown) =>
        this.#act(() => {
          const failure = scope.db.failure(error);
          // Any other failure is that of a campaign which was removed meanwhile.
          if (failure.code === 'store-failed') listener.storeFailed(failure, scope.db.isTransient(failure));
          useIfHeld();
        }),
    );
    clock.standStill?.(done);
  }

  #apply({ cancelled, contested = new Map() }: Findings): void {
    for (const [queued, reason] of cancelled)
      if (isUnsent(queued)) this.#commitBuffer.settle(queued, { outcome: 'cancelled', reason });
    // Another message may be waiting for these intents to end.
    if (cancelled.size > 0) this.#commitBuffer.hurry();
    this.#stepBack([...contested].flatMap(([queued, { byNewer }]) => (byNewer ? queued : [])));
  }

  #stepBack(rows: readonly QueuedRow[], forMs = 0): void {
    for (const queued of rows.filter(isUnsent)) {
      this.#commitBuffer.move(queued, this.#options.scope.db.now() + forMs);
      this.#commitBuffer.hurry();
    }
  }
}

const isIntending = ({ state }: QueuedRow) => state === 'intending';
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
