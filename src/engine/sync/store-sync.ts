import { invariant } from '../../runtime/invariant.js';
import { endLease, holdLease, type Stamp } from '../../store/fleet/workers.js';
import { claim, UnreadableChunk, type Want } from '../../store/queue/chunks.js';
import { commit } from '../../store/queue/commit.js';
import { listRunning, type Running, type Selection } from '../../store/queue/running.js';
import type { Address, Result } from '../../store/rows/row.js';
import { type Placement, readWithdrawals, type Single, submit } from '../../store/singles/singles.js';
import type { AllParts } from '../all-parts.js';
import type { ActiveCampaign } from '../claim/active-campaign.js';
import { Adopter } from '../claim/adopter.js';
import { Eraser } from '../claim/eraser.js';
import type { LocalQueue } from '../claim/local-queue.js';
import type { QueuedRow } from '../claim/queued-row.js';
import { Suppressor } from '../claim/suppressor.js';
import type { Grant } from '../lease/lease.js';
import { LeaseTerm } from '../lease/term.js';
import type { EngineOptions } from '../options.js';
import { type AllowanceChanges, Allowances } from './allowances.js';
import type { Drained } from './commit-buffer.js';

/**
 * SQLite stops the thread for a commit, and the gate saves only 50 ms of credit. Checking more rows than this against
 * the frequency caps can take longer, so such commits are made more often, and so smaller.
 */
const manyAsks = 200;

/**
 * The engine's operations on the store. Each is one transaction, followed by its effects in memory. `StoreLoop` runs
 * them one at a time.
 *
 * An operation that fails may have landed all the same. A commit is therefore kept, and repeated under the same number
 * until it is confirmed. After any other failure, the next renewal frees the chunks that the store has given to this
 * worker without its knowing. If the store has lost the lease or any write under it, the engine forgets all that it
 * holds and joins afresh, since even the ids that it knows may now stand for other rows.
 */
export class StoreSync {
  #term = new LeaseTerm();
  #backlog = 0;
  #lastAsks = 0;
  /** A commit that has begun and is not known to have landed, and the time of its oldest change. */
  #unconfirmed:
    | { stamp: Stamp; changes: Drained & { allowances?: AllowanceChanges }; sinceMs: number | undefined }
    | undefined;
  /** An operation has failed since the last renewal, so the store may hold more than this process knows. */
  #inDoubt = false;
  /** The lease was lost, and the listener has not dealt with that yet. */
  #mayBeRewound = false;
  readonly #suppressor: Suppressor;
  readonly #eraser: Eraser;
  readonly #adopter: Adopter;
  readonly #allowances: Allowances;
  readonly #options: EngineOptions;
  readonly #parts: AllParts;
  readonly #regulate: (queue: LocalQueue) => void;

  constructor(options: EngineOptions, parts: AllParts, regulate: (queue: LocalQueue) => void) {
    this.#suppressor = new Suppressor(options.scope);
    this.#allowances = new Allowances(options, parts);
    this.#eraser = new Eraser(options, parts.commitBuffer);
    this.#adopter = new Adopter(options.scope, parts, this.#suppressor, this.#eraser);
    this.#options = options;
    this.#parts = parts;
    this.#regulate = regulate;
  }

  get worker(): string {
    return this.#term.worker;
  }

  /** Single sends pending in the whole store, as last heard. */
  get backlog(): number {
    return this.#backlog;
  }

  /** Whether the commit that is under way says that this single send has gone out or ended. It is no longer held. */
  isRecordingAsSent({ block, slot }: Address): boolean {
    const isSent = (result: Result) =>
      result.slot === slot && (result.outcome !== 'pending' || result.maybeSent === true);
    return (
      this.#unconfirmed?.changes.results.some((group) => group.block === block && group.results.some(isSent)) ?? false
    );
  }

  /** The longest that a result waits for a commit. */
  get flushMs(): number {
    const { flushMs } = this.#options.timing;
    return this.#lastAsks > manyAsks ? flushMs / 5 : flushMs;
  }

