// What a thin client and a server say to each other about single sends and events. docs/architecture.md has the reasons.

import { operation } from '../declare.js';
import { type EventType, events, type ServiceEvent } from '../events.js';
import * as kinds from '../kinds.js';
import type { Overview } from '../overview.js';
import { type NumberedId, type NumberedRequest, type SendOptions, sendOptions } from '../singles.js';
import { type Halt, lanes, targetKinds } from '../states.js';

/** Sends that differ only in their targets. The lists are in step. */
export interface SendGroup {
  /** JSON in FCM's form, without the target. */
  message: string;
  kind: NumberedRequest['kind'];
  options: SendOptions;
  retryWindowMs?: number;
  targets: string[];
  numbers: number[];
}

export interface ThinCall {
  /** Random, and known only to the client. With a send's number, it is what makes an offer safe to repeat. */
  client: string;
  /** The events that it has listeners for. */
  types: EventType[];
}

export interface ThinPoll extends ThinCall {
  /** Stored sends whose results this session may not be waiting for. */
  follow: NumberedId[];
  /** If the client's session is still this one, the reply is held for up to a second until there is something to tell. */
  holdFor?: string;
}

export interface ThinReply {
  /** Another value than before means that the server has forgotten which results the client waits for. */
  session: string;
  /** Whether the key may hear of everyone's campaigns and dead tokens. */
  hearsAll: boolean;
  /** Present while sending is halted. */
  halt?: Halt;
  events: ServiceEvent[];
}

export type SenderStatus = Pick<Overview, 'project' | 'destination' | 'phase' | 'nowMs'>;

/** The most sends in one offer, and the most ids in one poll or withdrawal. */
export const maxSendsPerCall = 2000;

const list = (items: object) => ({ type: 'array', items, maxItems: maxSendsPerCall });
const string = { type: 'string' };
const number = kinds.wholeNumber(0, Number.MAX_SAFE_INTEGER).schema;
const optionSchemas = Object.fromEntries(Object.entries(sendOptions).map(([name, { schema }]) => [name, schema]));

const group = kinds.objectSchema(
  {
    message: string,
    kind: { enum: targetKinds },
    options: kinds.objectSchema(optionSchemas),
    retryWindowMs: kinds.wholeNumber(0, 3_600_000).schema,
    targets: { ...list(string), minItems: 1 },
    numbers: list(number),
  },
  ['message', 'kind', 'options', 'targets', 'numbers'],
);

const callFields = {
  client: { schema: { ...string, pattern: String.raw`^[\w-]{22,64}$` }, required: true },
  types: { schema: { type: 'array', items: { enum: Object.keys(events) }, maxItems: 100 }, required: true },
};

export const thinOperations = {
  senderStatus: operation<() => Promise<SenderStatus>>({
    route: 'GET /api/thin/status',
    summary: 'For the thin client: the project, and why it is or is not sending',
    scope: ['send', 'campaigns'],
    changes: false,
  }),
  /** Its events say of each send that it was stored or refused. */
  offerSends: operation<(call: ThinCall & { groups: SendGroup[] }) => Promise<ThinReply>>({
    route: 'POST /api/thin/sends',
    summary: 'For the thin client: take numbered sends',
    scope: 'send',
    changes: true,
    options: { ...callFields, groups: { schema: list(group), required: true } },
    large: true,
  }),
  pollEvents: operation<(call: ThinPoll) => Promise<ThinReply>>({
    route: 'POST /api/thin/events',
    summary: 'For the thin client: results and events since its last call',
    scope: ['send', 'campaigns'],
    changes: false,
    options: {
      ...callFields,
      follow: { schema: list(kinds.objectSchema({ number, id: string }, ['number', 'id'])), required: true },
      holdFor: { schema: string },
    },
  }),
  /** Resolves with the ids of those that may have gone out, or still may. */
  withdrawSends: operation<(ids: string[]) => Promise<string[]>>({
    route: 'POST /api/thin/withdrawals',
    summary: 'For the thin client: cancel sends that have not gone out',
    scope: 'send',
    changes: true,
    args: { ids: { schema: list(string) } },
    replyField: 'unsure',
  }),
};

/** Neighbours that differ only in their targets share a group, so a multicast's message is sent and checked once. */
export function groupsOf(requests: readonly NumberedRequest[]): SendGroup[] {
  const groups: SendGroup[] = [];
  let last: { request: NumberedRequest; group: SendGroup } | undefined;
  for (const request of requests) {
    if (!last || !differOnlyInTarget(last.request, request)) {
      last = { request, group: emptyGroupFor(request) };
      groups.push(last.group);
    }
    last.group.targets.push(request.target);
    last.group.numbers.push(request.number);
  }
  return groups;
}

function differOnlyInTarget(one: NumberedRequest, other: NumberedRequest): boolean {
  const names = Object.keys(one) as (keyof NumberedRequest)[];
  if (names.length !== Object.keys(other).length) return false;
  return names.every((name) => name === 'target' || name === 'number' || (name in other && one[name] === other[name]));
}

function emptyGroupFor(request: NumberedRequest): SendGroup {
  const { target: _target, number: _number, waitsForRoom: _waitsForRoom, ...shared } = request;
  const { message, kind, lane, laneIsDefault, expiresMs, retryWindowMs, ...others } = shared;
  const expires = expiresMs === undefined ? undefined : `${expiresMs}ms`;
  const options = { ...others, priority: laneIsDefault ? undefined : lanes[lane], expires };
  return { message, kind, options, retryWindowMs, targets: [], numbers: [] };
}
