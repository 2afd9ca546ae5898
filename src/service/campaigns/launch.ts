// Launches a draft: does what its plan showed, or refuses.
import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { PushpaceError } from '../../contract/errors.js';
import { queueOf } from '../../store/audiences/rows.js';
import { insertCampaign, listCampaigns } from '../../store/campaigns/campaigns.js';
import { lockCampaign, moveCampaign, setAskedRate } from '../../store/campaigns/controls.js';
import type { Sql } from '../../store/database.js';
import { noDeadline } from '../../store/schema.js';
import { type Scope, withLaunchLock } from '../../store/scope.js';
import { keptColumns } from '../audiences/columns.js';
import type { LoadedAudience } from '../audiences/load.js';
import type { Context } from '../context.js';
import type { CheckedRequest } from './request.js';
import { type Decision, type RerunCheck, type Start, takenDatesOf } from './rerun.js';
import { lapsesAfterMs } from './rerun-rule.js';
import { type Conditions, makeSchedule, type Schedule } from './schedule.js';

export interface Draft {
  /** The launch's audit entry keeps it, so that any process can later say whether the draft was launched. */
  id: string;
  request: CheckedRequest;
  loaded: LoadedAudience;
  check: RerunCheck;
  /** What its plan showed. */
  decision: Decision;
  schedule: Schedule;
}

const outdated = (what: string, campaign?: string) =>
  new PushpaceError('conflict', `Nothing was launched, because ${what} since the plan was made. Plan it again`, {
    campaign,
  });

const effectsOf = ({ replaced, takenDates }: Start) => [replaced.map(({ id }) => id), takenDates];

/** Whether acting on `now` has the effect that the plan showed. */
function isAsPlanned(planned: Decision, now: Decision): boolean {
  if (now.action === 'start')
    return planned.action === 'start' && isDeepStrictEqual(effectsOf(planned), effectsOf(now));
  const needsNoHelp = now.earlier.state === 'running' || now.earlier.state === 'finished';
  // Of two runs of one job at once, the slower joins the faster, and each recipient still gets the message once.
  if (planned.action === 'start') return needsNoHelp && now.difference.added + now.difference.removed === 0;
  return now.earlier.id === planned.earlier.id && (now.action === planned.action || needsNoHelp);
}

/** A zone whose time has passed since the plan was made would now wait for the next day, or be left out. */
function hasMoved(planned: Schedule, now: Schedule, nowMs: number): boolean {
  return now.cohorts.some(({ startMs, local }, number) => {
    const before = planned.cohorts[number];
    return startMs > Math.max(nowMs, before?.startMs ?? 0) || local?.missed !== before?.local?.missed;
  });
}

function datesByZone({ cohorts }: Schedule): Record<string, string> {
  return Object.fromEntries(cohorts.flatMap(({ zone, local }) => (local && !local.missed ? [[zone, local.date]] : [])));
}

async function nameFor(trx: Sql, scope: Scope, { id, dryRun }: CheckedRequest): Promise<string> {
  if (id !== undefined && !dryRun) return id;
  // A dry run never takes an id, which the real send will want.
  const prefix = dryRun ? `dry-${id === undefined ? '' : `${id}-`}` : '';
  const minute = new Date(scope.db.now()).toISOString().slice(0, 16).replace(/[-:]/g, '').replace('T', '-');
  // With thousands of campaigns in a minute, two are likely to draw the same suffix.
  for (;;) {
    const name = `${prefix}${minute}-${randomBytes(3).toString('hex')}`;
    const [taken] = await listCampaigns(trx, scope, { name });
    if (!taken) return name;
  }
}