  get hasUnconfirmedCommit(): boolean {
    return this.#unconfirmed !== undefined;
  }

  /** The monotonic time of the oldest change that is not known to be in the store. */
  get unrecordedSinceMs(): number | undefined {
    return this.#unconfirmed?.sinceMs ?? this.#parts.commitBuffer.sinceMs;
  }

  get inDoubt(): boolean {
    return this.#inDoubt;
  }

  noteFailure(): void {
    this.#inDoubt = true;
  }

  /** Renews the lease, and learns which campaigns have work. */
  async renew({ isSuspended }: { isSuspended: boolean }): Promise<void> {
    const { scope, listener } = this.#options;
    const { renewer, activeSet, claimedChunks } = this.#parts;
    if (this.#mayBeRewound) await scope.db.read(listener.storeRewound());
    this.#mayBeRewound = false;
    const previous = renewer.grant;
    const holding = this.#inDoubt ? activeSet.chunks.map(({ id }) => id) : undefined;
    const selection = activeSet.forRenewal;
    const { running, others, pace, erasures } = await this.#term.write((stamp) =>
      renewer.renew(
        { stamp, selection, holding, isSuspended },
        {
          erasures: this.#eraser.report(this.unrecordedSinceMs),
          capsAsOfMs: this.#allowances.report(this.unrecordedSinceMs),
        },
      ),
    );
    const noneJoined = previous?.others.length === 0 && pace.joins === previous.pace.joins;
    const alone = noneJoined && others.length === 0 && !this.#inDoubt;
    this.#inDoubt = false;
    this.#allowances.renewed(pace.atMs);
    await scope.db.read(this.#eraser.update(erasures, activeSet.campaigns));

    for (const { campaign, pending } of running) if (campaign === scope.singles) this.#backlog = pending;
    await this.#updateCampaigns(selection, running);
    const { queues, singles } = activeSet;
    if (singles && others.length > 0) await this.#applyWithdrawals(singles);
    await scope.db.read(this.#suppressor.screenAgain(activeSet.campaigns));
    this.#parts.replaceScreen.renewed(this.#parts.pacer.notAfterMs);
    claimedChunks.expireOverdue(queues, scope.db.now());
    // Last, or a worker that has been away would send the rows that it holds before it has heard what stops them.
    renewer.extendSending();
    listener.renewed(alone);
  }

  /** Looks for more campaigns to take on. It is a write, so that what it learns is known to be lost if the store forgets. */
  async admit(selection: Selection): Promise<void> {
    const { scope } = this.#options;
    const running = await this.#term.write((stamp) =>
      scope.db.write(async (trx) => {
        await holdLease(trx, stamp);
        return listRunning(trx, scope, this.#grant.routes, scope.db.now(), selection);
      }),
    );
    await this.#updateCampaigns(selection, running);
  }

  /** Stores new single sends, and takes those that it can send soon. */
  async submit(singles: Single[]): Promise<Placement[]> {
    const { scope, clock } = this.#options;
    const { activeSet, lookahead, claimedChunks } = this.#parts;
    const campaign = activeSet.singles;
    invariant(campaign, 'single sends are only stored after a renewal, by a process that takes them');
    const suppressed = await scope.db.read(this.#suppressor.screen(singles.map(({ row }) => ({ row, campaign }))));
    const marks = lookahead.marksForNew(campaign, singles, this.#regulate, clock.monotonic());
    this.#allowances.withholdIntents(campaign, marks);
    const { placements, held, queued, dead, superseded, pending } = await this.#term.write((stamp) =>
      submit(scope, stamp, singles, marks),
    );
    this.#backlog = pending;
    for (const chunk of held)
      claimedChunks.adopt(campaign, chunk, { dead, suppressed, intents: 'own', nowMs: scope.db.now() });
    for (const queue of queued) campaign.queue(queue).expectMore(true);
    claimedChunks.withdraw(campaign, superseded);
    return placements;
  }

  async claim(wants: readonly Want[]): Promise<void> {
    const { scope } = this.#options;
    try {
      const claimed = await this.#term.write((stamp) => claim(scope, stamp, this.#grant.routes, wants));
      await this.#adopter.takeIn(wants, claimed);
    } catch (error) {
      if (!(error instanceof UnreadableChunk) || error.campaignId === scope.singles) throw error;
      this.#parts.activeSet.haltUnreadable(error.campaignId, error);
      // The next renewal frees the chunks of this claim that were not taken in.
      this.#inDoubt = true;
    }
  }

  /** Records the buffer's results and the next intents, or repeats the commit that is unconfirmed. */
  async commit(): Promise<void> {
    const { scope, listener } = this.#options;
    this.#unconfirmed ??= this.#beginCommit();
    const { changes } = this.#unconfirmed;
    const { intents, results, dead, halts } = changes;
    const standings = await this.#term.write((stamp) => commit(scope, stamp, changes), this.#unconfirmed.stamp);
    this.#unconfirmed = undefined;

    this.#lastAsks = changes.allowances?.asks.length ?? 0;
    if (changes.allowances) this.#allowances.applyAnswers(changes.allowances);
    // The others have been withdrawn, released or expired in the meantime.
    const replaceable: QueuedRow[] = [];
    for (const queued of intents) {
      if (queued.state !== 'intending') continue;
      if (queued.isReplaceable) replaceable.push(queued);
      else queued.moveTo('cleared');
    }
    this.#parts.replaceScreen.clear(replaceable);
    if (results.length > 0) listener.recorded(results, dead);
    for (const [campaign, { state, pending }] of standings) {
      if (campaign === scope.singles) this.#backlog = pending;
      if (state !== 'running') this.#parts.activeSet.get(campaign)?.stop();
      if (state === 'finished' || halts.has(campaign)) listener.campaignEnded(campaign);
    }
    this.#parts.activeSet.dropStopped();
  }

  /** After a lost lease, forgets all that it held. Whoever claims those chunks sends again what was not recorded. */
  rejoin(): void {
    this.#term = new LeaseTerm();
    this.#unconfirmed = undefined;
    this.#allowances.forget();
    this.#parts.commitBuffer.clear();
    this.#parts.sendLoop.abandonRequests();
    this.#parts.activeSet.reset();
    this.#parts.replaceScreen.reset();
    this.#inDoubt = true;
    this.#mayBeRewound = true;
  }

  async leave(): Promise<void> {
    const { db } = this.#options.scope;
    await db.write((trx) => endLease(trx, this.worker, db.now()));
  }

  #beginCommit() {
    const { lookahead, commitBuffer } = this.#parts;
    lookahead.intend(this.#options.clock.monotonic());
    const { sinceMs } = commitBuffer;
    const drained = commitBuffer.drain();
    const changes = { ...drained, allowances: this.#allowances.changesFor(drained) };
    return { sinceMs, stamp: this.#term.nextStamp(), changes };
  }

  get #grant(): Grant {
    const { grant } = this.#parts.renewer;
    invariant(grant, 'the first operation is a renewal');
    return grant;
  }

  async #updateCampaigns(selection: Selection, running: readonly Running[]): Promise<void> {
    const { activeSet } = this.#parts;
    await activeSet.update(selection, running, this.#grant.pace.ceiling);
    for (const queue of activeSet.queues) this.#regulate(queue);
  }

  /** Learns which of the single sends that it holds were withdrawn through another process. */
  async #applyWithdrawals(singles: ActiveCampaign): Promise<void> {
    const { db } = this.#options.scope;
    const blocks = new Set<number>();
    for (const { address } of singles.heldRows()) blocks.add(address.block);
    const withdrawals = await db.read(readWithdrawals(db.sql, [...blocks]));
    this.#parts.claimedChunks.withdraw(singles, withdrawals);
  }
}
