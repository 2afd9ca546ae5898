// Launches a draft: does what its plan showed, or refuses.
import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { CampaignRequest } from '../../contract/drafts.js';
import { PushpaceError } from '../../contract/errors.js';
import { audienceIdOf } from '../../store/audiences/audiences.js';
import { insertCampaign, listCampaigns } from '../../store/campaigns/campaigns.js';
import { lockCampaign, resumeAsJob } from '../../store/campaigns/controls.js';
import { takeDraft } from '../../store/campaigns/drafts.js';
import { messageDigestOf } from '../../store/campaigns/message-digest.js';
import type { Sql } from '../../store/database.js';
import { queueOf } from '../../store/queue/queues.js';
import { noDeadline } from '../../store/schema.js';
import { type Scope, withLaunchLock } from '../../store/scope.js';
import { holdIfLarge } from '../approvals/hold.js';
import { keptColumns } from '../audiences/columns.js';
import type { StoredAudience } from '../audiences/loading/load.js';
import type { Context } from '../context.js';
import { readConditions } from '../fleet/fleet-state.js';
import { checkOptOutsReach } from '../people/unsure-ids.js';
import { originOf } from './audience.js';
import { zonesRead } from './plan-reading.js';
import { type CheckedRequest, checkRequest } from './request.js';
import type { Compared, Job } from './reruns/compare.js';
import { type Decision, decide, findEarlier } from './reruns/rule.js';
import { type Conditions, checkNotPast, makeSchedule, type Schedule, type TakenDates } from './schedule.js';

/** It is plain data, which JSON keeps whole. Only its request can name a person, so an erasure seldom has to drop it. */
export interface Draft {
  /** The launch's audit entry keeps it, so that any process can later say whether the draft was launched. */
  id: string;
  request: CampaignRequest;
  loaded: StoredAudience;
  compared: Compared;
  /** The saved audience that it names, and what had that name when the plan was ready. */
  saved?: { name: string; id: number | undefined };
  /** What its plan showed. */
  decision: { action: 'start'; takenDates: TakenDates } | { action: 'resume' | 'leave'; earlier: { id: number } };
  /** By the audience's cohort numbers. */
  starts: { startMs: number; missed?: boolean }[];
}

export const startsOf = ({ cohorts }: Schedule): Draft['starts'] =>
  cohorts.map(({ startMs, local }) => ({ startMs, missed: local?.missed }));

const outdated = (what: string, campaign?: string) =>
  new PushpaceError('conflict', `Nothing was launched, because ${what} since the plan was made. Plan it again`, {
    reason: 'plan-outdated',
    campaign,
  });

/** Throws unless acting on `now` has the effect that the plan showed. */
function checkAsPlanned({ decision: planned, request }: Draft, now: Decision): void {
  if (now.action === 'start') {
    if (planned.action === 'start' && isDeepStrictEqual(planned.takenDates, now.takenDates)) return;
    throw outdated('an earlier run of this job has ended or changed');
  }
  const { earlier, difference } = now;
  const needsNoHelp = earlier.state === 'running' || earlier.state === 'finished';
  // Of two requests with one id at once, the slower joins the faster.
  const isAsPlanned =
    planned.action === 'start'
      ? request.id !== undefined && needsNoHelp && !difference?.added && !difference?.removed
      : earlier.id === planned.earlier.id && (now.action === planned.action || needsNoHelp);
  if (!isAsPlanned) throw outdated(`the campaign "${earlier.name}" has started or changed`, earlier.name);
}

async function checkNotReplaced(trx: Sql, scope: Scope, { saved }: Draft): Promise<void> {
  if (!saved) return;
  const id = await audienceIdOf(trx, scope, saved.name);
  if (id !== saved.id) throw outdated(`the audience "${saved.name}" has been ${id ? 'replaced' : 'removed'}`);
}

