// From a request to a running campaign: read it whole, show what would happen, then launch or discard it.

import { randomBytes } from 'node:crypto';
import { listNames } from '../../audience/columns/names.js';
import type { CampaignPlan, CampaignRequest, Launched, Prepared, Preview } from '../../contract/drafts.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { findLaunchOf } from '../../store/access/audit.js';
import { dropAudience } from '../../store/audiences/audiences.js';
import type { CampaignRecord } from '../../store/campaigns/campaigns.js';
import { sweepCancelled } from '../../store/campaigns/cancellation.js';
import {
  countCampaignAudience,
  type LoadedAudience,
  loadCampaignAudience,
  storeCampaignAudience,
} from '../audiences/load.js';
import type { ReadResult } from '../audiences/reader.js';
import { withInheritedOptions } from '../audiences/resend.js';
import type { Context } from '../context.js';
import { readConditions } from '../fleet/fleet-state.js';
import { checkOptOutsReach, laterOptOutWarnings } from '../people/unsure-ids.js';
import { findCampaign, statusOf } from './control.js';
import { type Draft, launchDraft } from './launch.js';
import { makePlan } from './plan.js';
import { asRefusal, warnOfOtherMessage, withDecision } from './repeat.js';
import { type CheckedRequest, checkRequest } from './request.js';
import { type Decision, mayRepeat, RerunCheck, takenDatesOf } from './rerun.js';
import { makeSchedule, type Schedule } from './schedule.js';

function checkNoneMissing({ missing }: Preview): void {
  for (const [name, { columns }] of Object.entries(missing)) {
    if (!columns) continue;
    throw invalid(
      `The message needs "${name}", and the audience has no such column. The columns are ${listNames(columns)}`,
    );
  }
  for (const [column, { at, count }] of Object.entries(missing))
    throw invalid(
      `${at} has no "${column}", which the message needs (${count} such rows). Give it a default, as in {{ ${column} | default: "…" }}, or add \`skipMissing: true\``,
      { option: 'skipMissing' },
    );
}

function checkNotAllMissed({ repeat }: CampaignPlan, { cohorts }: Schedule): void {
  if (!repeat && cohorts.length > 0 && cohorts.every(({ local }) => local?.missed))
    throw invalid('The date and time in `atLocal` have passed in every zone', { option: 'atLocal' });
}

export function draftOperations(context: Context) {
  const { scope, project, destination } = context;
  const drafts = new Map<string, Draft>();
  const launching = new Map<string, Promise<Launched>>();

  async function scheduleAndPlan(request: CheckedRequest, read: ReadResult, decision?: Decision) {
    const conditions = await readConditions(context);
    const schedule = makeSchedule(request, read.summary, conditions, takenDatesOf(decision));
    const plan = { project, destination, ...makePlan(request, read, schedule, conditions) };
    const isNew = decision === undefined || decision.action === 'start';
    if (isNew) {
      const { userIds } = read.summary;
      await checkOptOutsReach(scope, { userIds, category: request.category });
      plan.warnings.push(...laterOptOutWarnings(userIds));
      plan.warnings.push(...(await warnOfOtherMessage(scope, request, read.summary)));
    }
    return { schedule, plan };
  }

  async function release({ audience, borrowed }: LoadedAudience): Promise<void> {
    if (!borrowed) await dropAudience(scope, audience);
  }

  /** If this process ends first, any worker's retention completes the cancel. */
  async function completeCancel({ id, name }: CampaignRecord): Promise<void> {
    await sweepCancelled(scope, id);
    context.emit({ type: 'campaign', status: statusOf(await findCampaign(scope, name)) });
  }

  function take(id: string): Draft | undefined {
    const draft = drafts.get(id);
    drafts.delete(id);
    return draft;
  }

  /** The error for a draft that is not here. A caller whose launch got no answer learns from it whether that took effect. */
  async function whatBecameOf(id: string): Promise<PushpaceError> {
    await Promise.allSettled([launching.get(id)]);
    const campaign = await findLaunchOf(scope, id);
    const fate = campaign
      ? `has been launched already, as "${campaign}"`
      : 'started nothing, and is gone: it was discarded, expired or lost in a restart. Plan it again';
    return new PushpaceError('not-found', `That draft ${fate}`, { campaign });
  }

  async function launchAndRelease(draft: Draft): Promise<Launched> {
    let inUse = false;
    try {
      const { name, resumed } = await launchDraft(context, draft, await readConditions(context));
      inUse = !resumed;
      context.engine?.wake();
      const status = statusOf(await findCampaign(scope, name));
      if (!resumed && status.state === 'finished' && status.total === status.skipped)
        context.emit({ type: 'campaign', status });
      const { decision } = draft;
      if (!resumed && decision.action === 'start') for (const left of decision.replaced) await completeCancel(left);
      return { status, resumed, difference: decision.action === 'start' ? undefined : decision.difference };
    } finally {
      if (!inUse) await release(draft.loaded);
    }
  }

  return {
    /** What would happen. Its rows pass through the store only if they must be compared with an earlier campaign's. */
    async plan(stated: CampaignRequest, reading?: string): Promise<CampaignPlan> {
      const given = await withInheritedOptions(scope, stated);
      const checked = await checkRequest(given, scope.db.now());
      if (!(await mayRepeat(scope, checked))) {
        const counted = await countCampaignAudience(context, { given, checked }, reading);
        return (await scheduleAndPlan(checked, counted)).plan;
      }
      const loaded = await storeCampaignAudience(context, { given, checked }, reading);
      try {
        const decision = await new RerunCheck(scope, checked, loaded).decide().catch(asRefusal);
        const { plan } = await scheduleAndPlan(checked, loaded, decision.action === 'refuse' ? undefined : decision);
        return withDecision(plan, decision);
      } finally {
        await release(loaded);
      }
    },

    /** Reads the audience whole into the store. Nothing is sent before `launch`. */
    async prepare(stated: CampaignRequest, reading?: string): Promise<Prepared> {
      const given = await withInheritedOptions(scope, stated);
      const request = await checkRequest(given, scope.db.now());
      const loaded = await loadCampaignAudience(context, { given, checked: request }, reading);
      try {
        if (!request.skipMissing) checkNoneMissing(loaded.preview);
        const check = new RerunCheck(scope, request, loaded);
        const decision = await check.decide();
        const { schedule, plan: fresh } = await scheduleAndPlan(request, loaded, decision);
        const plan = withDecision(fresh, decision);
        checkNotAllMissed(plan, schedule);
        const draft = randomBytes(9).toString('base64url');
        drafts.set(draft, { id: draft, request, loaded, check, decision, schedule });
        if (decision.action !== 'start')
          return { draft, plan, earlier: statusOf(decision.earlier), difference: decision.difference };
        return { draft, plan };
      } catch (error) {
        await release(loaded);
        throw error;
      }
    },

    /** Does what `prepare` showed: starts the campaign, or carries on with the earlier one. It refuses to do otherwise. */
    async launch(id: string): Promise<Launched> {
      const draft = take(id);
      if (!draft) throw await whatBecameOf(id);
      const launched = launchAndRelease(draft);
      launching.set(id, launched);
      return launched.finally(() => launching.delete(id));
    },

    async discard(id: string): Promise<void> {
      const draft = take(id);
      if (!draft) throw await whatBecameOf(id);
      await release(draft.loaded);
    },
  };
}
