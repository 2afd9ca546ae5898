// From a request to a running campaign: read it whole, show what would happen, then launch or discard it.

import { randomBytes } from 'node:crypto';
import { listNames } from '../../audience/columns/names.js';
import type { CampaignPlan, CampaignRequest, Launched, Prepared, Preview } from '../../contract/drafts.js';
import { invalid, isRefusal, PushpaceError } from '../../contract/errors.js';
import type { Standing } from '../../contract/reruns.js';
import { findLaunchOf } from '../../store/access/audit.js';
import { audienceIdOf, dropUnnamedAudience } from '../../store/audiences/audiences.js';
import { dropDraft, insertDraft, readDraft } from '../../store/campaigns/drafts.js';
import { cappedCategoryOf } from '../../store/caps/caps.js';
import { needsApproval } from '../approvals/hold.js';
import {
  countCampaignAudience,
  loadCampaignAudience,
  readRequest,
  type StoredAudience,
} from '../audiences/loading/load.js';
import type { ReadResult } from '../audiences/reader/reader.js';
import type { Context } from '../context.js';
import { readConditions } from '../fleet/fleet-state.js';
import { estimateCapped } from '../people/caps/standing.js';
import { similarCategoryWarnings } from '../people/categories.js';
import { checkCapsReach, checkOptOutsReach, laterOptOutWarnings } from '../people/unsure-ids.js';
import { findCampaign, statusOf } from './control.js';
import { type Draft, launchDraft, startsOf } from './launch.js';
import { makePlan } from './plan.js';
import { type CheckedRequest, checkRequest, plainRequest } from './request.js';
import { type Decision, decide, findEarlier } from './reruns/rule.js';
import { findStanding } from './reruns/standing.js';
import { refusedRepeat, repeatOf } from './reruns/words.js';
import { checkNotPast, makeSchedule, type Schedule, totalOf } from './schedule.js';
import { supersedingWarnings } from './superseding.js';

