import { Batched } from '../client/thread/batched.js';
import { invalid } from '../contract/errors.js';
import { checkKeys, instantMs, optional } from '../contract/values.js';
import type { Message } from '../message/parse.js';
import type {
  AudienceInfo,
  AudienceInput,
  CampaignOptions,
  CampaignPlan,
  CampaignState,
  CampaignStatus,
  ControlsChange,
  ControlsView,
  DeadToken,
  Overview,
  SaveOptions,
  SingleResult,
} from '../service/index.js';
import { Campaign } from './campaign.js';
import { SenderEmitter } from './events.js';
import { Rollouts } from './rollouts.js';
import { type Audience, type AudienceSource, withAudience } from './rows.js';
import { type CloseOptions, closeTimeoutMs, type Runtime } from './runtime.js';
import { checkSignal, type SendOptions, Sends } from './sends.js';

export interface CampaignRequest extends CampaignOptions {
  /** It may be a template. Leave it out when `to` holds whole messages. */
  message?: Message | object;
  /** Leave it out when the message names its own target. */
  to?: Audience;
  /** Stops the loading, or cancels the campaign once it has begun. */
  signal?: AbortSignal;
}

export class Sender extends SenderEmitter {
  readonly projectId: string;
  readonly rollout: Rollouts;
  readonly #runtime: Runtime;
  readonly #sends: Sends;
  #readings = 0;

  /** Use `createSender`. */
  constructor(runtime: Runtime) {
    super(runtime);
    this.#runtime = runtime;
    this.#sends = new Sends(runtime.outbox);
    this.projectId = runtime.service.project;
    this.rollout = new Rollouts(runtime);
  }

  /** Resolves with the final outcome, after any retries. What FCM says of the message is never thrown. */
  send(message: Message, options: SendOptions = {}): Promise<SingleResult> {
    return new Promise((resolve, reject) => {
      this.#runtime.checkOpen();
      this.#sends.send(message, options, resolve, reject);
    });
  }

  /** Resolves with the message's id once it is in the store. */
  enqueue(message: Message, options: SendOptions = {}): Promise<string> {
    return new Promise((resolve, reject) => {
      this.#checkStore('enqueue');
      this.#sends.enqueue(message, options, resolve, reject);
    });
  }

  /** What is known of a single send, by its id, for a day after it has settled. */
  result(id: string): Promise<SingleResult> {
    return this.#runtime.run((service) => service.single(id));
  }

  /** Resolves once the whole audience is in the store and sending has begun. If it throws, nothing was sent. */
  async campaign({ to, signal, ...request }: CampaignRequest): Promise<Campaign> {
    return this.#runtime.run(async (service) => {
      const { draft } = await this.#read(to, signal, async (input, reading, stop) => {
        this.#checkStore('campaign');
        const prepared = await service.prepare({ ...request, to: input }, reading);
        if (stop.aborted) await service.discard(prepared.draft);
        return prepared;
      });
      const { status, resumed } = await service.launch(draft);
      const campaign = new Campaign(this.#runtime, status.id, resumed);
      this.#runtime.adopt(campaign.id);
      if (signal) this.#cancelOnAbort(campaign, signal);
      return campaign;
    });
  }

  /** What `campaign` would do, and when it would end. It stores and sends nothing. */
  async plan({ to, signal, ...request }: CampaignRequest): Promise<CampaignPlan> {
    return this.#runtime.run((service) =>
      this.#read(to, signal, (input, reading) => service.plan({ ...request, to: input }, reading)),
    );
  }

  /** Throws `not-found` if the store has no such campaign. */
  async getCampaign(id: string): Promise<Campaign> {
    const campaign = new Campaign(this.#runtime, id);
    await campaign.status();
    return campaign;
  }

  /** The newest first, and 50 of them unless `limit` says otherwise. */
  campaigns(filter: { states?: CampaignState[]; limit?: number } = {}): Promise<CampaignStatus[]> {
    return this.#runtime.run((service) => service.campaigns(filter));
  }

  /** Keeps an audience, with all its columns, for `to: { saved: name }`. It replaces one of the same name. */
  saveAudience(
    name: string,
    from: AudienceSource,
    { signal, ...options }: SaveOptions & { signal?: AbortSignal } = {},
  ): Promise<AudienceInfo> {
    return this.#runtime.run((service) =>
      this.#read(from, signal, async (input, reading) => {
        this.#checkStore('saveAudience');
        checkKeys('an option of a saved audience', options, ['column', 'idColumn', 'localeColumn', 'zoneColumn']);
        if (!input || 'saved' in input || 'campaign' in input)
          throw invalid('An audience is saved from a list, a cursor, a stream or { files }');
        return service.addAudience(name, input, options, reading);
      }),
    );
  }

  audiences(): Promise<AudienceInfo[]> {
    return this.#runtime.run((service) => service.audiences());
  }

  removeAudience(name: string): Promise<void> {
    return this.#runtime.run((service) => service.removeAudience(name));
  }

  /** The tokens that FCM has called dead in the last 90 days. They are skipped when sent to again. */
  deadTokens({ since }: { since?: Date | string } = {}): AsyncIterable<DeadToken> {
    this.#runtime.ended.throwIfAborted();
    return new Batched(this.#runtime.service.deadTokens({ sinceMs: optional('since', since, instantMs) }));
  }

  countDeadTokens(): Promise<number> {
    return this.#runtime.run((service) => service.countDeadTokens());
  }

  /** Forgets these dead tokens, or all of them. Resolves with how many. */
  async clearDeadTokens(tokens?: string[]): Promise<number> {
    if (tokens !== undefined && !Array.isArray(tokens)) throw invalid('The tokens must be a list');
    return this.#runtime.run((service) => service.clearDeadTokens(tokens));
  }

  /** The rate and why it is what it is, the backlog, and every process on the store. */
  overview(): Promise<Overview> {
    return this.#runtime.run((service) => service.overview());
  }

  /** Pauses everything, or changes the quota or the blackouts, for every process on the store. */
  setControls(change: ControlsChange): Promise<ControlsView> {
    return this.#runtime.run((service) => service.setControls(change));
  }

  /**
   * Takes no more work, and waits for this sender's own, unless that is halted, paused or not due for minutes. What is
   * left stays in the store for the next process.
   */
  async close(options: CloseOptions = {}): Promise<void> {
    return this.#runtime.close(closeTimeoutMs(options));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #checkStore(operation: string): void {
    this.#runtime.checkOpen();
    if (this.#runtime.settings.store !== undefined) return;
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
    const { ended, service } = this.#runtime;
    checkSignal(signal);
    const stop = signal ? AbortSignal.any([signal, ended]) : ended;
    return withAudience(to, stop, async (input) => {
      stop.throwIfAborted();
      const reading = String(++this.#readings);
      // It fails only once the sender has ended, which stops the reading too.
      const abandon = () => void service.abandon(reading).catch(() => {});
      stop.addEventListener('abort', abandon);
      return use(input, reading, stop).finally(() => stop.removeEventListener('abort', abandon));
    });
  }

  #cancelOnAbort(campaign: Campaign, signal: AbortSignal): void {
    const cancel = () => {
      release();
      campaign.cancel().catch((error: unknown) => {
        if (!this.#runtime.ended.aborted) process.emitWarning(error as Error);
      });
    };
    const stopListening = this.#runtime.service.listen((event) => {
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
