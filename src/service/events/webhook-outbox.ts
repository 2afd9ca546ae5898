// The outbox's operations, for whoever delivers webhooks.
import { hostname } from 'node:os';
import type { WebhookQueue } from '../../contract/webhooks.js';
import { type CampaignRow, campaignRecord } from '../../store/campaigns/campaigns.js';
import {
  addToOutbox,
  measureWaiting,
  settleBatch,
  subscribe,
  takeBatch,
  type WebhookBatch,
  type WebhookEvent,
} from '../../store/fleet/webhook-outbox.js';
import type { Scope } from '../../store/scope.js';
import type { SingleEndEvent } from '../../store/singles/events.js';
import { statusOf } from '../campaigns/control.js';
import type { Context } from '../context.js';
import { SingleIds } from '../singles/ids.js';
import type { BackgroundTasks } from '../upkeep/background-tasks.js';

/** A halt is a state of this process and not of the store, so it alone has no commit for its event to join. */
export function addHaltsToOutbox({ scope, listen }: Context, tasks: BackgroundTasks): void {
  function add(type: string, details: object): void {
    const event = { type, atMs: scope.db.now(), data: { ...details, host: hostname(), pid: process.pid } };
    tasks.add(() => scope.db.write((trx) => addToOutbox(trx, scope, 'halt', [event])));
  }
  listen((event) => {
    if (event.type === 'halted') add('project.halted', { reason: event.reason, detail: event.detail });
    if (event.type === 'recovered') add('project.recovered', {});
  });
}

/** The store's trigger records a campaign's row as it stood, and the webhook is sent its status. */
function withStatus({ campaignRow, ...event }: WebhookEvent & { campaignRow?: CampaignRow }): WebhookEvent {
  return campaignRow ? { ...event, data: statusOf(campaignRecord(campaignRow)) } : event;
}

async function withIds(scope: Scope, events: SingleEndEvent[]): Promise<WebhookEvent[]> {
  const ids = await SingleIds.of(scope);
  return events.map(({ address, data, ...event }) => ({ ...event, data: { id: ids.idOf(address), ...data } }));
}

export function webhookOperations({ scope }: Context) {
  return {
    subscribeWebhook: (queue: WebhookQueue) => subscribe(scope, queue),
    async takeWebhookBatch(queue: WebhookQueue, leaseMs: number): Promise<WebhookBatch | undefined> {
      const batch = await takeBatch(scope, queue, leaseMs);
      if (batch && queue.topic === 'campaign') batch.events = batch.events.map(withStatus);
      if (batch && queue.topic === 'message') batch.events = await withIds(scope, batch.events as SingleEndEvent[]);
      return batch;
    },
    settleWebhookBatch: (batch: string, againInMs?: number) => settleBatch(scope, batch, againInMs),
    measureWebhookQueue: (queue: WebhookQueue) => measureWaiting(scope, queue),
  };
}
