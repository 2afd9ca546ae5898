import type { Refusal } from '../../fcm/transport.js';
import { withKeyForEachBroadcast } from '../../message/encode/broadcast-keys.js';
import { compileMessage, type Encoder, type OwnLifetime } from '../../message/encode/encode.js';
import { loadTemplate, type TemplateEncoder } from '../../message/templates/template.js';
import { CampaignGuard, canarySize, canaryWaitMs } from '../../policy/campaign-guard.js';
import { Isolation } from '../../policy/isolation.js';
import { invariant } from '../../runtime/invariant.js';
import { currentMessageOf, versionOf } from '../../store/campaigns/amendments.js';
import type { CampaignSpec } from '../../store/campaigns/campaigns.js';
import { mayBeUndone } from '../../store/campaigns/corrections.js';
import { overdueQueue } from '../../store/queue/chunks.js';
import type { Running } from '../../store/queue/running.js';
import type { Row } from '../../store/rows/row.js';
import { LocalQueue } from './local-queue.js';
import type { QueuedRow } from './queued-row.js';

/** A refused row that its campaign's guard keeps back. */
export interface Suspect {
  queued: QueuedRow;
  refusal: Refusal;
}

/** When the night hours that it is in a zone will end, or `undefined` if it is day there. */
type NightEnd = (zone: string | undefined, nowMs: number) => number | undefined;

/**
 * A campaign as this process works on it: its rules, its local queues, and how its rows become requests. All single
 * sends together are one such campaign, with no spec, since each carries its own message and rules.
 *
 * A campaign begins with a canary: its first rows go alone, and the rest wait for their answers, so that its guard can
 * halt a bad campaign after a few requests.
 */
export class ActiveCampaign {
  /** Absent for single sends. */
  readonly isolation: Isolation | undefined;
  /** The version of its message. It never changes: an amended campaign is stopped, and loaded afresh. */
  readonly version: number;
  /** Whether another message may supersede any of its rows. A single send has a key of its own, or none. */
  readonly isReplaceable: boolean;
  readonly #queues: LocalQueue[] = [];
  #state: 'running' | 'halted' | 'stopped' = 'running';
  #guard: CampaignGuard<Suspect> | undefined;
  #rate: number | null = null;
  #overdue = false;
  #requests = 0;
  #canary: { rowsLeft: number; endsAtMs: number } | undefined;
  #lastCompiled: { message: string; dryRun: boolean; encoder: Encoder } | undefined;
  readonly #replaceKey: string | undefined;
  readonly #templateIsLiveActivity: boolean;

  private constructor(
    readonly id: number,
    /** Absent for single sends. */
    readonly spec: CampaignSpec | undefined,
    replaceKey: string | undefined,
    /** Absent when each row has a message of its own. */
    readonly template?: TemplateEncoder,
    readonly nightEndsAtMs?: NightEnd,
  ) {
    this.#replaceKey = replaceKey;
    this.#templateIsLiveActivity = hasLiveActivityToken(spec && currentMessageOf(spec));
    this.version = spec ? versionOf(spec) : 0;
    this.isReplaceable = spec !== undefined && ((spec.replaceKey ?? spec.tags) !== undefined || mayBeUndone(spec));
    if (!spec) return;
    this.isolation = new Isolation();
    this.#guard = new CampaignGuard();
    this.#canary = { rowsLeft: canarySize, endsAtMs: 0 };
  }

  /** `replaceKey` is the start of its messages' replace keys, unless those are turned off. */
  static forSingles(id: number, replaceKey: string | undefined): ActiveCampaign {
    return new ActiveCampaign(id, undefined, replaceKey);
  }

  static async load(id: number, spec: CampaignSpec, replaceKey: string | undefined): Promise<ActiveCampaign> {
    const template =
      spec.message === undefined ? undefined : await loadTemplate(currentMessageOf(spec), { isStored: true });
    let encoder = template?.encoder({ validateOnly: spec.dryRun });
    if (template && encoder && spec.replaceKey === undefined) {
      // The first message decides, so that an amended one still replaces it.
      const first = versionOf(spec) === 0 ? template : await loadTemplate(spec.message, { isStored: true });
      if (first.localised || first.columns.length > 0) encoder = withKeyForEachBroadcast(encoder);
    }
    return new ActiveCampaign(id, spec, replaceKey, encoder, spec.night && (await loadNightEnd(spec.night)));
  }

  get isSingles(): boolean {
    return this.spec === undefined;
  }

  /** Once false it stays so. A campaign that is resumed is loaded afresh, canary and all. */
  get running(): boolean {
    return this.#state === 'running';
  }

  /** This process has found it at fault. The store may not know yet. */
  get halted(): boolean {
    return this.#state === 'halted';
  }

  /** Absent for single sends, and for a campaign that has been forced on. */
  get guard(): CampaignGuard<Suspect> | undefined {
    return this.#guard;
  }

  /** Its own rate limit across the fleet, in requests a second. */
  get rate(): number | null {
    return this.#rate;
  }

  /** Some chunk in the store has reached its deadline. */
  get overdue(): boolean {
    return this.#overdue && this.running;
  }

  /** The requests that this process has sent for it since it was loaded. */
  get requests(): number {
    return this.#requests;
  }

  get queues(): readonly LocalQueue[] {
    return this.#queues;
  }

  get inFlight(): number {
    return this.#queues.reduce((sum, { inFlight }) => sum + inFlight, 0);
  }

