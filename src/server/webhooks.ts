// Tells one address of events: in order, signed, in batches, and again until it answers 2xx.
import { createHmac, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../errors.js';
import type { ServiceEvent } from '../sender/service/index.js';

export const webhookTopics = ['dead', 'campaign', 'halt', 'rollout'] as const;
type Topic = (typeof webhookTopics)[number];

export interface WebhookConfig {
  url: string;
  secret: string;
  /** All, unless given. */
  events?: Topic[];
}

interface Notice {
  type: string;
  project: string;
  time: string;
  data: unknown;
}

export const webhookLimits = {
  batch: 1000,
  gatherMs: 1000,
  /** Apart, so that a flood of dead tokens cannot crowd out or hold up a halt. */
  waitingDead: 100_000,
  waitingOthers: 10_000,
  timeoutMs: 10_000,
  firstRetryMs: 1000,
  longestRetryMs: 60_000,
  givenUpAfterMs: 60 * 60_000,
  lastTryMs: 3000,
};

function noticesOf(event: ServiceEvent): [Topic, type: string, data: unknown[]] | undefined {
  switch (event.type) {
    case 'dead':
      return ['dead', 'token.dead', event.tokens.map(({ target, id, reason }) => ({ target, id, reason }))];
    case 'campaign':
      return ['campaign', `campaign.${event.status.state}`, [event.status]];
    case 'halted':
      return ['halt', 'project.halted', [{ reason: event.reason, detail: event.detail }]];
    case 'recovered':
      return ['halt', 'project.recovered', [{}]];
    case 'rollout':
      return ['rollout', `rollout.${event.event.type}`, [event.event]];
    default:
      return undefined;
  }
}

export class Webhook {
  readonly counts = { delivered: 0, dropped: 0 };
  readonly #dead: Notice[] = [];
  readonly #others: Notice[] = [];
  readonly #closing = new AbortController();
  readonly #cutOff = new AbortController();
  readonly #log: Logger;
  #delivering = 0;
  #running: Promise<void> | undefined;

  constructor(
    private readonly config: WebhookConfig,
    log: Logger,
    private readonly limits = webhookLimits,
  ) {
    // The rest of the address often holds a secret.
    this.#log = log.child({ webhook: new URL(config.url).origin });
  }

  get waiting(): number {
    return this.#dead.length + this.#others.length + this.#delivering;
  }

  tell(project: string, event: ServiceEvent): void {
    const [topic, type = '', items = []] = noticesOf(event) ?? [];
    if (!topic || !(this.config.events ?? webhookTopics).includes(topic)) return;
    const [queue, most] =
      topic === 'dead' ? [this.#dead, this.limits.waitingDead] : [this.#others, this.limits.waitingOthers];
    const time = new Date().toISOString();
    for (const data of items) {
      if (queue.length < most) queue.push({ type, project, time, data });
      else this.counts.dropped++;
    }
    this.#running ??= this.#run();
  }

  /** Tries what is waiting once more, for a short while. */
  async close(): Promise<void> {
    this.#closing.abort();
    const timer = setTimeout(() => this.#cutOff.abort(), this.limits.lastTryMs);
    await this.#running;
    clearTimeout(timer);
    if (this.counts.dropped > 0) this.#log.warn(this.counts, 'webhook events were dropped');
  }

  #pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#closing.signal }).catch(() => {});
  }

  async #run(): Promise<void> {
    const { batch, gatherMs } = this.limits;
    do {
      await this.#pause(this.waiting < batch ? gatherMs : 0);
      const events = this.#others.splice(0, batch);
      events.push(...this.#dead.splice(0, batch - events.length));
      this.#delivering = events.length;
      this.counts[(await this.#deliver(events)) ? 'delivered' : 'dropped'] += events.length;
      this.#delivering = 0;
    } while (this.waiting > 0);
    this.#running = undefined;
  }

  async #deliver(events: Notice[]): Promise<boolean> {
    const { firstRetryMs, longestRetryMs, givenUpAfterMs } = this.limits;
    const body = JSON.stringify({ id: randomUUID(), events });
    const givenUpAtMs = performance.now() + givenUpAfterMs;
    for (let attempt = 1; !this.#cutOff.signal.aborted; attempt++) {
      const last = this.#closing.signal.aborted || performance.now() > givenUpAtMs;
      const cause = await this.#post(body);
      if (cause === undefined) return true;
      this.#log.warn({ cause, attempt, events: events.length }, last ? 'webhook given up' : 'webhook failed');
      if (last) break;
      await this.#pause(Math.min(firstRetryMs * 2 ** (attempt - 1), longestRetryMs) * (1 + Math.random() / 2));
    }
    return false;
  }

  /** Returns what went wrong, if anything. */
  async #post(body: string): Promise<string | undefined> {
    const seconds = Math.floor(Date.now() / 1000);
    const signature = createHmac('sha256', this.config.secret).update(`${seconds}.${body}`).digest('hex');
    const attempt = new AbortController();
    const abort = () => attempt.abort(new Error('no answer in time'));
    const timer = setTimeout(abort, this.limits.timeoutMs);
    this.#cutOff.signal.addEventListener('abort', abort);
    try {
      const response = await fetch(this.config.url, {
        method: 'POST',
        headers: { 'content-type': 'application/json', 'pushpace-signature': `t=${seconds},v1=${signature}` },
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
