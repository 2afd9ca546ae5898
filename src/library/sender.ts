import { Batched } from '../client/thread/batched.js';
import type { AudienceInfo, AudienceInput } from '../contract/audiences.js';
import type { AuditEntry, AuditFilter } from '../contract/audit.js';
import type { CampaignOptions, SaveOptions } from '../contract/campaign-options.js';
import { saveOptions } from '../contract/campaign-options.js';
import type { CampaignStatus } from '../contract/campaigns.js';
import type { DeadToken } from '../contract/dead-tokens.js';
import type { CampaignPlan } from '../contract/drafts.js';
import type { Erasure } from '../contract/erasure.js';
import { invalid } from '../contract/errors.js';
import type { Lookup, LookupOptions } from '../contract/lookup.js';
import type { ControlsChange, ControlsView, Overview } from '../contract/overview.js';
import type { SingleRecord, SingleResult } from '../contract/singles.js';
import type { CampaignState } from '../contract/states.js';
import type {
  Suppression,
  SuppressionFilter,
  SuppressionPage,
  SuppressionPlan,
  SuppressOptions,
} from '../contract/suppressions.js';
import type { Usage, UsageOptions } from '../contract/usage.js';
import { checkKeys, instantMs, optional } from '../contract/values.js';
import type { Message } from '../message/check/parse.js';
import { Campaign } from './campaign.js';
import { Caps } from './caps.js';
import { SenderEmitter } from './events.js';
import { Keys } from './keys.js';
import type { Lifecycle } from './lifecycle.js';
import { type CloseOptions, closeTimeoutMs, readSignal } from './options.js';
import { Rollouts } from './rollouts.js';
import { type Audience, type AudienceSource, withAudience } from './rows.js';
import { type SendOptions, Sends } from './sends.js';

export interface CampaignRequest extends CampaignOptions {
  /** It may be a template. Leave it out when `to` holds whole messages. */
  message?: Message | object;
  /** Leave it out when the message names its own target. */
  to?: Audience;
  /** Stops the loading, or cancels the campaign if this call started it. */
  signal?: AbortSignal;
}

export class Sender extends SenderEmitter {
  readonly projectId: string;
  readonly rollout: Rollouts;
  readonly keys: Keys;
  readonly caps: Caps;
  readonly #lifecycle: Lifecycle;
  readonly #sends: Sends;
  #readings = 0;

