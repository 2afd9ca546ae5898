// What becomes of the rows that are due: docs/delivery.md.
import type { Bounds } from '../judge/doubts.js';
import type { Result } from '../judge/readings.js';
import { hourMs, minuteMs, morningMs } from '../judge/schedule.js';
import { cappedCategoryOf, count, isCapped } from './caps.js';
import { end, finishCampaigns } from './endings.js';
import { hasOptedOut } from './opt-outs.js';
import { isKnownDead } from './reading.js';
import { isSuperseded, tagNameOf } from './replacing.js';
import {
  type Campaign,
  type Ending,
  isPending,
  isRetried,
  type Model,
  type Row,
  type Sending,
  Unsure,
} from './state.js';

/** What FCM asks for whenever it has a row tried again. It is longer than any backoff that a history reaches. */
export const retryAfterMs = 10 * minuteMs;
/** The rows of a worker that has died rest for at least this long. */
const restAfterCrashMs = 10_000;

/** Where the manual allows several things, the model follows the product, if it has one beside it. */
export interface Witness {
  resultOf(row: Row): Result | undefined;
  recipientsOf(campaign: Campaign): number | undefined;
  /** Lower for a row whose request came first. */
  turnOf(row: Row): number;
}

const nightOf = ({ owner }: Row) => (owner.kind === 'campaign' ? owner.order.night : undefined);
const isFree = (row: Row, nowMs: number) =>
  (row.owner.kind === 'single' || row.owner.state === 'running') &&
  morningMs(nightOf(row), row.recipient.offsetMinutes, nowMs) === undefined;

export const isDue = (model: Model, row: Row): boolean =>
  isPending(row) && isFree(row, model.nowMs) && !model.paused && row.dueAtMs <= model.nowMs;

/** How long before its turn a worker may have claimed a row. */
const claimMs = 10_000;

const outOfTime = (row: Row): Ending => ({ outcome: retriesEndMs(row) < row.deadlineMs ? 'failed' : 'expired' });
const retriesEndMs = ({ firstFailedAtMs = Number.POSITIVE_INFINITY }: Row) => firstFailedAtMs + hourMs;
const endMs = (row: Row) => Math.min(row.deadlineMs, retriesEndMs(row));
const exactly = (isSo: boolean | undefined): Bounds => ({ surely: isSo === true, maybe: isSo === true });

/** Each way in which the row may end without being sent. The manual does not say which of several comes first. */
function stopsOf(model: Model, row: Row): (Ending & Bounds)[] {
  const { owner, recipient } = row;
  // By how much a night lengthens the hour of retries depends on the second at which one fell due.
  if (nightOf(row) && model.nowMs + retryAfterMs >= retriesEndMs(row)) throw new Unsure();
  const isDead = isKnownDead(model, recipient.target);
  const diedAtMs = model.dead.get(recipient.target)?.atMs ?? 0;
  const mayHaveBeenClaimed = diedAtMs >= Math.min(row.startsAtMs, model.nowMs) && diedAtMs > model.nowMs - claimMs;
  const isSubject = owner.kind === 'campaign' || owner.category !== undefined;
  const capped = isCapped(model, recipient, { owner, category: cappedCategoryOf(owner) });
  const stops: (Ending & Bounds)[] = [
    { outcome: 'unknown', ...exactly(row.inDoubt && owner.order.atMostOnce) },
    { outcome: 'skipped', reason: 'erased', ...exactly(row.erased) },
    { outcome: 'skipped', reason: 'known-dead', surely: isDead && !mayHaveBeenClaimed, maybe: isDead },
    { outcome: 'cancelled', reason: 'superseded', ...isSuperseded(model, row) },
    { ...outOfTime(row), ...exactly(model.nowMs >= endMs(row)) },
    { outcome: 'skipped', reason: 'suppressed', ...exactly(isSubject && hasOptedOut(model, row, owner.category)) },
    { outcome: 'skipped', reason: 'capped', ...capped },
  ];
  return stops.filter(({ maybe }) => maybe);
}

