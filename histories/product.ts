// One process's way to the product: its service, or an interface in front of that.

import { actingAs } from '../src/client/acting-as.js';
import type { CampaignRequest } from '../src/contract/drafts.js';
import { PushpaceError } from '../src/contract/errors.js';
import type { KeyOptions } from '../src/contract/keys.js';
import type { Receipt, SingleEvent } from '../src/contract/singles.js';
import type { Service } from '../src/service/index.js';
import type { ProcessOptions, World } from '../src/simulator/world.js';
import type { Setup } from './history.js';
import { type Interface, type LaunchAnswer, launchAnswerOf, type Manner, Refused } from './interfaces/interface.js';
import type { CapChange, Life, RolloutCall } from './judge/evidence.js';
import type { Blackout, CampaignOrder, Controls, SingleOrder } from './judge/orders.js';
import {
  type CampaignStatus,
  type Notice,
  noRollout,
  type Plan,
  type Report,
  type RolloutState,
  type WebhookEvent,
} from './judge/readings.js';
import {
  blackoutsOf,
  campaignRequest,
  duration,
  messageOf,
  type Order,
  planOf,
  sourceOf,
  type WrittenList,
  type WrittenNames,
} from './orders.js';
import { Questions } from './questions.js';
import { SingleSends } from './single-sends.js';
import { timeoutMs } from './terms.js';

/** What a process is started with. */
export interface Role {
  takes: Life['takes'];
  quotaPerMinute?: number;
  blackouts?: Blackout[];
  region?: string;
  /** In place of the setup's. With null it states none. */
  rampMs?: number | null;
  fanoutsPerSecond?: number;
  quietWindows?: false;
  /** It ends once its own messages have, so it is given no other calls. */
  script?: boolean;
  /** It is a `send` that stays until its campaign ends. */
  attends?: boolean;
}

export const rampOf = ({ rampMs }: Role, setup: Setup) => (rampMs === null ? undefined : (rampMs ?? setup.rampMs));

export interface Listener {
  noticed(notice: Notice): void;
  ended(report: Pick<Report, 'id' | 'target' | 'result'>): void;
  /** One of the engine's invariants. */
  broke(message: string): void;
}

export type RolloutCommand = 'pause' | 'resume' | 'advance' | 'back' | 'abort' | 'clear';

const webhookQueues = (['dead', 'campaign', 'message', 'halt', 'rollout'] as const).map((topic) => ({
  hook: 'hook',
  topic,
}));
/** How long a batch of webhook events is kept from other servers. */
export const webhookLeaseMs = 15_000;

/** The code of an error that the product may throw. A conflict with an earlier campaign is `barred`. */
export function errorCodeOf(error: unknown): string | undefined {
  if (error instanceof Refused) return 'refused';
  if (!(error instanceof PushpaceError)) return undefined;
  return error.code === 'conflict' && error.campaign ? 'barred' : error.code;
}

export class Product extends Questions {
  readonly #interface: Interface | undefined;
  readonly #singles: SingleSends;

  private constructor(service: Service, through: Interface | undefined) {
    super({ ...service, ...through?.calls });
    this.#interface = through;
    this.#singles = new SingleSends(service);
  }

  static async open(
    world: World,
    setup: Setup,
    role: Role,
    process: ProcessOptions,
    interfaceTo?: (service: Service) => Interface | undefined,
  ): Promise<Product> {
    const { quotaPerMinute, region, fanoutsPerSecond, quietWindows } = role;
    const times = { ramp: duration(rampOf(role, setup)), timeout: duration(timeoutMs) };
    const settings = { quotaPerMinute, region, fanoutsPerSecond, quietWindows, ...times };
    const blackouts = blackoutsOf(role.blackouts);
    const service = await world.open({ ...settings, blackouts, approveAbove: setup.approveAbove }, process);
    await service.enforceApprovals();
    return new Product(service, interfaceTo?.(service));
  }

