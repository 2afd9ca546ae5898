// Delivers the store's events to one address: signed, in batches, and again until it answers 2xx.
import { createHmac, hash } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { LocalClient } from '../../client/local.js';
import { messageOf } from '../../contract/errors.js';
import { maxEventsPerBatch, type Topic, topics, type WebhookQueue } from '../../contract/webhooks.js';

export interface WebhookConfig {
  url: string;
  /** With two, each request has a signature from each, so that the receiver can change over when it likes. */
  secret: string | string[];
  /** All, unless given. */
  events?: Topic[];
}

export const webhookLimits = {
  gatherMs: 1000,
  timeoutMs: 10_000,
  firstRetryMs: 1000,
  maxRetryMs: 60_000,
  /** A day more than events are kept with no server, so that each is tried for at least that long. */
  givenUpAfterMs: 4 * 24 * 60 * 60_000,
  lastTryMs: 3000,
};
const resubscribeMs = 60 * 60_000;

const logFailureEveryMs = 60_000;

/**
 * One configured webhook. For each project and topic it runs a loop that takes the outbox's first batch under a short
 * lease, posts it, and then removes it or puts it off. A batch whose server dies comes again when its lease runs out.
 */
export class Webhook {
  /** Only its secret may change. */
  config: WebhookConfig;
  readonly counts = { delivered: 0, dropped: 0 };
  /** One for each topic, so that a flood of dead tokens cannot hold up a halt. */
  readonly #queues: WebhookQueue[];
  readonly #running: Promise<void>[] = [];
  /** Ends the loops after one more round. */
  readonly #closing = new AbortController();
  /** Ends that last round too, and any request that is open. */
  readonly #cutOff = new AbortController();
  readonly #log: Logger;
  readonly #limits;

  constructor(config: WebhookConfig, log: Logger, limits = webhookLimits) {
    this.config = config;
    this.#limits = limits;
    // An address often holds a secret, so neither the store nor the log is given all of it.
    const hook = hash('sha256', config.url, 'base64url');
    this.#log = log.child({ webhook: new URL(config.url).origin });
    setMaxListeners(0, this.#closing.signal, this.#cutOff.signal);
    this.#queues = [...new Set(config.events ?? topics)].map((topic) => ({ hook, topic }));
  }

  /** Resolves once the project's events are being kept for it. */
  async serve(service: LocalClient): Promise<void> {
    for (const queue of this.#queues) {
      await service.subscribeWebhook(queue);
      this.#running.push(this.#run(service, queue));
    }
  }

  async waitingIn(service: LocalClient): Promise<{ events: number; seconds: number }> {
    const queues = await Promise.all(this.#queues.map((queue) => service.measureWebhookQueue(queue)));
    const events = queues.reduce((sum, queue) => sum + queue.events, 0);
    return { events, seconds: Math.max(...queues.map(({ ageMs }) => ageMs)) / 1000 };
  }

  /** Delivers what is due, for a short while. The rest waits in the store. */
  async close(): Promise<void> {
    this.#closing.abort();
    const timer = setTimeout(() => this.#cutOff.abort(), this.#limits.lastTryMs);
    await Promise.all(this.#running);
    clearTimeout(timer);
  }

  async #run(service: LocalClient, queue: WebhookQueue): Promise<void> {
    const { signal } = this.#closing;
    let subscribedAtMs = performance.now();
    let loggedAtMs = Number.NEGATIVE_INFINITY;
    do {
      await sleep(this.#limits.gatherMs, undefined, { signal }).catch(() => {});
      try {
        if (performance.now() - subscribedAtMs > resubscribeMs) {
          await service.subscribeWebhook(queue);
          subscribedAtMs = performance.now();
        }
        let more = true;
        while (more && !this.#cutOff.signal.aborted) more = await this.#deliverNext(service, queue);
      } catch (error) {
        // Nothing is lost: a batch that was not settled comes again.
        if (performance.now() - loggedAtMs < logFailureEveryMs) continue;
        loggedAtMs = performance.now();
        const { project } = service;
        this.#log.error({ project, topic: queue.topic, cause: messageOf(error) }, 'webhook outbox failed');
      }
    } while (!signal.aborted);
  }

  /** Returns whether to go straight on to another. */
  async #deliverNext(service: LocalClient, queue: WebhookQueue): Promise<boolean> {
    const { timeoutMs, firstRetryMs, maxRetryMs, givenUpAfterMs } = this.#limits;
    // The lease outlasts the request, so that no other server posts the batch meanwhile.
    const batch = await service.takeWebhookBatch(queue, timeoutMs * 1.5);
    if (!batch) return false;
    const { id, attempt, ageMs } = batch;
    const { project } = service;
    const events = batch.events.map(({ type, atMs, data }) => ({
      type,
      project,
      time: new Date(atMs).toISOString(),
      data,
    }));
    const cause = await this.#post(JSON.stringify({ id, events }));
    const again = cause !== undefined && (ageMs < givenUpAfterMs || this.#cutOff.signal.aborted);
    if (cause !== undefined)
      this.#log.warn({ cause, attempt, events: events.length }, again ? 'webhook failed' : 'webhook given up');
    const waitMs = Math.min(firstRetryMs * 2 ** (attempt - 1), maxRetryMs) * (1 + Math.random() / 2);
    await service.settleWebhookBatch(id, again ? waitMs : undefined);
    if (again) return false;
    this.counts[cause === undefined ? 'delivered' : 'dropped'] += events.length;
    // An old or well-filled batch suggests a backlog. Otherwise, pausing lets the next one fill.
    return ageMs > 2 * this.#limits.gatherMs || events.length > maxEventsPerBatch / 2;
  }

  /** Returns what went wrong, if anything. */
  async #post(body: string): Promise<string | undefined> {
    const seconds = Math.floor(Date.now() / 1000);
    const signatures = [this.config.secret]
      .flat()
      .map((secret) => `v1=${createHmac('sha256', secret).update(`${seconds}.${body}`).digest('hex')}`);
    const attempt = new AbortController();
    const abort = () => attempt.abort(new Error('no answer in time'));
    const timer = setTimeout(abort, this.#limits.timeoutMs);
    this.#cutOff.signal.addEventListener('abort', abort);
    try {
      const response = await fetch(this.config.url, {
        method: 'POST',
        headers: { 'content-type': 'application/json', 'pushpace-signature': `t=${seconds},${signatures.join()}` },
        body,
        // A redirect would take the tokens to an address that the config does not name.
        redirect: 'manual',
        signal: attempt.signal,
      });
      await response.body?.cancel();
      return response.ok ? undefined : `it answered ${response.status}`;
    } catch (error) {
      return messageOf((error as Error).cause ?? error);
    } finally {
      clearTimeout(timer);
      this.#cutOff.signal.removeEventListener('abort', abort);
    }
  }
}
