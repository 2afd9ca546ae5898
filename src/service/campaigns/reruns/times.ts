// When earlier campaigns give their message, and so which of them bear on a request.
import type { LocalTime } from '../../../policy/local-time.js';
import type { EarlierRun } from '../../../store/campaigns/earlier-runs.js';
import type { Scope } from '../../../store/scope.js';
import type { Context } from '../../context.js';
import { readConditions } from '../../fleet/fleet-state.js';
import { abandonedAfterMs as twelveHoursMs } from '../abandoned.js';
import { makeSchedule, type TakenDates } from '../schedule.js';
import { listLiveWorkers, sendersOf } from '../senders.js';
import { compare, type Job } from './compare.js';

const hourMs = 60 * 60_000;
/** The least time between two runs of a daily job: a day of 23 hours, less the drift of both starts. */
const nextDayMs = 22 * hourMs;
/** A job that goes by local time must see yesterday's run, even one whose only zone ended over a day ago. */
export const lookBackMs = 48 * hourMs;

/** It is unfinished, and no person has stopped it. */
export const isCutShort = ({ state, interrupted }: EarlierRun) =>
  state === 'running' || state === 'halted' || interrupted;

const askedMs = ({ createdAtMs, spec }: EarlierRun) => Math.max(createdAtMs, spec.at ?? 0);

/** The runs of a daily job that goes by local time follow each other with no gap, but are a day apart in each zone. */
function isAnotherDay(time: LocalTime | undefined, fromMs: number, run: EarlierRun): boolean {
  const other = run.spec.terms?.atLocal;
  if (time?.date || other?.date) return Boolean(time?.date && other?.date && time.date !== other.date);
  return Boolean(time && other) && Math.abs(fromMs - askedMs(run)) >= nextDayMs;
}

/** The last time at which it gave its message, will, or would have if it had not been stopped. */
function lastMs(run: EarlierRun, hasSender: boolean, nowMs: number): number {
  const { state, createdAtMs, answeredAtMs, dueAtMs, activeAtMs, header } = run;
  // Its planned times are older than itself if its process slept during the launch.
  const earliestMs = Math.max(createdAtMs, answeredAtMs);
  if (state !== 'finished' && !isCutShort(run)) return Math.max(earliestMs, header.plannedEndMs);
  if (dueAtMs === undefined) return Math.max(earliestMs, header.startsAtMs);
  return state === 'running' && hasSender ? Math.max(nowMs, header.plannedEndMs) : Math.max(activeAtMs, dueAtMs);
}

export async function withinTwelveHours(context: Context, { request, loaded }: Job, runs: EarlierRun[]) {
  if (runs.length === 0) return [];
  const conditions = await readConditions(context);
  const { nowMs } = conditions;
  const workers = await listLiveWorkers(context.scope);
  const { startMs, endMs } = makeSchedule(request, loaded.summary, conditions).forecast;
  // A local time with no date means another day when it is given again later, so it counts from when it was given.
  const fromMs = request.atLocal?.date ? startMs : Math.max(nowMs, request.at ?? 0);
  return runs.filter((run) => {
    const reachedNobody = run.state === 'finished' && run.counts.accepted + run.maybeSent === 0;
    if (reachedNobody || isAnotherDay(request.atLocal, fromMs, run)) return false;
    const firstMs = run.spec.terms?.atLocal?.date ? run.header.startsAtMs : askedMs(run);
    const hasSender = sendersOf(run, workers).length > 0;
    return Math.max(firstMs - endMs, fromMs - lastMs(run, hasSender, nowMs)) < twelveHoursMs;
  });
}

/** The local dates on which earlier runs of a daily job reach each zone, so that this run gives it the next. */
export async function findTakenDates(scope: Scope, job: Job, runs: EarlierRun[]): Promise<TakenDates> {
  const { atLocal, zones } = job.request;
  const taken: TakenDates = {};
  if (!atLocal || atLocal.date || !zones) return taken;
  const nowMs = scope.db.now();
  for (const run of runs.filter(({ spec }) => spec.local?.minuteOfDay === atLocal.minuteOfDay)) {
    // A daily job's values change from day to day. Within one day, other values make another message.
    const isSameDay = nowMs - run.createdAtMs < nextDayMs;
    const [overlap] = await compare(scope, job, [run], isSameDay);
    if (!overlap || (isSameDay ? overlap.rows : overlap.devices) * 2 < overlap.size) continue;
    const isAbandoned = isCutShort(run) && nowMs - lastMs(run, false, nowMs) >= twelveHoursMs;
    const reachesUntilMs = run.state === 'cancelled' || isAbandoned ? run.answeredAtMs : Number.POSITIVE_INFINITY;
    for (const [zone, date] of Object.entries(run.spec.local?.datesByZone ?? {}))
      if (zones.localTimeMs(zone, date, atLocal.minuteOfDay) <= reachesUntilMs)
        taken[zone] = [...(taken[zone] ?? []), date];
  }
  return taken;
}
