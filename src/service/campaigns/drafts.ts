// From a request to a running campaign: read it whole, show what would happen, then launch or discard it.

import { randomBytes } from 'node:crypto';
import { listNames } from '../../audience/names.js';
import type { CampaignPlan, CampaignRequest, Launched, Prepared, Preview } from '../../contract/drafts.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { dropAudience } from '../../store/audiences.js';
import { countCampaignAudience, type LoadedAudience, loadCampaignAudience } from '../audiences/load.js';
import type { ReadResult } from '../audiences/reader.js';
import type { Context } from '../context.js';
import { readConditions } from '../fleet-state.js';
import { type CheckedRequest, checkRequest } from '../request.js';
import { findCampaign, statusOf } from './control.js';
import { type Draft, launchDraft } from './launch.js';
import { makePlan } from './plan.js';
import { RerunCheck } from './rerun.js';
import { makeSchedule } from './schedule.js';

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

export function draftOperations(context: Context) {
  const { scope, project, destination } = context;
  const drafts = new Map<string, Draft>();

  async function scheduleAndPlan(request: CheckedRequest, read: ReadResult) {
    const conditions = await readConditions(context);
    const schedule = makeSchedule(request, read.summary, conditions);
    return { schedule, plan: { project, destination, ...makePlan(request, read, schedule, conditions) } };
  }

  async function release({ audience, borrowed }: LoadedAudience): Promise<void> {
    if (!borrowed) await dropAudience(scope, audience);
  }

  function take(id: string): Draft {
    const draft = drafts.get(id);
    if (!draft) throw new PushpaceError('not-found', 'That draft has been launched or discarded');
    drafts.delete(id);
    return draft;
  }

  return {
    /** What would happen. It reads the audience, stores nothing and uses no network. */
    async plan(given: CampaignRequest, reading?: string): Promise<CampaignPlan> {
      const checked = await checkRequest(given);
      const { plan } = await scheduleAndPlan(
        checked,
        await countCampaignAudience(context, { given, checked }, reading),
      );
      return plan;
    },

    /** Reads the audience whole into the store. Nothing is sent before `launch`. */
    async prepare(given: CampaignRequest, reading?: string): Promise<Prepared> {
      const request = await checkRequest(given);
      const loaded = await loadCampaignAudience(context, { given, checked: request }, reading);
      try {
        if (!request.skipMissing) checkNoneMissing(loaded.preview);
        const check = new RerunCheck(scope, request, loaded);
        const decision = await check.decide();
        const { schedule, plan } = await scheduleAndPlan(request, loaded);
        const draft = randomBytes(9).toString('base64url');
        drafts.set(draft, { request, loaded, check, decision, schedule });
        if (decision.action !== 'start')
          return { draft, plan, earlier: statusOf(decision.earlier), difference: decision.difference };
        plan.warnings.push(...decision.warnings);
        return { draft, plan };
      } catch (error) {
        await release(loaded);
        throw error;
      }
    },

    /** Does what `prepare` showed: starts the campaign, or carries on with the earlier one. It refuses to do otherwise. */
    async launch(id: string): Promise<Launched> {
      const draft = take(id);
      let inUse = false;
      try {
        const { name, resumed } = await launchDraft(context, draft, await readConditions(context));
        inUse = !resumed;
        context.engine?.wake();
        const status = statusOf(await findCampaign(scope, name));
        if (!resumed && status.state === 'finished' && status.total === status.skipped)
          context.emit({ type: 'campaign', status });
        const { decision } = draft;
        return { status, resumed, difference: decision.action === 'start' ? undefined : decision.difference };
      } finally {
        if (!inUse) await release(draft.loaded);
      }
    },

    discard: async (id: string): Promise<void> => release(take(id).loaded),
  };
}
