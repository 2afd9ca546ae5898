// Everything that pushpace can do for one project, as one flat set of async operations on plain data. The CLI, the
// server and the library are thin interfaces to it, and the library reaches it across a thread.

import { PushpaceError } from '../contract/errors.js';
import type { RolloutRoute } from '../contract/rollout-plan.js';
import type { Settings } from '../contract/settings.js';
import { Engine } from '../engine/engine.js';
import { type Connector, defaultTiming, type Timing } from '../engine/options.js';
import { type Clock, holdingProcess, systemClock } from '../runtime/clock.js';
import type { Dialect } from '../store/database.js';
import { auditOperations } from './access/audit.js';
import { Callers } from './access/callers.js';
import { keyOperations } from './access/keys.js';
import { ticketOperations } from './access/tickets.js';
import { amendmentOperations } from './amendments/index.js';
import { approvalOperations } from './approvals/index.js';
import { savedAudienceOperations } from './audiences/saved.js';
import { uploadOperations } from './audiences/uploads.js';
import { pauseAbandonedCampaigns } from './campaigns/abandoned.js';
import { campaignAudienceOperations } from './campaigns/audience.js';
import { campaignOperations, findCampaign } from './campaigns/control.js';
import { deleteOperations } from './campaigns/delete.js';
import { draftOperations } from './campaigns/drafts.js';
import { problemOperations } from './campaigns/problems.js';
import { resultOperations } from './campaigns/results.js';
import { connect } from './connect.js';
import { EventPublisher } from './events/publisher.js';
import { addHaltsToOutbox, webhookOperations } from './events/webhook-outbox.js';
import { overviewOperations } from './fleet/overview.js';
import { rolloutOperations } from './fleet/rollouts.js';
import { type FromStore, openContext } from './open-context.js';
import { capOperations } from './people/caps/index.js';
import { deadTokenOperations } from './people/dead-tokens.js';
import { erasureOperations } from './people/erasure/index.js';
import { lookupOperations } from './people/lookup/index.js';
import { suppressionOperations } from './people/suppressions.js';
import { MessageService } from './singles/message-service.js';
import { singleResultOperations } from './singles/results.js';
import { BackgroundTasks } from './upkeep/background-tasks.js';
import { applyKeepResults, RetentionTimer } from './upkeep/retention.js';
import { UsageRecorder } from './usage/recorder.js';
import { usageOperations } from './usage/summary.js';

export interface ServiceOptions {
  /** Such a service cannot `start`. */
  fromStore?: FromStore;
  /** How many outcomes and dead tokens a listener elsewhere has yet to get. Campaigns wait while there are too many. */
  undeliveredEvents?(): number;
  /** Stand-ins for the world, with which the simulator runs the real engine. */
  world?: {
    connect(route?: RolloutRoute): Promise<Connector>;
    clock: Clock;
    random(): number;
    timing?: Timing;
    store?: Dialect;
  };
}

export type Service = Awaited<ReturnType<typeof openService>>;

export async function openService(settings: Settings, { fromStore, world, undeliveredEvents }: ServiceOptions = {}) {
  const clock = world?.clock ?? systemClock;
  const needsNoKey = world || (fromStore && !settings.credentials);
  const connection = needsNoKey ? undefined : await connect(settings);
  const callers = new Callers();
  const context = await openContext(settings, {
    clock,
    project: connection?.projectId ?? settings.projectId,
    fromStore,
    store: world?.store,
    random: world?.random ?? Math.random,
    caller: () => callers.current,
  });
  const { scope, project, destination } = context;
  const { db } = scope;
  const singles = new MessageService(context);
  const tasks = new BackgroundTasks(context);
  const publisher = new EventPublisher(context, singles, tasks, undeliveredEvents);
  addHaltsToOutbox(context, tasks);
  db.onStall = ({ message }) => context.emit({ type: 'store-failed', message, transient: true });
  const retention = new RetentionTimer(context, world);
  let usage: UsageRecorder | undefined;
  let closing: Promise<void> | undefined;

  /** A rollout's route has a connection of its own. */
  const connectBy = async (route?: RolloutRoute) =>
    connection && !route ? connection : connect({ ...settings, projectId: project }, route);

  async function stopAndRecord(): Promise<void> {
    await context.engine?.stop();
    await usage?.stop();
    await tasks.finish();
  }
  const stop = () => holdingProcess(stopAndRecord());

  const client = {
    project,
    destination,
    ...draftOperations(context),
    ...campaignOperations(context),
    ...deleteOperations(context),
    ...resultOperations(context),
    ...campaignAudienceOperations(context),
    ...problemOperations(context),
    ...amendmentOperations(context),
    ...approvalOperations(context),
    ...lookupOperations(context),
    ...suppressionOperations(context),
    ...capOperations(context),
    ...erasureOperations(context),
    ...singles.operations,
    ...singleResultOperations(context),
    ...savedAudienceOperations(context),
    ...deadTokenOperations(context),
    ...overviewOperations(context),
    ...rolloutOperations(context),
    ...webhookOperations(context),
    ...usageOperations(context),
    ...uploadOperations(context),
    ...ticketOperations(context),
    ...keyOperations(context),
    ...auditOperations(context),
    otherPlaces: async () => context.otherPlaces,
    /** Returns a function that stops listening. A listener that throws cannot hurt sending. */
    listen: context.listen,
    /** Turns the `outcomes` events on or off. They cost time for each recipient. */
    reportOutcomes: async (on: boolean): Promise<void> => publisher.reportOutcomes(on),

    /** Stops the `plan`, `prepare` or `addAudience` that was given this `reading` name. It keeps nothing, and throws. */
    abandon: async (reading: string): Promise<void> => void context.abandoned.add(reading),

    /** Begins to send any unpaused work in the store, or `only` one campaign, or single sends only. */
    async start({ only, singlesOnly }: { only?: string; singlesOnly?: boolean } = {}): Promise<void> {
      if (fromStore || context.engine || context.closed)
        throw new PushpaceError('closed', 'This service cannot start sending');
      const campaign = only === undefined ? undefined : await findCampaign(scope, only);
      if (!campaign) await singles.start();
      if (!campaign && !singlesOnly) {
        await applyKeepResults(context);
        await pauseAbandonedCampaigns(context);
      }
      const timing = world?.timing ?? defaultTiming;
      context.engine = new Engine({
        scope,
        project,
        settings,
        clock,
        connect: world?.connect ?? connectBy,
        only: singlesOnly ? scope.singles : campaign?.id,
        random: context.random,
        timing,
        listener: publisher,
      });
      usage = new UsageRecorder(context, context.engine, timing);
      retention.start();
    },

    /** Signs in with the key in these settings from now on. It throws, and keeps the old one, unless Google takes it. */
    reloadKey: async (now: Settings): Promise<void> => connection?.reloadKey(now),

    /** Sends no more, waits for the requests in flight and records them. The store can still be read. */
    stop,

    /** Makes it safe for the process to end, as `stop` does, until it is called with false or a message is sent. */
    async setSuspended(suspended: boolean): Promise<void> {
      if (!suspended) return context.engine?.resume();
      await holdingProcess(Promise.resolve(context.engine?.suspend()).then(() => usage?.flush()));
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
