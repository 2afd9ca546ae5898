/** What a webhook can subscribe to. */
export const topics = ['dead', 'campaign', 'message', 'halt', 'rollout'] as const;
export type Topic = (typeof topics)[number];

/** One webhook's events of one topic, in order. */
export interface WebhookQueue {
  hook: string;
  topic: Topic;
}

export const maxEventsPerBatch = 1000;