  /** Use `createSender`. */
  constructor(lifecycle: Lifecycle) {
    super(lifecycle);
    this.#lifecycle = lifecycle;
    this.#sends = new Sends(lifecycle.singles);
    this.projectId = lifecycle.client.project;
    this.rollout = new Rollouts(lifecycle);
    this.keys = new Keys(lifecycle);
    this.caps = new Caps(lifecycle, () => this.#checkStore('caps.set'));
  }

  /** Resolves with the final outcome, after any retries. What FCM says of the message is never thrown. */
  send(message: Message, options: SendOptions = {}): Promise<SingleResult> {
    return new Promise((resolve, reject) => {
      this.#lifecycle.checkOpen();
      this.#sends.add(message, options, 'settled', (answer) => {
        if (answer.kind === 'settled') resolve(answer.result);
        else if (answer.kind === 'failed') reject(answer.error);
      });
    });
  }

  /** Resolves with the message's id once it is in the store. */
  enqueue(message: Message, options: SendOptions = {}): Promise<string> {
    return new Promise((resolve, reject) => {
      this.#checkStore('enqueue');
      this.#sends.add(message, options, 'stored', (answer) => {
        if (answer.kind === 'failed') reject(answer.error);
        else resolve(answer.receipt.id);
      });
    });
  }

  /** What is known of a single send, by its id, for a day after it has settled. */
  result(id: string): Promise<SingleResult> {
    return this.#lifecycle.run((client) => client.single(id));
  }

  /** The single sends that have ended in the last day, or from `since` on, in that order. */
  singleResults({ since }: { since?: Date | string } = {}): AsyncIterable<SingleRecord> {
    this.#lifecycle.ended.throwIfAborted();
    return new Batched(this.#lifecycle.client.singleResults({ sinceMs: optional('since', since, instantMs) }));
  }

  /** Resolves once the whole audience is in the store and sending has begun. If it throws, nothing was sent, unless the error has `maybeDone`. */
  async campaign({ to, signal, ...request }: CampaignRequest): Promise<Campaign> {
    return this.#lifecycle.run(async (client) => {
      const { draft } = await this.#read(to, signal, async (input, reading, stop) => {
        this.#checkStore('campaign');
        const prepared = await client.prepare({ ...request, to: input }, reading);
        if (stop.aborted) await client.discard(prepared.draft);
        return prepared;
      });
      const { status, resumed, difference } = await client.launch(draft);
      const campaign = new Campaign(this.#lifecycle, status.id, resumed, difference);
      this.#lifecycle.adopt(campaign.id);
      if (signal && !resumed) this.#cancelOnAbort(campaign, signal);
      return campaign;
    });
  }

  /** What `campaign` would do, and when it would end. It stores and sends nothing. */
  async plan({ to, signal, ...request }: CampaignRequest): Promise<CampaignPlan> {
    return this.#lifecycle.run((client) =>
      this.#read(to, signal, (input, reading) => client.plan({ ...request, to: input }, reading)),
    );
  }

  /** Throws `not-found` if the store has no such campaign. */
  async getCampaign(id: string): Promise<Campaign> {
    const campaign = new Campaign(this.#lifecycle, id);
    await campaign.status();
    return campaign;
  }

  /** The newest first, and 50 of them unless `limit` says otherwise. */
  campaigns(filter: { states?: CampaignState[]; limit?: number } = {}): Promise<CampaignStatus[]> {
    return this.#lifecycle.run((client) => client.campaigns(filter));
  }

  /** Keeps an audience, with all its columns, for `to: { saved: name }`. It replaces one of the same name. */
  saveAudience(
    name: string,
    from: AudienceSource,
    { signal, ...options }: SaveOptions & { signal?: AbortSignal } = {},
  ): Promise<AudienceInfo> {
    return this.#lifecycle.run((client) =>
      this.#read(from, signal, async (input, reading) => {
        this.#checkStore('saveAudience');
        checkKeys('an option of a saved audience', options, Object.keys(saveOptions));
        if (!input || 'saved' in input || 'campaign' in input)
          throw invalid('An audience is saved from a list, a cursor, a stream or { files }');
        return client.addAudience(name, input, options, reading);
      }),
    );
  }

  audiences(): Promise<AudienceInfo[]> {
    return this.#lifecycle.run((client) => client.audiences());
  }

  removeAudience(name: string): Promise<void> {
    return this.#lifecycle.run((client) => client.removeAudience(name));
  }

  /** One person's messages, the newest first. `who` is a token, an installation ID, a user id or a send's key. */
  lookup(who: string, options: LookupOptions = {}): Promise<Lookup> {
    return this.#lifecycle.run((client) => client.lookup(who, options));
  }

  /** Removes these targets or user ids from the store for good, with the devices known to be theirs. */
  erase(who: string[]): Promise<Erasure> {
    return this.#lifecycle.run((client) => client.erase(who));
  }

  /** What `erase` would remove. */
  planErasure(who: string[]): Promise<Erasure> {
    return this.#lifecycle.run((client) => client.planErasure(who));
  }

  /** Stops sending to these targets or user ids, in one category or in all. Resolves with how many are new. */
  suppress(who: string[], options: SuppressOptions = {}): Promise<number> {
    return this.#lifecycle.run(async (client) => {
      this.#checkStore('suppress');
      return client.suppress(who, options);
    });
  }

  /** Checks what `suppress` would be given, and names the unfinished campaigns that a user id could not reach. */
  planSuppression(who: string[], options: SuppressOptions = {}): Promise<SuppressionPlan> {
    return this.#lifecycle.run((client) => client.planSuppression(who, options));
  }

  /** The categories of the opt-outs and of the latest campaigns. */
  categories(): Promise<string[]> {
    return this.#lifecycle.run((client) => client.categories());
  }

  /** Takes back what `suppress` did with the same category. Resolves with how many there were. */
  unsuppress(who: string[], options: SuppressOptions = {}): Promise<number> {
    return this.#lifecycle.run((client) => client.unsuppress(who, options));
  }

  /** One page, the newest first, and how many there are in all. */
  suppressions(filter: SuppressionFilter = {}): Promise<SuppressionPage> {
    return this.#lifecycle.run((client) => client.suppressions(filter));
  }

  allSuppressions(only: SuppressOptions = {}): AsyncIterable<Suppression> {
    this.#lifecycle.ended.throwIfAborted();
    return new Batched(this.#lifecycle.client.allSuppressions(only));
  }

  /** The tokens that FCM has called dead in the last 90 days. They are skipped when sent to again. */
  deadTokens({ since }: { since?: Date | string } = {}): AsyncIterable<DeadToken> {
    this.#lifecycle.ended.throwIfAborted();
    return new Batched(this.#lifecycle.client.deadTokens({ sinceMs: optional('since', since, instantMs) }));
  }

  countDeadTokens(): Promise<number> {
    return this.#lifecycle.run((client) => client.countDeadTokens());
  }

  /** Forgets these dead tokens, or all of them. Resolves with how many. */
  async clearDeadTokens(tokens?: string[]): Promise<number> {
    if (tokens !== undefined && !Array.isArray(tokens)) throw invalid('The tokens must be a list');
    return this.#lifecycle.run((client) => client.clearDeadTokens(tokens));
  }

  /** The rate and why it is what it is, the backlog, and every process on the store. */
  overview(): Promise<Overview> {
    return this.#lifecycle.run((client) => client.overview());
  }

  /** The quota's history across the fleet, and whether Google's conditions for more are met. */
  usage(options: UsageOptions = {}): Promise<Usage> {
    return this.#lifecycle.run((client) => client.usage(options));
  }

  /** Who changed what, the newest first. */
  audit(filter: AuditFilter = {}): Promise<AuditEntry[]> {
    return this.#lifecycle.run((client) => client.audit(filter));
  }

  /** Pauses everything, or changes the quota or the blackouts, for every process on the store. */
  setControls(change: ControlsChange): Promise<ControlsView> {
    return this.#lifecycle.run((client) => client.setControls(change));
  }

  /**
   * Takes no more work, and waits for this sender's own, unless that is halted, paused or not due for minutes. What is
   * left stays in the store for the next process.
   */
  async close(options: CloseOptions = {}): Promise<void> {
    return this.#lifecycle.close(closeTimeoutMs(options));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #checkStore(operation: string): void {
    this.#lifecycle.checkOpen();
    if (this.#lifecycle.client.hasStore) return;
    throw invalid(
      `${operation} needs a store, so that a crash loses nothing. Give createSender a store: a SQLite file or postgres://…, or ':memory:' to accept that risk`,
    );
  }

  /** Reading stops at the caller's signal, and when the sender ends. */
  async #read<T>(
    to: Audience | undefined,
    signal: AbortSignal | undefined,
    use: (input: AudienceInput | undefined, reading: string, stop: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const { ended, client } = this.#lifecycle;
    optional('signal', signal, readSignal);
    const stop = signal ? AbortSignal.any([signal, ended]) : ended;
    return withAudience(to, stop, async (input) => {
      stop.throwIfAborted();
      const reading = String(++this.#readings);
      // It fails only once the sender has ended, which stops the reading too.
      const abandon = () => void client.abandon(reading).catch(() => {});
      stop.addEventListener('abort', abandon);
      return use(input, reading, stop).finally(() => stop.removeEventListener('abort', abandon));
    });
  }

  #cancelOnAbort(campaign: Campaign, signal: AbortSignal): void {
    const cancel = () => {
      release();
      campaign.cancel().catch((error: unknown) => {
        if (!this.#lifecycle.ended.aborted) process.emitWarning(error as Error);
      });
    };
    const stopListening = this.#lifecycle.client.listen((event) => {
      if (event.type === 'campaign' && event.status.id === campaign.id && event.status.state === 'finished') release();
    });
    const release = () => {
      stopListening();
      signal.removeEventListener('abort', cancel);
    };
    if (signal.aborted) cancel();
    else signal.addEventListener('abort', cancel);
  }
}
