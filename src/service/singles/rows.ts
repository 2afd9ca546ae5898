// From a checked request to what the store keeps of it.
import type { SingleRequest } from '../../contract/singles.js';
import { sortKeys } from '../../contract/values.js';
import { ownDeadlineMs } from '../../message/encode/encode.js';
import { urgentLane } from '../../policy/lanes.js';
import { keyAtDevice, keyDigest } from '../../store/replace/keys.js';
import { originOf } from '../../store/singles/origins.js';
import type { Single } from '../../store/singles/singles.js';

const urgentWaitMs = 5 * 60_000;
const usualWaitMs = 24 * 60 * 60_000;

/** When the message's own lifetime has ended on every platform, if it states one for each. */
function ownDeadline(message: string, nowMs: number): number | undefined {
  // Most messages state none for Apple, and need not be parsed to show it.
  if (!/"apns-expiration":/i.test(message)) return undefined;
  return ownDeadlineMs(JSON.parse(message), nowMs);
}

export function toSingles(requests: readonly SingleRequest[], nowMs: number): Single[] {
  // A multicast repeats one message, whose lifetime is read once.
  let last: { message: string; deadline: number | undefined } | undefined;
  const deadlineOf = ({ message, lane, expiresMs }: SingleRequest): number => {
    if (expiresMs !== undefined) return nowMs + expiresMs;
    if (last?.message !== message) last = { message, deadline: ownDeadline(message, nowMs) };
    return last.deadline ?? nowMs + (lane === urgentLane ? urgentWaitMs : usualWaitMs);
  };
  return requests.map((request) => toSingle(request, deadlineOf(request)));
}

function toSingle(request: SingleRequest, deadline: number): Single {
  const { kind, target, message, lane, key, replaceKey, dryRun, atMostOnce, retryWindowMs, userId, category } = request;
  const expires = request.expiresMs === undefined ? undefined : true;
  const row = {
    kind,
    target,
    message,
    file: 0,
    row: 0,
    deadline,
    expires,
    dryRun,
    atMostOnce,
    retryWindowMs,
    userId,
    category,
    replaceKey: replaceKey === undefined || dryRun ? undefined : keyDigest(replaceKey),
  };
  const origin = request.origin && originOf(request.origin.client, request.origin.number);
  const single: Single = { lane, row, origin, key: undefined, replaces: undefined, marker: undefined };
  // A dry run never counts as a send, so it neither uses up a key nor replaces anything.
  if (dryRun) return single;
  if (key !== undefined) {
    const content = JSON.stringify(JSON.parse(message), sortKeys);
    single.key = { name: keyDigest(key), digest: keyDigest(`${kind} ${target} ${content}`) };
  }
  if (replaceKey !== undefined) single.replaces = keyAtDevice(replaceKey, request);
  return single;
}
