// Everything that pushpace can do for one project, as one flat set of async operations on plain data. The CLI, the
// server and the library are thin doors onto it, and the library reaches it across a thread.

import { type Clock, holdingProcess, systemClock } from '../clock.js';
import { PushpaceError } from '../contract/errors.js';
import type { Settings } from '../contract/settings.js';
import { Engine } from '../engine/engine.js';
import { defaultTiming, type Timing, type Way } from '../engine/options.js';
import type { RolloutRoute } from '../policy/rollout/index.js';
import { Database, type Dialect, memoryStore } from '../store/database.js';
import { listScopes, openScope } from '../store/scope.js';
import { listOperations } from './audiences/saved.js';
import { BackgroundTasks } from './background-tasks.js';
import { Callers } from './callers.js';
import { campaignOperations, findCampaign } from './campaigns/control.js';
import { draftOperations } from './campaigns/drafts.js';
import { resultOperations } from './campaigns/results.js';
import { connect, destinationOf } from './connect.js';
import type { Context, ServiceEvent } from './context.js';
import { EventPublisher } from './event-publisher.js';
import { overviewOperations } from './overview.js';
import { RetentionTimer } from './retention.js';
import { rolloutOperations } from './rollouts.js';
import { MessageService } from './singles/message-service.js';
import { addHaltsToOutbox, webhookOperations } from './webhook-outbox.js';

export type { CampaignOptions } from '../contract/campaign-options.js';
export type { SingleRequest } from '../contract/singles.js';
export type { DeadToken } from '../store/dead.js';
export { type CampaignState, type Counts, type Outcome, outcomes } from '../store/schema.js';
export { maxEventsPerBatch, type Topic, topics, type WebhookQueue } from '../store/webhook-outbox.js';
export type { AudienceInfo, SaveOptions } from './audiences/saved.js';
export type { CampaignStatus } from './campaigns/control.js';
export type { Prepared } from './campaigns/drafts.js';
export type { CampaignPlan } from './campaigns/plan.js';
export type { RecipientResult } from './campaigns/results.js';
export type { ServiceEvent } from './context.js';
export type { ControlsChange, ControlsView, Overview, WorkerView } from './overview.js';
export type { Phase } from './phase.js';
export type { AudienceInput, CampaignRequest } from './request.js';
export type { RolloutView } from './rollouts.js';

export interface ServiceOptions {
  /**
   * Takes the project from the store, so that looking at it needs no key and no network: that of the named campaign,
   * or else of the latest. With `anyDestination`, the endpoint need not match either. Such a service cannot `start`.
   */
  fromStore?: { campaign?: string; anyDestination?: boolean };
  /** Stand-ins for the world, with which the simulator runs the real engine. */
  world?: {
    connect(route?: RolloutRoute): Promise<Way>;
    clock: Clock;
    random(): number;
    timing?: Timing;
    store?: Dialect;
  };
}

export type Service = Awaited<ReturnType<typeof openService>>;