async function start(trx: Sql, scope: Scope, draft: Draft, schedule: Schedule): Promise<string> {
  const { request, loaded, check } = draft;
  const { summary } = loaded;
  const { dryRun } = request;
  const { forecast, input, defaultZone } = schedule;
  const { quietWindows } = input;
  const name = await nameFor(trx, scope, request);
  const deadlines = schedule.cohorts.map(({ deadlineMs }) => deadlineMs ?? forecast.endMs + lapsesAfterMs);
  await insertCampaign(trx, scope, {
    name,
    fingerprint: dryRun ? '' : check.fingerprint,
    messageDigest: dryRun ? undefined : check.messageDigest,
    sample: summary.sample,
    audience: loaded.audience,
    rate: input.rate,
    keepMs: request.keepResults,
    total: summary.total,
    cohorts: schedule.cohorts.map((cohort) => ({
      ...cohort,
      queue: queueOf({ ...cohort, retry: false }),
      deadlineMs: cohort.deadlineMs ?? noDeadline,
    })),
    header: {
      lane: request.priority,
      dryRun,
      quietWindows,
      startsAtMs: forecast.startMs,
      plannedEndMs: forecast.endMs,
      deadlineMs: Math.max(0, ...deadlines),
      askedRate: request.rate,
      category: request.category,
      skipped: summary.skipped,
    },
    spec: {
      message: request.template?.source,
      category: request.category,
      dryRun,
      quietWindows,
      atMostOnce: request.atMostOnce === true,
      expires: request.expires !== undefined,
      night: request.nightHours && {
        ...request.nightHours,
        zone: defaultZone ?? 'UTC',
        cohortZones: summary.cohorts.map(({ zone }) => zone ?? defaultZone ?? 'UTC'),
      },
      screenedAtMs: loaded.screenedAtMs,
      files: summary.files,
      at: request.at,
      terms: request.terms,
      where: request.where?.expressions,
      local: request.atLocal && { ...request.atLocal, datesByZone: datesByZone(schedule) },
      replaceKeyOf: loaded.replaceKeyOf,
      userIds: summary.userIds,
      columns: loaded.borrowed ? summary.columns : keptColumns(request, summary.columns),
    },
  });
  return name;
}

/** Resolves with the name of the campaign, and whether it is an earlier one. */
export async function launchDraft(
  { scope, audit }: Context,
  draft: Draft,
  conditions: Conditions,
): Promise<{ name: string; resumed: boolean }> {
  const { request, loaded, check, decision: planned } = draft;
  const schedule = makeSchedule(request, loaded.summary, conditions, takenDatesOf(planned));

  async function act(trx: Sql) {
    // A pause does not take the launch lock, and must not land between the decision and the resuming.
    for (const { id } of planned.action === 'start' ? planned.replaced : [planned.earlier])
      await lockCampaign(trx, scope, id);
    const decision = await check.decideLocked(trx);
    if (!decision) return undefined;
    if (!isAsPlanned(planned, decision)) {
      const name = decision.action === 'start' ? undefined : decision.earlier.name;
      throw outdated(
        name ? `the campaign "${name}" has started or changed` : 'an earlier run of this job has ended or changed',
        name,
      );
    }
    if (decision.action === 'start') {
      if (hasMoved(draft.schedule, schedule, conditions.nowMs)) throw outdated('its start has moved');
      const cancelled: string[] = [];
      for (const { id, name } of decision.replaced)
        if (await moveCampaign(trx, scope, id, 'cancelled')) cancelled.push(name);
      const name = await start(trx, scope, draft, schedule);
      for (const subject of cancelled) await audit(trx, { action: 'cancel', subject, details: { replacedBy: name } });
      await audit(trx, { action: 'launch', subject: name, details: { draft: draft.id, total: loaded.summary.total } });
      return { name, resumed: false };
    }
    const { earlier } = decision;
    if (decision.action === 'resume' && planned.action === 'resume') {
      await moveCampaign(trx, scope, earlier.id, 'running');
      // The rate that the job always asks for must not undo one that a person has set since.
      if (request.rate !== undefined && request.rate !== earlier.header.askedRate)
        await setAskedRate(trx, earlier, request.rate);
      await audit(trx, { action: 'launch', subject: earlier.name, details: { draft: draft.id, resumed: true } });
    }
    return { name: earlier.name, resumed: true };
  }

  for (;;) {
    const launched = await withLaunchLock(scope, act);
    if (launched) return launched;
    await check.decide();
  }
}