function requestOf({ owner, recipient, deadlineMs }: Row): Sending {
  const { order } = owner;
  const greeting = recipient.locale === 'de_AT' ? 'Hallo ' : '';
  return {
    message: order.message,
    version: owner.kind === 'campaign' ? owner.versions.at(-1) : undefined,
    target: recipient.target,
    dryRun: order.dryRun === true,
    nickname: 'personal' in order && order.personal ? `${greeting}${recipient.nickname}` : undefined,
    tagName: tagNameOf(owner),
    deadlineMs: order.expiresMs === undefined ? undefined : deadlineMs,
  };
}

function noteArrival(model: Model, row: Row, isAccepted = false): void {
  if (row.owner.kind === 'campaign') row.version = row.owner.versions.length - 1;
  count(model, row, isAccepted);
}

function attempt(model: Model, row: Row): void {
  const { nowMs } = model;
  const { target, userId } = row.recipient;
  const trouble = model.troubles.get(target);
  Object.assign(row, { attempts: row.attempts + 1, lastSentAtMs: nowMs, inDoubt: undefined });
  if (!trouble || trouble === 'unclear') noteArrival(model, row, !trouble);
  else if (row.maybeSent) count(model, row, false);
  if (trouble === 'dead') {
    model.dead.set(target, { userId, ...model.dead.get(target), atMs: nowMs });
    model.events.push({ type: 'token.dead', subject: target });
  }
  if (!isRetried(trouble))
    return end(model, row, { outcome: trouble === 'refused' ? 'failed' : trouble ? 'dead' : 'accepted' });
  row.maybeSent ||= trouble === 'unclear';
  row.firstFailedAtMs ??= nowMs;
  row.dueAtMs = nowMs + retryAfterMs;
  if (trouble === 'unclear' && row.owner.order.atMostOnce) end(model, row, { outcome: 'unknown' });
  else if (row.dueAtMs >= endMs(row)) end(model, row, outOfTime(row));
}

function loseAnswer(model: Model, row: Row): void {
  Object.assign(row, { inDoubt: true, maybeSent: true, dueAtMs: model.nowMs + restAfterCrashMs });
  noteArrival(model, row);
}

const isLike = (ending: Pick<Row, 'outcome' | 'reason'>, result: Result | undefined) =>
  ending.outcome === result?.outcome && (ending.reason ?? result.reason) === result.reason;

/** Settles what reading its list left open. */
function follow(campaign: Campaign, witness: Witness | undefined): void {
  const isSentAsItStands = (witness?.recipientsOf(campaign) ?? 0) > campaign.recipients;
  for (const row of campaign.rows) {
    const result = witness?.resultOf(row);
    const other = row.mayBe?.find((ending) => (isPending(ending) ? isSentAsItStands : isLike(ending, result)));
    if (other) Object.assign(row, { reason: undefined, wasLeftOut: !isPending(other) }, other);
    if (other && isPending(other)) campaign.recipients++;
    row.mayBe = undefined;
  }
}

/** Returns the requests that this makes. With `workersDie`, that happens before any of them is answered. */
export function sendWhatIsDue(model: Model, witness?: Witness, workersDie = false): Sending[] {
  for (const campaign of model.campaigns) if (campaign.rows.some(({ mayBe }) => mayBe)) follow(campaign, witness);
  const requests: Sending[] = [];
  const waiting = model.rows.filter(isPending).map((row) => ({ row, turn: witness?.turnOf(row) ?? 0 }));
  for (const { row } of waiting.sort((a, b) => a.turn - b.turn)) {
    const result = witness?.resultOf(row);
    const isItsTurn = isDue(model, row);
    if (!isItsTurn && (!result || result.outcome === 'pending')) continue;
    const stops = stopsOf(model, row);
    const seen = stops.find((stop) => isLike(stop, result) && result?.attempts === row.attempts);
    // An opt-out can be taken back, and an allowance can come back, until the row's turn.
    const mayEndEarly = seen && seen.reason !== 'suppressed' && seen.reason !== 'capped';
    const stop = isItsTurn ? (seen ?? stops.find(({ surely }) => surely)) : mayEndEarly && seen;
    if (stop) end(model, row, stop);
    else if (isItsTurn) {
      requests.push(requestOf(row));
      (workersDie ? loseAnswer : attempt)(model, row);
    }
  }
  finishCampaigns(model);
  return requests;
}