export async function openService(settings: Settings, { fromStore, world }: ServiceOptions = {}) {
  const clock = world?.clock ?? systemClock;
  const usual = world || (fromStore && !settings.credentials) ? undefined : await connect(settings);
  const db = await Database.open(world?.store ?? settings.store ?? memoryStore, clock);
  const callers = new Callers();
  const context = await (async (): Promise<Context> => {
    const named = { project: usual?.projectId ?? settings.projectId, destination: destinationOf(settings) };
    const { project = 'demo-project', destination } = fromStore ? await findScope(db, named, fromStore) : named;
    const listeners = new Set<(event: ServiceEvent) => void>();
    return {
      scope: await openScope(db, project, destination),
      project,
      destination,
      settings,
      clock,
      random: world?.random ?? Math.random,
      caller: () => callers.current,
      engine: undefined,
      closed: false,
      abandoned: new Set(),
      emit(event) {
        for (const listener of listeners) {
          try {
            listener(event);
          } catch (error) {
            process.emitWarning(error instanceof Error ? error : String(error));
          }
        }
      },
      listen(listener) {
        listeners.add(listener);
        return () => void listeners.delete(listener);
      },
    };
  })().catch(async (error: unknown) => {
    await db.close();
    throw db.failure(error);
  });
  const { scope, project, destination } = context;
  const singles = new MessageService(context);
  const tasks = new BackgroundTasks(context);
  const news = new EventPublisher(context, singles, tasks);
  addHaltsToOutbox(context, tasks);
  db.onStall = ({ message }) => context.emit({ type: 'store-failed', message, passing: true });
  const retention = new RetentionTimer(context, world);
  let closing: Promise<void> | undefined;

  const stop = () => holdingProcess(Promise.resolve(context.engine?.stop()).then(() => tasks.finish()));

  const client = {
    project,
    destination,
    ...draftOperations(context),
    ...campaignOperations(context),
    ...resultOperations(context),
    ...singles.operations,
    ...listOperations(context),
    ...overviewOperations(context),
    ...rolloutOperations(context),
    ...webhookOperations(context),
    /** Returns a function that stops listening. A listener that throws cannot hurt sending. */
    listen: context.listen,
    /** Turns the `outcomes` events on or off. They cost time for each recipient. */
    reportOutcomes: async (on: boolean): Promise<void> => news.reportOutcomes(on),

    /** Stops the `plan`, `prepare` or `addAudience` that was given this `reading` name. It keeps nothing, and throws. */
    abandon: async (reading: string): Promise<void> => void context.abandoned.add(reading),

    /** Begins to send any unpaused work in the store, or `only` one campaign, or single sends only. */
    async start({ only, singlesOnly }: { only?: string; singlesOnly?: boolean } = {}): Promise<void> {
      const way =
        world?.connect ??
        (usual &&
          !fromStore &&
          (async (route?: RolloutRoute) => (route ? connect({ ...settings, projectId: project }, route) : usual)));
      if (!way || context.engine || context.closed)
        throw new PushpaceError('closed', 'This service cannot start sending');
      const campaign = only === undefined ? undefined : await findCampaign(scope, only);
      if (!campaign) await singles.start();
      context.engine = new Engine({
        scope,
        project,
        settings,
        clock,
        connect: way,
        only: singlesOnly ? scope.singles : campaign?.id,
        random: context.random,
        timing: world?.timing ?? defaultTiming,
        listener: news,
      });
      retention.start();
    },

    /** Sends no more, waits for the requests in flight and records them. The store can still be read. */
    stop,

    /** Makes it safe for the process to end, as `stop` does, until it is called with false or a message is sent. */
    async setSuspended(suspended: boolean): Promise<void> {
      if (!suspended) return context.engine?.resume();
      await holdingProcess(Promise.resolve(context.engine?.suspend()));
    },

    /** Stops, and closes the store. What is unsent stays in it. */
    close(): Promise<void> {
      closing ??= (async () => {
        await stop();
        context.closed = true;
        await retention.stop();
        await db.close();
      })();
      return closing;
    },
  };
  return { ...client, callAs: callers.callsOn(client) };
}

async function findScope(
  db: Database,
  named: { project: string | undefined; destination: string },
  { campaign, anyDestination }: NonNullable<ServiceOptions['fromStore']>,
) {
  const found = (await listScopes(db, campaign)).find(
    ({ project, destination }) =>
      project === (named.project ?? project) && (anyDestination || destination === named.destination),
  );
  if (found) return found;
  // Only looking must not add a project to a store, where it would then pass for the latest.
  if (campaign === undefined && db.dialect.kind === 'memory') return named;
  throw new PushpaceError(
    'not-found',
    campaign === undefined
      ? `The store ${db.dialect.label} has nothing for this project and destination`
      : `There is no campaign "${campaign}" in ${db.dialect.label}`,
  );
}
