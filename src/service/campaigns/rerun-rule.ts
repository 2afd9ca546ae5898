// The rule for running a job again: what a request does about one earlier campaign with the same message and mostly the
// same people. "Running a command twice" in docs/cli.md is this rule as a table.
import { invalid, PushpaceError } from '../../contract/errors.js';
import type { CampaignRecord, CampaignSpec } from '../../store/campaigns/campaigns.js';
import type { CheckedRequest } from './request.js';

const minuteMs = 60_000;
const hourMs = 60 * minuteMs;
/** A job runner's retries come within this long of a campaign's end. */
const retryWindowMs = 10 * minuteMs;
/** Long enough for a person's second try, and short enough for a daily job. */
export const repeatWindowMs = 12 * hourMs;
const resumableForMs = hourMs;
/** No export of a live table shrinks this many times between two tries. */
const minListOverTest = 10;
/** The least time between two runs of a daily job: a day of 23 hours, less the drift of both starts. */
export const nextDayMs = 22 * hourMs;
/** A campaign with no expiry stops standing in the way this long after both its planned end and its last progress. */
export const lapsesAfterMs = 24 * hourMs;

export interface Situation {
  request: CheckedRequest;
  /** Whether devices show the message by themselves. */
  displayed: boolean;
  /** How many recipients the request has. */
  recipients: number;
  earlier: CampaignRecord;
  spec: CampaignSpec;
  /** Also true if its process died before it could record its first results. */
  mayHaveBegun: boolean;
  /** When the first of the earlier campaign's unfinished rows was or will be due. */
  firstDueAtMs: number;
  nowMs: number;
}

/**
 * `resume` sets the earlier campaign running, and `leave` only reports it. With `ignore`, it does not stand in the way.
 * `replace` cancels what is left of it, and starts a new one.
 */
export type Verdict = 'resume' | 'leave' | 'ignore' | 'replace' | PushpaceError;

export const hasEnded = ({ state }: CampaignRecord) => state === 'finished' || state === 'cancelled';
const isPausedByPerson = ({ state, interrupted }: CampaignRecord) => state === 'paused' && !interrupted;
export const hasBegun = ({ counts, maybeSent }: CampaignRecord) =>
  maybeSent > 0 || counts.total > counts.skipped + counts.pending + counts.cancelled;

/** When the job was meant to go: at its launch, or at the time that it was given. */
function occasionMs({ earlier, spec }: Situation): number {
  return spec.local?.date ? earlier.header.startsAtMs : Math.max(earlier.createdAtMs, spec.at ?? 0);
}

/** Waiting for the next zone's morning is not standing still. */
function hasStalled({ earlier, firstDueAtMs, nowMs }: Situation): boolean {
  return nowMs - Math.max(earlier.activeAtMs, firstDueAtMs) >= resumableForMs;
}

/** The same `at` or dated local time again is the same run, however late it comes. */
function namesSameOccasion({ request, spec }: Situation): boolean {
  if (request.atLocal?.date) return request.terms['at-local'] === spec.terms?.['at-local'];
  return request.at !== undefined && request.at === spec.at;
}

export function verdictOn(situation: Situation): Verdict {
  const { request, earlier } = situation;
  if (earlier.name === request.id) return verdictWithSameId(situation);
  if (isLeftOver(situation)) return 'replace';
  if (isAnotherDaysRun(situation) && !isPausedByPerson(earlier)) return 'ignore';
  if (request.id !== undefined) return verdictWithNewId(situation);
  return hasEnded(earlier) ? verdictOnEnded(situation) : verdictOnUnfinished(situation);
}

/**
 * An earlier day's run that stopped part-way. Refusing would cost a daily job every day until someone came, and
 * ignoring it would let a worker send its remainder beside today's run.
 */
function isLeftOver(situation: Situation): boolean {
  const { request, earlier, spec, nowMs } = situation;
  const isResend = request.to !== undefined && 'campaign' in request.to;
  if (hasEnded(earlier) || isPausedByPerson(earlier) || isResend || namesSameOccasion(situation)) return false;
  const hasExpired = spec.expires && nowMs >= earlier.header.deadlineMs;
  return !hasExpired && nowMs - occasionMs(situation) >= nextDayMs && hasStalled(situation);
}

/** A daily job that goes by local time or is scheduled ahead may be run while the day before's is still going. */
function isAnotherDaysRun(situation: Situation): boolean {
  const { request, spec, nowMs } = situation;
  if (namesSameOccasion(situation)) return false;
  if (request.atLocal?.date && spec.local?.date) return request.atLocal.date !== spec.local.date;
  const bothLocal = request.atLocal !== undefined && spec.terms?.['at-local'] !== undefined;
  const bothScheduled = request.at !== undefined && spec.at !== undefined;
  const apartMs = Math.abs(Math.max(nowMs, request.at ?? 0) - occasionMs(situation));
  return (bothLocal || bothScheduled) && apartMs >= nextDayMs;
}

function verdictWithSameId(situation: Situation): Verdict {
  const { request, earlier } = situation;
  if (!hasEnded(earlier)) return carryOn(situation);
  if (!request.again) return 'leave';
  return invalid('A campaign with an id is sent once. To send it again, give a new `id`', { option: 'again' });
}

