import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { LocalClient } from '../../client/local.js';
import { Webhook, type WebhookConfig } from './webhook.js';

const isSameQueue = (one: WebhookConfig, other: WebhookConfig) =>
  one.url === other.url && isDeepStrictEqual(one.events, other.events);

/** A server's webhooks, which can change while it runs. What waits for one is in the store, so no change loses an event. */
export class Webhooks {
  /** In the order of the config. */
  all: readonly Webhook[] = [];
  readonly #log: Logger;

  constructor(log: Logger) {
    this.#log = log;
  }

  /** If the store fails, they stay as they were. */
  async set(configs: readonly WebhookConfig[], services: readonly LocalClient[]): Promise<void> {
    const before = this.all;
    const all = configs.map(
      (config) => before.find((known) => isSameQueue(known.config, config)) ?? new Webhook(config, this.#log),
    );
    try {
      for (const added of all.filter((webhook) => !before.includes(webhook)))
        for (const service of services) await added.serve(service);
      for (const [place, webhook] of all.entries()) webhook.config = configs[place] as WebhookConfig;
      this.all = all;
    } finally {
      const unused = [...before, ...all].filter((webhook) => !this.all.includes(webhook));
      await Promise.all(unused.map((webhook) => webhook.close()));
    }
  }

  close(): Promise<void> {
    return this.set([], []);
  }
}
