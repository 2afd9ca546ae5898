// The store's queues for webhooks. Dead tokens join theirs in the commit that records them, and other events here.
import { hostname } from 'node:os';
import {
  announce,
  countNotices,
  type NoticeQueue,
  settleBatch,
  subscribe,
  type Topic,
  takeBatch,
} from '../store/webhook-outbox.js';
import type { BackgroundTasks } from './background-tasks.js';
import type { Context, ServiceEvent } from './context.js';

function noticeOf(event: ServiceEvent): [Topic, type: string, data: unknown] | undefined {
  const who = () => ({ host: hostname(), pid: process.pid });
  switch (event.type) {
    case 'campaign':
      return ['campaign', `campaign.${event.status.state}`, event.status];
    case 'halted':
      return ['halt', 'project.halted', { reason: event.reason, detail: event.detail, ...who() }];
    case 'recovered':
      return ['halt', 'project.recovered', who()];
    case 'rollout':
      return ['rollout', `rollout.${event.event.type}`, event.event];
    default:
      return undefined;
  }
}

export function announceEvents({ scope, listen }: Context, tasks: BackgroundTasks): void {
  listen((event) => {
    const found = noticeOf(event);
    if (!found) return;
    const [topic, type, data] = found;
    const notice = { type, atMs: scope.db.now(), data };
    tasks.add(() => scope.db.write((trx) => announce(trx, scope, topic, [notice])));
  });
}

export function noticeOperations({ scope }: Context) {
  return {
    subscribe: (queue: NoticeQueue) => subscribe(scope, queue),
    takeNotices: (queue: NoticeQueue, leaseMs: number) => takeBatch(scope, queue, leaseMs),
    settleNotices: (batch: string, againInMs?: number) => settleBatch(scope, batch, againInMs),
    countNotices: (queue: NoticeQueue) => countNotices(scope, queue),
  };
}
