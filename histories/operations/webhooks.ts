import { operation } from './operation.js';

/** A server's round of deliveries. What these leave is delivered at the end of the history. */
export const deliverWebhooks = operation<{ by: number; receiverFails: boolean }>({
  name: 'deliver webhooks',
  kind: 'action',
  exercises: ['webhook delivered', 'webhook refused'],
  draw: (sketch) =>
    sketch.setup.webhooks ? { by: sketch.process(), receiverFails: sketch.dice.chance(0.5) } : undefined,
  async run(stage, { by, receiverFails }) {
    await stage.worker(by)?.call((product) =>
      product.deliverWebhooks((events) => {
        stage.exercised.push(receiverFails ? 'webhook refused' : 'webhook delivered');
        if (!receiverFails) stage.evidence.webhookEvents?.push(...events);
        return !receiverFails;
      }),
    ).ended;
  },
});
