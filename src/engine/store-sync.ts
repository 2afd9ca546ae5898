// The engine's dealings with the store. Each is one transaction, followed by its effects in memory.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { PushpaceError } from '../contract/errors.js';
import { claim, maxChunksPerClaim, overdueQueue, type Want } from '../store/chunks.js';
import { type Commit, commit } from '../store/commit.js';
import { knownDead } from '../store/dead.js';
import { readWithdrawals, submit } from '../store/singles.js';
import { endLease } from '../store/workers.js';
import { ActiveCampaign } from './active-campaign.js';
import type { ClaimedChunks } from './claimed-chunks.js';
import type { Page } from './commit-buffer.js';
import { type Grant, renew } from './lease.js';
import type { LocalQueue } from './local-queue.js';
import type { EngineOptions } from './options.js';
import type { Parts, SendLoop } from './send-loop.js';
import { Submissions } from './submissions.js';

/** A campaign's rows are checked against the dead tokens again when its own check is older than this. */
const screenedForMs = 10 * 60_000;
/** With more workers than this, renewals come half as often, since they take turns on one row. */
const largeFleet = 8;

export class StoreSync {
  /** Single sends pending in the whole store, as last heard. */
  backlog = 0;
  grant: Grant | undefined;
  readonly submissions = new Submissions();
  /** A commit that has begun and is not known to have landed. */
  unconfirmed: { page: Page & Commit; sinceMs: number | undefined } | undefined;
  /** When each operation last began, and when the next renewal is due. Monotonic. */
  readonly at = { renewed: 0, submitted: 0, committed: 0, renewal: 0 };
  /** An operation has failed since the last renewal, so the store may hold more than this process knows. */
  failed = false;
  #term = { worker: randomUUID(), joined: false, sequence: 0 };
  readonly #startedAtMs: number;
  readonly #options: EngineOptions;
  readonly #parts: Parts;
  readonly #claimedChunks: ClaimedChunks;
  readonly #sendLoop: SendLoop;
  readonly #regulate: (flow: LocalQueue) => void;

  constructor(
    options: EngineOptions,
    parts: Parts,
    claimedChunks: ClaimedChunks,
    sendLoop: SendLoop,
    regulate: (flow: LocalQueue) => void,
  ) {
    this.#options = options;
    this.#parts = parts;
    this.#claimedChunks = claimedChunks;
    this.#sendLoop = sendLoop;
    this.#regulate = regulate;
    this.#startedAtMs = options.scope.db.now();
  }

  get worker(): string {
    return this.#term.worker;
  }

