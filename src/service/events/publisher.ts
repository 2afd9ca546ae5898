import type { DeadToken } from '../../contract/dead-tokens.js';
import type { PushpaceError } from '../../contract/errors.js';
import type { SettingChange, Throttled } from '../../contract/events.js';
import type { RolloutEvent } from '../../contract/rollout-status.js';
import type { Halt } from '../../contract/states.js';
import type { EngineListener, Recorded } from '../../engine/options.js';
import { listCampaigns, readSpec } from '../../store/campaigns/campaigns.js';
import type { People } from '../../store/erasure/people.js';
import { statusOf } from '../campaigns/control.js';
import { recipientResult } from '../campaigns/results.js';
import type { Context } from '../context.js';
import type { MessageService } from '../singles/message-service.js';
import type { BackgroundTasks } from '../upkeep/background-tasks.js';

/** About a second of sending at full speed. */
const maxUnpublishedOutcomes = 50_000;

/** Turns what the engine tells into the service's events. */
export class EventPublisher implements EngineListener {
  #outcomes = false;
  #unpublishedOutcomes = 0;
  #names = new Map<number, { name: string; files: string[] }>();
  readonly #context: Context;
  readonly #singles: MessageService;
  readonly #tasks: BackgroundTasks;
  readonly #undeliveredEvents: () => number;

  /** `undeliveredEvents` counts the outcomes and dead tokens that are on their way to a listener in another thread. */
  constructor(context: Context, singles: MessageService, tasks: BackgroundTasks, undeliveredEvents = () => 0) {
    this.#undeliveredEvents = undeliveredEvents;
    this.#context = context;
    this.#singles = singles;
    this.#tasks = tasks;
  }

  reportOutcomes(on: boolean): void {
    this.#outcomes = on;
  }

  recorded(groups: Recorded[], tokens: DeadToken[]): void {
    const { scope, emit } = this.#context;
    if (tokens.length > 0)
      emit({ type: 'dead', tokens: tokens.map(({ target, id, reason, atMs }) => ({ target, id, reason, atMs })) });
    this.#singles.recorded(groups.filter(({ campaign }) => campaign === scope.singles));
    if (!this.#outcomes) return;
    for (const { campaign, rows, results } of groups) {
      if (campaign === scope.singles) continue;
      this.#unpublishedOutcomes += rows.length;
      this.#tasks.add(async () => {
        this.#unpublishedOutcomes -= rows.length;
        const { name, files } = await this.#nameOf(campaign);
        const settled = rows.flatMap((row, index) => {
          const result = results[index];
          return result && result.outcome !== 'pending' ? [recipientResult(row, result, name, files)] : [];
        });
        if (settled.length > 0) emit({ type: 'outcomes', campaign: name, results: settled });
      });
    }
  }

  campaignEnded(id: number): void {
    const { scope, emit } = this.#context;
    this.#tasks.add(async () => {
      for (const campaign of await listCampaigns(scope.db.sql, scope, { id }))
        emit({ type: 'campaign', status: statusOf(campaign) });
    });
  }

  halted(halt: Halt | undefined): void {
    this.#context.emit(halt ? { type: 'halted', ...halt } : { type: 'recovered' });
  }

  throttled(throttled: Throttled): void {
    this.#context.emit({ type: 'throttled', ...throttled });
  }

  settingChanged(change: SettingChange): void {
    this.#context.emit({ type: 'setting-changed', ...change });
  }

  rolloutMoved(event: RolloutEvent): void {
    this.#context.emit({ type: 'rollout', event });
  }

  storeFailed({ message }: PushpaceError, transient: boolean): void {
    this.#context.emit({ type: 'store-failed', message, transient });
  }

  storeRewound(): Promise<void> {
    this.#names.clear();
    return this.#singles.storeRewound();
  }

  erased(people: People): void {
    this.#singles.erased(people);
  }

  isBehind(): boolean {
    return this.#unpublishedOutcomes + this.#undeliveredEvents() > maxUnpublishedOutcomes;
  }

  renewed(alone: boolean): void {
    this.#singles.renewed(alone);
  }

  async #nameOf(id: number): Promise<{ name: string; files: string[] }> {
    const { scope } = this.#context;
    const known = this.#names.get(id) ?? {
      name: (await listCampaigns(scope.db.sql, scope, { id }))[0]?.name ?? '',
      files: (await readSpec(scope, id)).files,
    };
    if (this.#names.size > 1000) this.#names.clear();
    this.#names.set(id, known);
    return known;
  }
}
