import { readSpec } from '../store/campaigns.js';
import type { Running } from '../store/chunks.js';
import { ActiveCampaign } from './active-campaign.js';
import type { CommitBuffer } from './commit-buffer.js';
import type { HeldChunk } from './held-chunk.js';
import type { LocalQueue } from './local-queue.js';
import type { EngineOptions } from './options.js';

/** The campaigns that this process is working on. */
export class ActiveSet {
  readonly #campaigns = new Map<number, ActiveCampaign>();
  readonly #options: EngineOptions;
  readonly #commitBuffer: CommitBuffer;

  constructor(options: EngineOptions, commitBuffer: CommitBuffer) {
    this.#options = options;
    this.#commitBuffer = commitBuffer;
  }

  get campaigns(): Iterable<ActiveCampaign> {
    return this.#campaigns.values();
  }

  /** Absent before the first renewal, and in a process that works on one campaign only. */
  get singles(): ActiveCampaign | undefined {
    return this.get(this.#options.scope.singles);
  }

  get queues(): LocalQueue[] {
    const all: LocalQueue[] = [];
    for (const { queues } of this.campaigns) all.push(...queues);
    return all;
  }

  get chunks(): HeldChunk[] {
    return this.queues.flatMap(({ chunks }) => [...chunks]);
  }

  get(id: number): ActiveCampaign | undefined {
    return this.#campaigns.get(id);
  }

  /** Takes in the store's list of running campaigns. */
  async update(running: readonly Running[]): Promise<void> {
    const ids = new Set(running.map(({ campaign }) => campaign));
    for (const campaign of this.campaigns) {
      if (!ids.has(campaign.id)) campaign.stop();
      if (!campaign.running && !campaign.holdsChunks && !this.#commitBuffer.halts(campaign.id))
        this.#campaigns.delete(campaign.id);
    }
    for (const listed of running) {
      const wanted = listed.ready.length > 0 || listed.campaign === this.#options.scope.singles;
      if (wanted && !this.#campaigns.has(listed.campaign)) await this.#load(listed.campaign);
      this.get(listed.campaign)?.update(listed);
    }
  }

  clear(): void {
    this.#campaigns.clear();
  }

  async #load(id: number): Promise<void> {
    const { scope, settings } = this.#options;
    const spec = id === scope.singles ? undefined : await readSpec(scope, id);
    const replaceKey = settings.replaceKeys ? `${scope.salt}-${id}` : undefined;
    this.#campaigns.set(id, await ActiveCampaign.load(id, spec, replaceKey));
  }
}