/** A zone whose time has passed since the plan was made would now wait for the next day, or be left out. */
function hasMoved({ starts }: Draft, now: Schedule, nowMs: number): boolean {
  return startsOf(now).some(({ startMs, missed }, number) => {
    const before = starts[number];
    return startMs > Math.max(nowMs, before?.startMs ?? 0) || missed !== before?.missed;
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

async function start(trx: Sql, context: Context, { request, loaded }: Job, schedule: Schedule): Promise<string> {
  const { scope } = context;
  const { summary } = loaded;
  const { dryRun } = request;
  const { forecast, input, defaultZone } = schedule;
  const { quietWindows } = input;
  const name = await nameFor(trx, scope, request);
  const deadlines = schedule.cohorts.map(({ deadlineMs }) => deadlineMs ?? noDeadline);
  const id = await insertCampaign(trx, scope, {
    name,
    messageDigest: dryRun ? undefined : messageDigestOf(request.template?.source),
    audience: loaded.audience,
    rate: input.rate,
    keepMs: request.keepResults,
    total: summary.total,
    indexRows: summary.indexRows,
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
      replaceKey: request.replaceKey,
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
      origin: originOf(request, summary),
      zones: request.zones && zonesRead(request.zones, summary, schedule),
      at: request.at,
      terms: request.terms,
      where: request.where?.expressions,
      local: request.atLocal && { ...request.atLocal, datesByZone: datesByZone(schedule) },
      // A dry run delivers nothing, so it replaces nothing.
      ...(!dryRun && { replaceKey: request.replaceKey, tags: request.template?.tags }),
      replaceKeyOf: loaded.replaceKeyOf,
      userIds: summary.userIds,
      columns: loaded.borrowed ? summary.columns : keptColumns(request, summary.columns),
    },
  });
  await holdIfLarge(trx, context, id);
  return name;
}

/** Whether what was decided without the launch lock still holds under it. */
async function stillHolds(trx: Sql, scope: Scope, request: CheckedRequest, decision: Decision): Promise<boolean> {
  if ((await findEarlier(trx, scope, request, decision.newest)).length > 0) return false;
  if (decision.action !== 'resume') return true;
  // A pause does not take the launch lock, and must not land between the decision and the resuming.
  const { id, state, interrupted } = decision.earlier;
  await lockCampaign(trx, scope, id);
  const [now] = await listCampaigns(trx, scope, { id });
  return now?.state === state && now.interrupted === interrupted;
}

/** Launches that have overtaken each other try again one at a time, or all but one would be overtaken in every round. */
const lastRetry = new WeakMap<Scope, Promise<unknown>>();

/** The campaign's name, and what was done about it. */
type Launch = { name: string; decision: Decision };

export async function launchDraft(context: Context, draft: Draft): Promise<Launch> {
  const { scope, audit } = context;
  const request = await checkRequest(draft.request, scope.db.now());
  const { loaded, compared } = draft;
  const job = { request, loaded, compared };
  // The first opt-out by user id may have come since the plan.
  if (draft.decision.action === 'start')
    await checkOptOutsReach(scope, { userIds: loaded.summary.userIds, category: request.category });

  async function act(trx: Sql, decision: Decision, conditions: Conditions): Promise<string> {
    if (!(await takeDraft(trx, scope, draft.id))) throw outdated('its draft has gone');
    if (decision.action === 'start') {
      checkNotPast(request, conditions);
      await checkNotReplaced(trx, scope, draft);
      const schedule = makeSchedule(request, loaded.summary, conditions, decision.takenDates);
      if (hasMoved(draft, schedule, conditions.nowMs)) throw outdated('its start has moved');
      const name = await start(trx, context, job, schedule);
      await audit(trx, {
        action: 'launch',
        subject: name,
        details: { draft: draft.id, total: loaded.summary.total, replaceKey: request.replaceKey },
      });
      return name;
    }
    const { earlier } = decision;
    if (decision.action === 'resume' && draft.decision.action === 'resume') {
      await resumeAsJob(trx, scope, earlier, request.rate);
      await audit(trx, { action: 'launch', subject: earlier.name, details: { draft: draft.id, resumed: true } });
    }
    return earlier.name;
  }

  async function attempt(): Promise<Launch | undefined> {
    const decision = await decide(context, job);
    checkAsPlanned(draft, decision);
    const conditions = await readConditions(context);
    const name = await withLaunchLock(scope, async (trx) =>
      (await stillHolds(trx, scope, request, decision)) ? act(trx, decision, conditions) : undefined,
    );
    return name === undefined ? undefined : { name, decision };
  }

  let outcome = await attempt();
  while (!outcome) {
    const turn = Promise.allSettled([lastRetry.get(scope)]).then(attempt);
    lastRetry.set(scope, turn);
    outcome = await turn;
  }
  return outcome;
}