  async listen(listener: Listener): Promise<void> {
    await this.service.reportOutcomes(true);
    this.service.listen((event) => {
      if (event.type.startsWith('singles-')) this.#singles.hear(event as SingleEvent, listener);
      if (event.type === 'outcomes')
        for (const result of event.results) listener.ended({ id: event.campaign, target: result.target, result });
      if (event.type === 'halted' && event.reason === 'INTERNAL_ERROR') listener.broke(event.detail);
      if (['throttled', 'setting-changed', 'halted', 'recovered'].includes(event.type))
        listener.noticed(event as Notice);
    });
  }

  start(role: Role, only?: string): Promise<void> {
    return this.service.start({ only, singlesOnly: role.takes === 'singles' });
  }

  /** What the library does when its program has nothing left to wait for. */
  prepareToEnd(): Promise<void> {
    return this.service.setSuspended(true);
  }

  close(): Promise<void> {
    this.#singles.stopWaiting();
    return this.service.close();
  }

  async plan(order: Order): Promise<Plan> {
    return planOf(await this.service.plan(campaignRequest(order)));
  }

  async launch(order: Order): Promise<{ id: string; resumed: boolean; plan?: Plan }> {
    if (this.#interface) return this.#interface.launch(campaignRequest(order));
    const { draft, plan } = await this.service.prepare(campaignRequest(order));
    const { status, resumed } = await this.service.launch(draft);
    return { id: status.id, resumed, plan: resumed || plan.repeat ? undefined : planOf(plan) };
  }

  async launchRequest(request: CampaignRequest, manner?: Manner): Promise<LaunchAnswer> {
    if (this.#interface) return this.#interface.launch(request, manner);
    return launchAnswerOf(await this.service.launch((await this.service.prepare(request)).draft));
  }

  /** Until it has ended, halted or been paused. */
  waitFor(campaign: string): Promise<unknown> {
    return this.service.wait(campaign);
  }

  pause(campaign: string): Promise<CampaignStatus> {
    return this.service.pause(campaign);
  }

  cancel(campaign: string, keepCorrections: boolean | undefined): Promise<CampaignStatus> {
    return this.service.cancel(campaign, { keepCorrections });
  }

  resume(campaign: string, force: boolean): Promise<CampaignStatus> {
    return this.service.resume(campaign, { force });
  }

  setRate(campaign: string, rate: number | null): Promise<CampaignStatus> {
    return this.service.setRate(campaign, rate);
  }

  async approvalPlans(): Promise<{ campaign: string; planId: string; version: string | undefined }[]> {
    const plans = [];
    for (const { id } of await this.service.campaigns({ states: ['awaiting-approval'], limit: 1000 })) {
      const { planId, message } = await this.service.approvalPlan(id);
      plans.push({ campaign: id, planId, version: (message as { data: { version?: string } }).data.version });
    }
    return plans;
  }

  approve(campaign: string, planId: string, by: 'its author' | 'a second person'): Promise<CampaignStatus> {
    const approver = { name: 'approver', owner: 'approver' };
    return (by === 'its author' ? this.service : actingAs(this.service, approver)).approve(campaign, planId);
  }

  async deleteCampaign(campaign: string): Promise<true> {
    await this.service.deleteCampaign(campaign);
    return true;
  }

  async amend(
    campaign: string,
    order: CampaignOrder,
    version: string,
    options: { replaceSent?: boolean; ifVersion?: number },
  ): Promise<{ correction?: string }> {
    const { correction } = await this.service.amend(campaign, messageOf(order, version), options);
    return { correction: correction?.id };
  }

  async setSuppressed(
    who: WrittenNames,
    category: string | undefined,
    suppressed: boolean,
  ): Promise<{ changed: number }> {
    const change =
      this.#interface?.changeOptOuts?.(who, category, suppressed) ??
      this.service[suppressed ? 'suppress' : 'unsuppress'](who.names, { category });
    return { changed: await change };
  }

  erase(who: string[]): Promise<{ pending: number }> {
    return this.service.erase(who);
  }

  changeCap({ category, perMs, max }: Omit<CapChange, 'call'>): Promise<unknown> {
    const which = { category, per: `${perMs}ms` };
    return max === undefined ? this.service.removeCaps(which) : this.service.setCap({ ...which, max });
  }

  saveAudience(name: string, list: WrittenList, force: boolean): Promise<unknown> {
    const { source, idColumn } = sourceOf(list);
    return this.service.addAudience(name, source, { idColumn, force });
  }

  async removeAudience(name: string): Promise<true> {
    await this.service.removeAudience(name);
    return true;
  }

  clearDeadTokens(targets: string[] | undefined): Promise<number> {
    return this.service.clearDeadTokens(targets);
  }

  /** Resolves with the bearer. */
  async addKey(name: string, options?: KeyOptions): Promise<string> {
    return (await this.service.addKey(name, options)).key;
  }

  async revokeKey(name: string): Promise<true> {
    await this.service.revokeKey(name);
    return true;
  }

  /** A thin client's offers are played from the server's side. */
  async submit(order: SingleOrder, manner?: Manner): Promise<Receipt> {
    if (!this.#interface?.submit || order.origin) return this.#singles.submit(order);
    const answer = await this.#interface.submit(order, manner);
    return typeof answer === 'object' ? answer : this.#singles.receiptFor(answer);
  }

  async follow(id: string): Promise<true> {
    await this.#singles.follow(id);
    return true;
  }

  get awaitsSingles(): boolean {
    return this.#singles.anyUnfinished;
  }

  /** Until each that was submitted here has ended, or the process is closed. */
  untilSinglesEnd(): Promise<void> {
    return this.#singles.untilAllEnd();
  }

  callsElsewhere(): Promise<unknown> | undefined {
    return this.#interface?.callsElsewhere?.();
  }

  async abort(id: string): Promise<{ stopped: boolean }> {
    const unsure = await this.service.withdraw([id], 'aborted');
    return { stopped: unsure.length === 0 };
  }

  setControls(change: Controls): Promise<unknown> {
    return this.service.setControls({ ...change, blackouts: blackoutsOf(change.blackouts) });
  }

  /** With `windowHours`, a request in each such window is enough for it to move on by itself. */
  startRollout(
    { use, steps, fromRps, region }: Omit<RolloutCall, 'call'>,
    targetRps: number,
    windowHours: number | undefined,
  ): Promise<RolloutState> {
    const route = use === 'move' ? { route: region ? { region } : { endpoint: 'http://127.0.0.1:1' } } : {};
    const guards = windowHours && { guards: { windowHours, minRequests: 1 } };
    return this.service.startRollout({ use, fromRps, targetRps, steps, ...route, ...guards }, { allowUnsafe: true });
  }

  async steerRollout(command: RolloutCommand, only: Pick<RolloutCall, 'fromStep' | 'toStep'>): Promise<RolloutState> {
    if (command !== 'clear') return this.service.steerRollout(command, only);
    await this.service.clearRollout();
    return noRollout;
  }

  async subscribe(): Promise<void> {
    for (const queue of webhookQueues) await this.service.subscribeWebhook(queue);
  }

  /** Gives `receive` every batch that is due. One that it refuses is kept for a second later. */
  async deliverWebhooks(receive: (events: WebhookEvent[]) => boolean): Promise<void> {
    for (const queue of webhookQueues) {
      for (let received = true; received; ) {
        const batch = await this.service.takeWebhookBatch(queue, webhookLeaseMs);
        if (!batch) break;
        const events = batch.events.map(({ type, data }) => {
          const { id, target } = data as { id?: string; target?: string };
          return { type, subject: queue.topic === 'dead' ? target : id };
        });
        received = receive(events);
        await this.service.settleWebhookBatch(batch.id, received ? undefined : 1000);
      }
    }
  }
}