  async renew(): Promise<void> {
    const { scope, settings, clock, timing, listener, only } = this.#options;
    const { pacer, meter, routing } = this.#parts;
    const askedAtMs = clock.monotonic();
    // A wake-up that comes while this is under way brings it forward again.
    this.at.renewal = Number.POSITIVE_INFINITY;
    const seconds = Math.max(1, askedAtMs - this.at.renewed) / 1000;
    const window = meter.takeWindow(askedAtMs, this.#sendLoop.inFlight.size === 0);
    const { gatedLanes } = this.#sendLoop;
    const utilisation = pacer.gate.takeUtilisation(askedAtMs);
    const evenShare = 1 / ((this.grant?.others.length ?? 0) + 1);
    const demand = window.sentByLane.map((sent, lane) => {
      const share = sent / seconds / (this.grant?.pace.rate || Number.POSITIVE_INFINITY);
      return gatedLanes.has(lane) ? Math.max(2 * share, evenShare) : 1.25 * share;
    });
    const grant = await renew(scope, settings, timing, {
      ...this.#term,
      window,
      capsUsed: pacer.takeCapsUsed(askedAtMs - timing.renewMs * 3, askedAtMs),
      holding: this.failed ? this.#claimedChunks.chunks.map(({ id }) => id) : undefined,
      report: {
        startedAtMs: this.#startedAtMs,
        host: hostname(),
        pid: process.pid,
        only,
        demand,
        // A short stall loses credit, and is no sign that the rate is unwanted.
        utilisation: gatedLanes.size > 0 && utilisation >= 0.8 ? 1 : utilisation,
        sentPerSecond: window.sentByLane.reduce((sum, sent) => sum + sent) / seconds,
        halt: routing.usual.halt,
        unreachable: routing.usual.trouble?.detail,
        totals: meter.totals,
      },
    }).catch((error: unknown) => {
      meter.window.refusal ??= window.refusal;
      throw error;
    });
    const noneJoined = grant.pace.joins === this.grant?.pace.joins;
    const alone = noneJoined && !this.failed && grant.others.length + (this.grant?.others.length ?? 0) === 0;
    gatedLanes.clear();
    meter.acceptedByOthers = grant.others.reduce((sum, { report }) => sum + report.totals.accepted, 0);
    if (grant.pace.throttle.actions !== this.grant?.pace.throttle.actions) meter.currentFromId = this.#sendLoop.nextId;
    [this.grant, this.#term.joined, this.failed, this.at.renewed] = [grant, true, false, askedAtMs];
    // Counted from before it asked, and a fifth short, so that it has stopped before its share is lent again.
    pacer.grant(grant, askedAtMs + timing.leaseMs * 0.8, clock.monotonic());
    if (meter.window.refusal && grant.pace.rate > 0) pacer.shut(clock.monotonic());
    routing.update(grant);
    await this.#updateJobs(grant);

    const busy = this.#claimedChunks.flows.some(({ open, size, more }) => size > 0 || (open && more));
    const afterMs = timing.renewMs * (busy && grant.others.length < largeFleet ? 1 : 2);
    this.at.renewal = Math.min(this.at.renewal, askedAtMs + afterMs);
    if (grant.throttled) listener.throttled(grant.throttled);
    for (const event of grant.rolloutEvents) listener.rolloutMoved(event);
    listener.renewed(alone);
  }

  async #updateJobs({ running, others }: Grant): Promise<void> {
    const { scope, settings } = this.#options;
    const { jobs } = this.#claimedChunks;
    for (const job of jobs.values()) {
      const found = running.some(({ campaign }) => campaign === job.id);
      // A job that has stopped starts afresh, canary and all, once it has given everything back.
      if (!found || job.halted) job.running = false;
      if (!job.running && !job.holdsChunks && !this.#parts.commitBuffer.halts(job.id)) jobs.delete(job.id);
    }
    for (const campaign of running) {
      const singles = campaign.campaign === scope.singles;
      if (singles) this.backlog = campaign.pending;
      if (!jobs.has(campaign.campaign) && campaign.ready.length === 0 && !singles) continue;
      const job =
        jobs.get(campaign.campaign) ?? (await ActiveCampaign.load(scope, campaign.campaign, settings.replaceKeys));
      jobs.set(job.id, job);
      job.update(campaign);
      job.overdue = job.running && campaign.ready.includes(overdueQueue);
      for (const queue of campaign.ready) if (queue !== overdueQueue) job.flow(queue);
      for (const flow of job.flows.values()) {
        flow.more = campaign.ready.includes(flow.queue);
        this.#regulate(flow);
      }
      if (singles && others.length > 0) await this.#applyWithdrawals(job);
    }
    this.#claimedChunks.expireOverdue(scope.db.now());
  }

  async #applyWithdrawals(singles: ActiveCampaign): Promise<void> {
    const blocks = new Set<number>();
    for (const { chunks } of singles.flows.values())
      for (const { entries } of chunks) for (const entry of entries) blocks.add(entry.address.block);
    this.#claimedChunks.withdraw(singles, await readWithdrawals(this.#options.scope.db.sql, [...blocks]));
  }

  async submit(): Promise<void> {
    const { scope, clock } = this.#options;
    const job = this.#claimedChunks.jobs.get(scope.singles);
    if (!job) return this.submissions.rejectAll(new PushpaceError('closed', 'This process works on one campaign only'));
    this.at.submitted = clock.monotonic();
    await this.submissions.storeNext(async (singles) => {
      const taker = this.#claimedChunks.takerOfSingles(job, this.#regulate, clock.monotonic());
      const { placements, held, queued, dead, superseded, pending } = await submit(
        scope,
        this.#term.worker,
        singles,
        taker,
      );
      this.backlog = pending;
      for (const chunk of held) this.#claimedChunks.adopt(job, chunk, dead, scope.db.now(), true);
      for (const queue of queued) job.flow(queue).more = true;
      this.#claimedChunks.withdraw(job, superseded);
      return placements;
    });
  }

  async claim(wants: Want[]): Promise<void> {
    const { scope } = this.#options;
    const claimed = await claim(scope, this.#term.worker, this.grant?.routes ?? [''], wants);
    for (const [index, { campaign, queue, rows }] of wants.entries()) {
      const job = this.#claimedChunks.jobs.get(campaign);
      const chunks = claimed[index] ?? [];
      if (!job) continue;
      const screened = job.spec !== undefined && scope.db.now() - job.spec.screenedAtMs < screenedForMs;
      const targets = screened ? [] : chunks.flatMap((chunk) => chunk.rows.map(({ target }) => target));
      const dead = await knownDead(scope.db.sql, scope, targets);
      const withdrawals = job.spec
        ? []
        : await readWithdrawals(scope.db.sql, [
            ...new Set(chunks.flatMap(({ block, rows }) => rows.map(({ home }) => home ?? block))),
          ]);
      const held = chunks.map((chunk) => this.#claimedChunks.adopt(job, chunk, dead, scope.db.now(), false));
      this.#claimedChunks.withdraw(job, withdrawals);
      if (queue === overdueQueue) {
        job.overdue = held.length > 0;
        // What is left of them may not be due yet.
        this.#claimedChunks.release(held);
      } else
        job.flow(queue).more =
          held.length >= maxChunksPerClaim || held.reduce((sum, { entries }) => sum + entries.length, 0) >= rows;
    }
  }

  async commit(): Promise<void> {
    const { scope, clock, listener } = this.#options;
    const { commitBuffer } = this.#parts;
    this.at.committed = clock.monotonic();
    if (!this.unconfirmed) {
      this.#claimedChunks.intend(clock.monotonic());
      const { sinceMs } = commitBuffer;
      this.unconfirmed = {
        sinceMs,
        page: { ...commitBuffer.drain(), worker: this.#term.worker, sequence: ++this.#term.sequence },
      };
    }
    const { page } = this.unconfirmed;
    const standings = await commit(scope, page);
    this.unconfirmed = undefined;

    for (const entry of page.intents) {
      entry.chunk.flow.clearing--;
      if (!entry.chunk.releasing && !entry.done) entry.chunk.flow.cleared.push(entry);
    }
    if (page.results.length > 0) listener.recorded(page.results, page.dead);
    for (const [campaign, { state, pending }] of standings) {
      if (campaign === scope.singles) this.backlog = pending;
      const job = this.#claimedChunks.jobs.get(campaign);
      if (job && state !== 'running') job.running = false;
      if (state === 'finished' || page.halts.has(campaign)) listener.campaignEnded(campaign);
    }
  }

  /** Another worker has taken over its chunks, and will send again whatever this one had not recorded. */
  rejoin(): void {
    this.#term = { worker: randomUUID(), joined: false, sequence: 0 };
    this.unconfirmed = undefined;
    this.#parts.commitBuffer.drain();
    this.#sendLoop.inFlight.clear();
    this.#claimedChunks.jobs.clear();
    this.at.renewal = 0;
  }

  async leave(): Promise<void> {
    const { db } = this.#options.scope;
    await db.write((trx) => endLease(trx, this.#term.worker, db.now()));
  }
}