  get holdsChunks(): boolean {
    return this.#queues.some(({ chunks }) => chunks.size > 0);
  }

  /** No answer is on its way, and nothing is due to be sent. */
  get idle(): boolean {
    return this.#queues.every((queue) => queue.inFlight === 0 && queue.size === 0 && !queue.busy);
  }

  *heldRows(): Generator<QueuedRow> {
    for (const { chunks } of this.#queues) for (const { rows } of chunks) yield* rows;
  }

  queue(id: number): LocalQueue {
    const known = this.#queues.find((queue) => queue.id === id);
    if (known) return known;
    const queue = new LocalQueue(this, id);
    this.#queues.push(queue);
    return queue;
  }

  /** Takes in what the store says of it. */
  update({ rate, forced, version, accepted, ready }: Running): void {
    this.stopIfAmended(version);
    this.#rate = rate;
    if (forced && !this.#guard?.holding) this.#guard = undefined;
    // What was accepted may have been an earlier version, which says nothing of this one.
    if (forced || (accepted >= canarySize && this.version === 0)) this.#canary = undefined;
    this.#overdue = ready.includes(overdueQueue);
    for (const queue of this.#queues) queue.expectMore(false);
    for (const id of ready) if (id !== overdueQueue) this.queue(id).expectMore(true);
  }

  noMoreOverdue(): void {
    this.#overdue = false;
  }

  halt(): void {
    this.#state = 'halted';
  }

  /** This process sends no more of it, and gives back what it holds. */
  stop(): void {
    if (this.#state === 'running') this.#state = 'stopped';
  }

  stopIfAmended(versionInForce: number | undefined): void {
    if (versionInForce !== this.version) this.stop();
  }

  /** How many more requests its canary allows. */
  canaryAllowance(monotonicMs: number): number {
    const canary = this.#canary;
    if (!canary) return Number.POSITIVE_INFINITY;
    if (canary.rowsLeft > 0) return canary.rowsLeft;
    if (this.inFlight > 0 && monotonicMs < canary.endsAtMs) return 0;
    this.#canary = undefined;
    return Number.POSITIVE_INFINITY;
  }

  countSent(requests: number, monotonicMs: number): void {
    this.#requests += requests;
    if (!this.#canary || requests === 0) return;
    this.#canary = { rowsLeft: this.#canary.rowsLeft - requests, endsAtMs: monotonicMs + canaryWaitMs };
  }

  atMostOnce(row: Row): boolean {
    return (this.spec ?? row).atMostOnce === true;
  }

  /** Whether the row's deadline is the user's own. */
  expires(row: Row): boolean {
    return (this.spec ?? row).expires === true;
  }

  /** The request body. Throws if a template cannot be rendered for this row. */
  encode(queued: QueuedRow, nowMs: number): string {
    const { row } = queued;
    const expiresAtMs = this.expires(row) ? queued.deadlineMs : undefined;
    if (this.template) return this.template.encode(row, { nowMs, expiresAtMs, replaceKey: this.#replaceKey });
    const stated = this.spec?.replaceKey === undefined ? row.replaceKey : this.#replaceKey;
    // One device may get several of these messages, and without a stated key none may replace another.
    const { block, slot } = queued.address;
    const replaceKey = stated ?? (this.#replaceKey && `${this.#replaceKey}-${block}-${slot}`);
    return this.#encoderOf(row).encode(row, { nowMs, expiresAtMs, replaceKey });
  }

  /** Whether the row's message is for a Live Activity, and so has a second token. */
  isLiveActivity({ message }: Row): boolean {
    if (message === undefined) return this.#templateIsLiveActivity;
    return message.includes('live_activity_token') && hasLiveActivityToken(JSON.parse(message));
  }

  /** Throws if a row names a time zone that this process does not know, as one with older zone data may not. */
  checkZones(rows: readonly Row[], nowMs: number): void {
    if (!this.nightEndsAtMs) return;
    for (const zone of new Set(rows.map((row) => row.zone))) this.nightEndsAtMs(zone, nowMs);
  }

  ownLifetime(row: Row): OwnLifetime {
    return this.template ?? this.#encoderOf(row);
  }

  /** The rows of a multicast follow each other, so the last message is kept compiled. */
  #encoderOf(row: Row): Encoder {
    const { message } = row;
    invariant(message !== undefined, 'a row has a message of its own unless its campaign has a template');
    const dryRun = this.spec?.dryRun === true || row.dryRun === true;
    if (this.#lastCompiled?.message !== message || this.#lastCompiled.dryRun !== dryRun)
      this.#lastCompiled = { message, dryRun, encoder: compileMessage(JSON.parse(message), { validateOnly: dryRun }) };
    return this.#lastCompiled.encoder;
  }
}

/** A template may hold its message inside a wrapper, and may spell it as FCM or as the Admin SDK does. */
function hasLiveActivityToken(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  const { apns } = value as { apns?: { live_activity_token?: unknown; liveActivityToken?: unknown } };
  return (
    Boolean(apns?.live_activity_token ?? apns?.liveActivityToken) || Object.values(value).some(hasLiveActivityToken)
  );
}

async function loadNightEnd(night: NonNullable<CampaignSpec['night']>): Promise<NightEnd> {
  const { nightEndsAtMs } = await import('../../policy/local-time.js');
  return (zone, nowMs) => nightEndsAtMs(zone ?? night.zone, night, nowMs);
}
