// What arrives is the message that was asked for, with its recipient's own values: see docs/messages.md.
import type { Request } from './evidence.js';
import type { Check, Facts, Row } from './facts.js';

type Fits = (row: Row, request: Request, facts: Facts) => boolean;

const promises: Record<string, Fits> = {
  "A message has its own recipient's values": ({ campaign, recipient }, { nickname }) =>
    nickname === (campaign?.launch.order.personal ? recipient.nickname : undefined),

  'Only a dry run is a dry run': ({ campaign }, { dryRun }) => !dryRun || campaign?.launch.order.dryRun === true,

  'FCM is told the time that is left'({ order: { expiresMs }, start }, { atMs, lifetimeMs }, { evidence }) {
    if (expiresMs === undefined) return lifetimeMs === undefined;
    // It is told whole seconds.
    const marginMs = 1000 + evidence.terms.storeTripMs;
    const startedMs = atMs + (lifetimeMs ?? Number.POSITIVE_INFINITY) - expiresMs;
    return startedMs >= start.fromMs - marginMs && startedMs <= start.toMs + marginMs;
  },
};

/** A request keeps a promise if it fits some row that it could be for. */
export const messagesAreAsAsked: Check[] = Object.entries(promises).map(([promise, fits]) => ({
  promise,
  *breaches(facts) {
    for (const { name, rows, requests } of facts.deliveries)
      for (const request of requests) {
        if (rows.length === 0 || rows.some((row) => fits(row, request, facts))) continue;
        const { atMs, nickname, dryRun, lifetimeMs } = request;
        yield {
          detail: `${name} was sent at @${atMs} with ${JSON.stringify({ nickname, dryRun, lifetimeMs })}`,
          requests,
        };
      }
  },
}));
