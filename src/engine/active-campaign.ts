import type { Refusal } from '../fcm/transport.js';
import { compileMessage, type Encoder, type OwnLifetime } from '../message/encode.js';
import { loadTemplate, type TemplateEncoder } from '../message/template.js';
import { CampaignGuard, canarySize, canaryWaitMs } from '../policy/campaign-guard.js';
import { Isolation } from '../policy/isolation.js';
import { type CampaignSpec, readSpec } from '../store/campaigns.js';
import type { Running } from '../store/chunks.js';
import type { Row } from '../store/rows.js';
import type { Scope } from '../store/scope.js';
import { LocalQueue, type QueuedRow } from './local-queue.js';

export interface Suspect {
  entry: QueuedRow;
  refusal: Refusal;
}

type NightUntil = (zone: string | undefined, nowMs: number) => number | undefined;

/** A campaign, or all single sends, as this process works on it. */
export class ActiveCampaign {
  readonly flows = new Map<number, LocalQueue>();
  readonly account = { served: 0 };
  /** Absent for single sends, and for a campaign that has been forced on. */
  guard: CampaignGuard<Suspect> | undefined;
  /** Absent for single sends. */
  isolation: Isolation | undefined;
  running = true;
  /** Its guard has found it at fault. The store may not know yet. */
  halted = false;
  /** Its own cap across the fleet, in requests a second. */
  rate: number | null = null;
  /** Some chunk in the store has reached its deadline. */
  overdue = false;
  inFlight = 0;
  #canaryLeft = 0;
  #canaryEndsMs = 0;
  #last: { message: string; dryRun: boolean; encoder: Encoder } | undefined;
  /** The start of its replace keys, unless those are turned off. */
  readonly #replaceKey: string | undefined;

  private constructor(
    readonly id: number,
    /** Absent for single sends, which carry their own rules. */
    readonly spec: CampaignSpec | undefined,
    replaceKey: string | undefined,
    /** Absent when each row has a message of its own. */
    readonly template?: TemplateEncoder,
    readonly nightUntilMs?: NightUntil,
  ) {
    this.#replaceKey = replaceKey;
  }

  static async load(scope: Scope, id: number, replaceKeys: boolean): Promise<ActiveCampaign> {
    const replaceKey = replaceKeys ? `${scope.salt}-${id}` : undefined;
    if (id === scope.singles) return new ActiveCampaign(id, undefined, replaceKey);
    const spec = await readSpec(scope, id);
    const template = spec.message === undefined ? undefined : await loadTemplate(spec.message);
    const { night } = spec;
    const zones = night && (await import('../policy/local-time.js'));
    const nightUntilMs: NightUntil | undefined =
      zones && ((zone, nowMs) => zones.nightEndsAtMs(zone ?? night.zone, night, nowMs));
    const job = new ActiveCampaign(
      id,
      spec,
      replaceKey,
      template?.encoder({ validateOnly: spec.dryRun }),
      nightUntilMs,
    );
    job.#canaryLeft = canarySize;
    job.guard = new CampaignGuard();
    job.isolation = new Isolation();
    return job;
  }

  /** Takes in what the store says of it. */
  update({ rate, forced, accepted }: Running): void {
    this.rate = rate;
    if (forced && !this.guard?.holding) this.guard = undefined;
    if (forced || accepted >= canarySize) this.#canaryLeft = this.#canaryEndsMs = 0;
  }

  flow(queue: number): LocalQueue {
    const flow = this.flows.get(queue) ?? new LocalQueue(this, queue);
    this.flows.set(queue, flow);
    return flow;
  }

  get holdsChunks(): boolean {
    return [...this.flows.values()].some(({ chunks }) => chunks.size > 0);
  }

  /** No answer is on its way, and nothing is due to be sent. */
  get dry(): boolean {
    return (
      this.inFlight === 0 && [...this.flows.values()].every(({ size, more, open }) => size === 0 && !(more && open))
    );
  }

  canaryAllowance(nowMs: number): number {
    if (this.#canaryLeft > 0) return this.#canaryLeft;
    if (this.inFlight > 0 && nowMs < this.#canaryEndsMs) return 0;
    this.#canaryEndsMs = 0;
    return Number.POSITIVE_INFINITY;
  }

  sent(count: number, nowMs: number): void {
    this.inFlight += count;
    if (this.#canaryLeft === 0 || count === 0) return;
    this.#canaryLeft = Math.max(0, this.#canaryLeft - count);
    this.#canaryEndsMs = nowMs + canaryWaitMs;
  }

  atMostOnce(row: Row): boolean {
    return (this.spec ?? row).atMostOnce === true;
  }

  /** Whether the row's deadline is the user's own. */
  expires(row: Row): boolean {
    return (this.spec ?? row).expires === true;
  }

  /** The request body. Throws if a template cannot be rendered for this row. */
  encode(entry: QueuedRow, nowMs: number): string {
    const { row } = entry;
    const expiresAtMs = this.expires(row) ? entry.deadline : undefined;
    if (this.template) return this.template.encode(row, { nowMs, expiresAtMs, replaceKey: this.#replaceKey });
    // One device may get several of these messages, and none may replace another.
    const { block, slot } = entry.address;
    return this.#encoderOf(row).encode(row, {
      nowMs,
      expiresAtMs,
      replaceKey: this.#replaceKey && `${this.#replaceKey}-${block}-${slot}`,
    });
  }

  ownLifetime(row: Row): OwnLifetime {
    return this.template ?? this.#encoderOf(row);
  }

  /** The rows of a multicast follow each other, so the last message is kept. */
  #encoderOf(row: Row): Encoder {
    const message = row.message ?? '{}';
    const dryRun = this.spec?.dryRun === true || row.dryRun === true;
    if (this.#last?.message !== message || this.#last.dryRun !== dryRun) {
      this.#last = { message, dryRun, encoder: compileMessage(JSON.parse(message), { validateOnly: dryRun }) };
    }
    return this.#last.encoder;
  }
}