/** A draft holds people's data, and its plan grows stale. */
const draftKeptMs = 30 * 60_000;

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

  async function scheduleAndPlan(request: CheckedRequest, read: ReadResult, decision?: Decision) {
    const conditions = await readConditions(context);
    const takenDates = decision?.action === 'start' ? decision.takenDates : undefined;
    const schedule = makeSchedule(request, read.summary, conditions, takenDates);
    const plan: CampaignPlan = { project, destination, ...makePlan(request, read, schedule, conditions) };
    if (decision && decision.action !== 'start') {
      plan.repeat = repeatOf(decision.action, decision.earlier, decision.difference);
      plan.toSend = decision.action === 'resume' ? decision.earlier.counts.pending : 0;
    } else {
      checkNotPast(request, conditions);
      const { userIds, cohorts } = read.summary;
      const reach = {
        recipients: totalOf(cohorts),
        hasTopics: cohorts.some(({ fanout }) => fanout),
        dryRun: request.dryRun,
      };
      if (needsApproval(context, reach)) plan.needsApproval = true;
      await checkOptOutsReach(scope, { userIds, category: request.category });
      const capped = await estimateCapped(scope, cappedCategoryOf(request), read.people, plan.startMs);
      if (capped !== undefined) {
        checkCapsReach(userIds);
        plan.capped = Math.min(capped, plan.toSend);
      }
      plan.warnings.push(...laterOptOutWarnings(userIds), ...(await similarCategoryWarnings(scope, request.category)));
      plan.warnings.push(...(await supersedingWarnings(scope, request)));
    }
    return { schedule, plan };
  }

  async function savedAudienceNow({ to }: CheckedRequest): Promise<Draft['saved']> {
    return to && 'saved' in to ? { name: to.saved, id: await audienceIdOf(scope.db.sql, scope, to.saved) } : undefined;
  }

  async function release({ audience, borrowed }: StoredAudience): Promise<void> {
    if (!borrowed) await dropUnnamedAudience(scope, audience);
  }

  /** The error for a draft that is not here. A caller whose launch got no answer learns from it whether that took effect. */
  async function whatBecameOf(id: string): Promise<PushpaceError> {
    const campaign = await findLaunchOf(scope, id);
    const fate = campaign
      ? `has been launched already, as "${campaign}"`
      : 'started nothing, and is gone: it was discarded, or has expired. Plan it again';
    return new PushpaceError('not-found', `That draft ${fate}`, { campaign });
  }

  return {
    /** What would happen. Its rows pass through the store only if they must be compared with an earlier campaign's. */
    async plan(stated: CampaignRequest, reading?: string): Promise<CampaignPlan> {
      const asked = await readRequest(context, stated);
      const { checked } = asked;
      if ((await findEarlier(scope.db.sql, scope, checked)).length === 0) {
        const read = await countCampaignAudience(context, asked, reading);
        return (await scheduleAndPlan(checked, read)).plan;
      }
      const loaded = await loadCampaignAudience(context, asked, reading);
      try {
        const decision = await decide(context, { request: checked, loaded, compared: { devices: {}, rows: {} } });
        return (await scheduleAndPlan(checked, loaded, decision)).plan;
      } catch (error) {
        const repeat = refusedRepeat(error);
        return { ...(await scheduleAndPlan(checked, loaded)).plan, toSend: 0, repeat };
      } finally {
        await release(loaded);
      }
    },

    /** Reads the audience whole into the store. Nothing is sent before `launch`. */
    async prepare(stated: CampaignRequest, reading?: string): Promise<Prepared> {
      const asked = await readRequest(context, stated);
      const { given, checked: request } = asked;
      const loaded = await loadCampaignAudience(context, asked, reading);
      try {
        if (!request.skipMissing) checkNoneMissing(loaded.preview);
        const compared = { devices: {}, rows: {} };
        const decision = await decide(context, { request, loaded, compared });
        const { schedule, plan } = await scheduleAndPlan(request, loaded, decision);
        checkNotAllMissed(plan, schedule);
        const draft = randomBytes(9).toString('base64url');
        const starts = startsOf(schedule);
        const saved = await savedAudienceNow(request);
        if (saved && saved.id !== loaded.saved)
          plan.warnings.push(
            `The audience "${saved.name}" changed while it was being read. These are its earlier rows.`,
          );
        const { audience, borrowed, summary, screenedAtMs, replaceKeyOf } = loaded;
        const body: Draft = {
          id: draft,
          request: plainRequest(given, request),
          loaded: { audience, borrowed, summary, screenedAtMs, replaceKeyOf },
          saved,
          compared,
          decision:
            decision.action === 'start' ? decision : { action: decision.action, earlier: { id: decision.earlier.id } },
          starts,
        };
        const expiresAtMs = scope.db.now() + draftKeptMs;
        await insertDraft(scope, { id: draft, audience: borrowed ? undefined : audience, expiresAtMs, body });
        if (decision.action !== 'start')
          return { draft, plan, earlier: statusOf(decision.earlier), difference: decision.difference };
        return { draft, plan };
      } catch (error) {
        await release(loaded);
        throw error;
      }
    },

    async standingBeside(id: string): Promise<Standing[]> {
      const draft = await readDraft<Draft>(scope, id);
      if (!draft) throw await whatBecameOf(id);
      if (draft.decision.action !== 'start') return [];
      return findStanding(scope, { ...draft, request: await checkRequest(draft.request, scope.db.now()) });
    },

    /** Does what `prepare` showed: starts the campaign, or carries on with the earlier one. It refuses to do otherwise. */
    async launch(id: string): Promise<Launched> {
      const draft = await readDraft<Draft>(scope, id);
      if (!draft) throw await whatBecameOf(id);
      const { name, decision } = await launchDraft(context, draft).catch(async (error: unknown) => {
        // If the store itself is what failed, the draft expires.
        const wasTakenByAnother = !(await dropDraft(scope, id).catch(() => true));
        throw wasTakenByAnother && isRefusal(error) ? await whatBecameOf(id) : error;
      });
      context.engine?.wake();
      const resumed = decision.action !== 'start';
      if (resumed) await release(draft.loaded);
      const status = statusOf(await findCampaign(scope, name));
      if (!resumed && status.state === 'finished' && status.total === status.skipped)
        context.emit({ type: 'campaign', status });
      return { status, resumed, difference: resumed ? decision.difference : undefined };
    },

    async discard(id: string): Promise<void> {
      if (!(await dropDraft(scope, id))) throw await whatBecameOf(id);
    },

    /** For a server, which must find the project that a draft is in. */
    hasDraft: async (id: string): Promise<boolean> => (await readDraft(scope, id)) !== undefined,
  };
}
