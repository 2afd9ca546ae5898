// What arrives is the message that was asked for, with its recipient's own values: see docs/messages.md.

import type { Request } from './evidence.js';
import type { Check, Facts, Row } from './facts.js';
import { byTarget } from './lists.js';

type Fits = (row: Row, request: Request, facts: Facts) => boolean;

const promises: Record<string, Fits> = {
  "A message has its own recipient's values": ({ campaign, recipient }, { nickname }) =>
    nickname ===
    (campaign?.launch.order.personal
      ? `${recipient.locale === 'de_AT' ? 'Hallo ' : ''}${recipient.nickname}`
      : undefined),

  'Only a dry run is a dry run': ({ campaign }, { dryRun }) => !dryRun || campaign?.launch.order.dryRun === true,

  'FCM is told the time that is left'({ order: { expiresMs, ttlMs }, start }, { atMs, lifetimeMs }, { evidence }) {
    if (expiresMs === undefined) return lifetimeMs === ttlMs;
    // It is told whole seconds.
    const marginMs = 1000 + evidence.terms.storeTripMs;
    const startedMs = atMs + (lifetimeMs ?? Number.POSITIVE_INFINITY) - expiresMs;
    // A shorter lifetime in the message is kept.
    const isOwn = ttlMs !== undefined && lifetimeMs === ttlMs;
    return (
      (isOwn || startedMs >= start.fromMs - marginMs) &&
      startedMs <= start.toMs + marginMs &&
      (lifetimeMs ?? 0) <= (ttlMs ?? expiresMs + marginMs)
    );
  },

  'A notification has a tag, which is its own if it states one': ({ order }, { tag }) =>
    order.tagged ? tag === 'news' : (tag !== undefined) === (order.displayed === true),
};

/** A request keeps a promise if it fits some row that it could be for. */
export const messagesAreAsAsked: Check[] = Object.entries(promises).map(([promise, fits]) => ({
  promise,
  *breaches(facts) {
    for (const { name, rows, requests } of facts.deliveries)
      for (const request of requests) {
        if (rows.length === 0 || rows.some((row) => fits(row, request, facts))) continue;
        const { atMs, nickname, dryRun, lifetimeMs, tag } = request;
        yield {
          detail: `${name} was sent at @${atMs} with ${JSON.stringify({ nickname, dryRun, lifetimeMs, tag })}`,
          requests,
        };
      }
  },
}));

export const tagsFollowReplaceKeys: Check = {
  promise: 'Two messages to a device share a tag if, and only if, they share a replace key',
  *breaches({ deliveries }) {
    const shown = [...deliveries].flatMap(({ name, target, rows: [row, another], requests }) => {
      const order = row?.submission?.order ?? row?.campaign?.launch.order;
      const isPlain = order?.displayed && !row?.order.tagged && !another && !row?.campaign?.status.dryRun;
      const key = row?.campaign ? row.campaign.status.replaceKey : order?.replaceKey;
      return isPlain && row?.result ? requests.map((request) => ({ name, target, key, request })) : [];
    });
    for (const group of byTarget(shown).values())
      for (const [index, one] of group.entries())
        for (const other of group.slice(0, index)) {
          const mustShare = one.name === other.name || (one.key !== undefined && one.key === other.key);
          if (mustShare !== (one.request.tag === other.request.tag))
            yield { detail: `${one.name} had the tag ${one.request.tag}, and ${other.name} had ${other.request.tag}` };
        }
  },
};