/** A new id asks for a new campaign, but not for two that reach the same people together. */
function verdictWithNewId(situation: Situation): Verdict {
  const { request, earlier, nowMs } = situation;
  if (hasEnded(earlier) || hasLapsed(situation)) return 'ignore';
  if (!situation.mayHaveBegun)
    return hasSameSchedule(situation) ? refusal(situation, 'is scheduled for the same time') : 'ignore';
  const isMuchLater = (request.at ?? 0) - nowMs > repeatWindowMs;
  return isMuchLater ? 'ignore' : refusal(situation, 'is part-way through');
}

function hasSameSchedule({ request, spec }: Situation): boolean {
  const isScheduled = request.at !== undefined || request.atLocal !== undefined;
  return isScheduled && request.at === spec.at && request.terms['at-local'] === spec.terms?.['at-local'];
}

function verdictOnEnded(situation: Situation): Verdict {
  const { request, earlier, displayed, nowMs } = situation;
  const cancelled = earlier.state === 'cancelled' || isPausedByPerson(earlier);
  if (!cancelled && !situation.mayHaveBegun) return 'ignore';
  const justEnded = nowMs - earlier.activeAtMs < retryWindowMs;
  const launchedLately = nowMs - Math.min(occasionMs(situation), earlier.activeAtMs) < repeatWindowMs;
  // Its first zone may have started a day ago, while its last could still be sent to again.
  const isSameDate = request.atLocal?.date !== undefined && namesSameOccasion(situation);
  if (!justEnded && !isSameDate && !(launchedLately && (cancelled || displayed))) return 'ignore';
  const whom = earlier.audience === null ? 'what seem to be these people' : 'these people';
  const outcome = earlier.counts.accepted === 0 ? ', and none was accepted' : '';
  const what = cancelled
    ? `This message to ${whom} was ${earlier.state} as "${earlier.name}". To send it all the same`
    : `This message went to ${whom} a short while ago, as "${earlier.name}"${outcome}. To send it a second time`;
  return new PushpaceError('conflict', `${what}, add \`again: true\``, { option: 'again', campaign: earlier.name });
}

function verdictOnUnfinished(situation: Situation): Verdict {
  const { earlier, recipients } = situation;
  // Nothing more of it will go out, so it counts as ended, and a person's pause as a cancel.
  if (hasLapsed(situation)) return verdictOnEnded(situation);
  // A test on a few devices must not set the whole list going.
  const isTest = recipients === 1 || recipients * minListOverTest < earlier.counts.total - earlier.counts.skipped;
  if (isTest && earlier.counts.pending > recipients) return refusal(situation, 'has other recipients too');
  const isStale = hasBegun(earlier) && hasStalled(situation);
  return isStale ? refusal(situation, 'stopped over an hour ago') : carryOn(situation);
}

/** Whether its pending rows have expired, or have long been forgotten. */
function hasLapsed({ earlier, spec, nowMs }: Situation): boolean {
  if (!spec.expires) return nowMs - Math.max(earlier.header.plannedEndMs, earlier.activeAtMs) > lapsesAfterMs;
  const justStopped = hasBegun(earlier) && nowMs - earlier.activeAtMs < retryWindowMs;
  return nowMs >= earlier.header.deadlineMs && !justStopped;
}

function carryOn(situation: Situation): Verdict {
  const difference = differenceInTerms(situation);
  if (difference) return refusal(situation, difference);
  return isPausedByPerson(situation.earlier) ? 'leave' : 'resume';
}

/** A campaign keeps its own options, so it must not do what this request has asked to avoid. */
function differenceInTerms({ request, earlier, spec, nowMs }: Situation): string | undefined {
  const askedAtMs = request.at ?? 0;
  if (askedAtMs > Math.max(nowMs, earlier.header.startsAtMs)) return 'would go sooner than `at` says';
  const notBeforeMs = spec.local && !request.atLocal ? earlier.header.startsAtMs : spec.at;
  if (notBeforeMs !== undefined && notBeforeMs > Math.max(nowMs, askedAtMs))
    return `is not due before ${new Date(notBeforeMs).toISOString()}`;
  if (request.atMostOnce && !spec.atMostOnce) return 'was not started with `atMostOnce: true`';
  // The store has terms under their flags' names, as format 1 wrote them.
  const kept: Record<string, string> = { ...spec.terms, priority: String(earlier.header.lane) };
  const changed = Object.keys(request.terms).find((flag) => request.terms[flag] !== kept[flag]);
  return changed && `was not started with this \`${changed.replace(/-(\w)/g, (_, letter) => letter.toUpperCase())}\``;
}

/** For an unfinished campaign that can be neither carried on with nor ignored. */
export function refusal({ request, earlier }: Pick<Situation, 'request' | 'earlier'>, why: string): PushpaceError {
  const secondTime = earlier.name === request.id ? '' : '. To send it a second time, add `again: true`';
  return new PushpaceError(
    'conflict',
    `The same campaign, "${earlier.name}", has ${earlier.counts.pending} recipients pending and ${why}. Finish it as it is with \`resume\`, or \`cancel\` it${secondTime}`,
    { campaign: earlier.name },
  );
}
