// The rule for running a job again: what a request does about one earlier campaign with the same message and mostly the
// same people. "Running a command twice" in docs/cli.md is this rule as a table.
import { invalid, PushpaceError } from '../../contract/errors.js';
import type { CampaignRecord, CampaignSpec } from '../../store/campaigns.js';
import type { CheckedRequest } from '../request.js';
import { isAbandoned } from './abandoned.js';

const minuteMs = 60_000;
const hourMs = 60 * minuteMs;
/** A job runner's retries come within this long of a campaign's end. */
export const retryWindowMs = 10 * minuteMs;
/** Long enough for a person's second try, and short enough for a daily job. */
export const repeatWindowMs = 12 * hourMs;
const resumableForMs = hourMs;
/** The shortest day. By then every zone of a local-time campaign has begun, too. */
const nextDayMs = 23 * hourMs;

export interface Situation {
  request: CheckedRequest;
  /** Whether devices show the message by themselves. */
  displayed: boolean;
  /** How many recipients the request has. */
  recipients: number;
  earlier: CampaignRecord;
  spec: CampaignSpec;
  /** When the first of the earlier campaign's unfinished rows was or will be due. */
  firstDueAtMs: number;
  nowMs: number;
}

/** `resume` sets the earlier campaign running, and `leave` only reports it. With `ignore`, it does not stand in the way. */
export type Verdict = 'resume' | 'leave' | 'ignore' | PushpaceError;

export const hasEnded = ({ state }: CampaignRecord) => state === 'finished' || state === 'cancelled';
const isPausedByPerson = ({ state, interrupted }: CampaignRecord) => state === 'paused' && !interrupted;
export const hasBegun = ({ counts, maybeSent }: CampaignRecord) =>
  maybeSent > 0 || counts.total > counts.skipped + counts.pending + counts.cancelled;

/** When the job was meant to go: at its launch, or at the time that it was given. */
const occasionMs = ({ earlier, spec }: Situation) => Math.max(earlier.createdAtMs, spec.at ?? 0);

export function verdictOn(situation: Situation): Verdict {
  const { request, earlier } = situation;
  if (earlier.name === request.id) return verdictWithSameId(situation);
  if (isAnotherDaysRun(situation) && !isPausedByPerson(earlier)) return 'ignore';
  if (request.id !== undefined) return verdictWithNewId(situation);
  return hasEnded(earlier) ? verdictOnEnded(situation) : verdictOnUnfinished(situation);
}

/** A daily job that goes by local time or is scheduled ahead may be run while the day before's is still going. */
function isAnotherDaysRun(situation: Situation): boolean {
  const { request, spec, nowMs } = situation;
  const bothLocal = request.atLocal !== undefined && spec.terms?.['at-local'] !== undefined;
  const bothScheduled = request.at !== undefined && spec.at !== undefined;
  const apartMs = Math.abs(Math.max(nowMs, request.at ?? 0) - occasionMs(situation));
  // The same `at` again is the same run, however late it comes.
  if (bothScheduled) return request.at !== spec.at && apartMs >= nextDayMs;
  return bothLocal && apartMs >= nextDayMs;
}

function verdictWithSameId(situation: Situation): Verdict {
  const { request, earlier } = situation;
  if (!hasEnded(earlier)) return carryOn(situation);
  if (!request.again) return 'leave';
  return invalid('A campaign with an id is sent once. To send it again, give a new `id`', { option: 'again' });
}

/** A new id asks for a new campaign, but one that is part-way through would reach the same people with it. */
function verdictWithNewId(situation: Situation): Verdict {
  const { request, earlier, nowMs } = situation;
  const isMuchLater = (request.at ?? 0) - nowMs > repeatWindowMs;
  if (hasEnded(earlier) || !hasBegun(earlier) || isMuchLater || hasLapsed(situation)) return 'ignore';
  return refusal(situation, 'is part-way through');
}

function verdictOnEnded(situation: Situation): Verdict {
  const { earlier, displayed, nowMs } = situation;
  const cancelled = earlier.state === 'cancelled';
  if (!cancelled && !hasBegun(earlier)) return 'ignore';
  const justEnded = nowMs - earlier.activeAtMs < retryWindowMs;
  const launchedLately = nowMs - Math.min(occasionMs(situation), earlier.activeAtMs) < repeatWindowMs;
  if (!justEnded && !(launchedLately && (cancelled || displayed))) return 'ignore';
  const whom = earlier.audience === null ? 'what seem to be these people' : 'these people';
  const what = cancelled
    ? `This message to ${whom} was cancelled as "${earlier.name}". To send it all the same`
    : `This message went to ${whom} a short while ago, as "${earlier.name}". To send it a second time`;
  return new PushpaceError('conflict', `${what}, add \`again: true\``, { option: 'again', campaign: earlier.name });
}

function verdictOnUnfinished(situation: Situation): Verdict {
  const { earlier, recipients, firstDueAtMs, nowMs } = situation;
  if (hasLapsed(situation)) return 'ignore';
  // A test on one device must not set the whole list going.
  if (recipients === 1 && earlier.counts.pending > 1) return refusal(situation, 'has other recipients too');
  // Waiting for the next zone's morning is not being idle.
  const isStale = hasBegun(earlier) && nowMs - Math.max(earlier.activeAtMs, firstDueAtMs) >= resumableForMs;
  return isStale ? refusal(situation, 'stopped over an hour ago') : carryOn(situation);
}

/** Whether no worker will send its pending rows: they have expired, or it has been abandoned. */
function hasLapsed({ earlier, spec, nowMs }: Situation): boolean {
  if (!spec.expires) return isAbandoned(earlier, nowMs);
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
  if (spec.at !== undefined && spec.at > Math.max(nowMs, askedAtMs))
    return `is not due before ${new Date(spec.at).toISOString()}`;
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
