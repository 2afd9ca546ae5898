// From a request to a running campaign: read it whole, show what would happen, then start, resume or refuse.
import { randomBytes } from 'node:crypto';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { dropAudience } from '../../store/audiences.js';
import { insertCampaign, moveCampaign, setCampaignRate } from '../../store/campaigns.js';
import type { Sql } from '../../store/database.js';
import { queueOf } from '../../store/rows.js';
import { withLaunchLock } from '../../store/scope.js';
import { type LoadedAudience, loadCampaignAudience } from '../audiences/load.js';
import type { Context } from '../context.js';
import { readConditions } from '../overview.js';
import { type CampaignRequest, type CheckedRequest, checkRequest } from '../request.js';
import { type CampaignStatus, findCampaign, statusOf } from './control.js';
import { type CampaignPlan, makePlan } from './plan.js';
import { checkResumable, findEarlier, fingerprintOf, overlapWarnings } from './rerun.js';
import { type Conditions, makeSchedule } from './schedule.js';

interface Draft {
  order: CheckedRequest;
  loaded: LoadedAudience;
  fingerprint: string;
}

export interface Prepared {
  /** For `launch` or `discard`, one of which must follow. */
  draft: string;
  plan: CampaignPlan;
  /** The campaign that launching would carry on with, in place of a new one. With an id, it may have ended. */
  earlier?: CampaignStatus;
}

export function draftOperations(context: Context) {
  const { scope, project, destination } = context;
  const drafts = new Map<string, Draft>();

  async function planOf(order: CheckedRequest, loaded: LoadedAudience): Promise<CampaignPlan> {
    const conditions = await readConditions(context);
    return {
      project,
      destination,
      ...makePlan(order, loaded, makeSchedule(order, loaded.summary, conditions), conditions),
    };
  }

  async function release({ audience, borrowed }: LoadedAudience): Promise<void> {
    if (audience !== undefined && !borrowed) await dropAudience(scope, audience);
  }

  function take(id: string): Draft {
    const draft = drafts.get(id);
    if (!draft) throw new PushpaceError('not-found', 'That draft has been launched or discarded');
    drafts.delete(id);
    return draft;
  }

  async function begin(trx: Sql, { order, loaded, fingerprint }: Draft, conditions: Conditions): Promise<string> {
    const { summary, audience = 0, screenedAtMs } = loaded;
    const { cohorts, input, forecast, defaultZone } = makeSchedule(order, summary, conditions);
    const stamp = `${new Date(conditions.nowMs).toISOString().slice(0, 16).replace(/[-:]/g, '').replace('T', '-')}-${randomBytes(3).toString('hex')}`;
    // A dry run never takes an id, which the real send will want.
    const name = order.dryRun ? `dry-${order.id ? `${order.id}-` : ''}${stamp}` : (order.id ?? stamp);
    const { dryRun } = order;
    const { quietWindows } = input;
    await insertCampaign(trx, scope, {
      name,
      fingerprint: dryRun ? '' : fingerprint,
      audience,
      rate: input.rate,
      total: summary.total,
      cohorts: cohorts.map((cohort) => ({ ...cohort, queue: queueOf({ ...cohort, retry: false }) })),
      header: {
        lane: order.priority,
        dryRun,
        quietWindows,
        startsAtMs: forecast.startMs,
        plannedEndMs: forecast.endMs,
        deadlineMs: Math.max(0, ...cohorts.map(({ deadlineMs }) => deadlineMs)),
        skipped: summary.skipped,
      },
      spec: {
        message: order.template?.source,
        dryRun,
        quietWindows,
        atMostOnce: order.atMostOnce === true,
        expires: order.expires !== undefined,
        night: order.nightHours && { ...order.nightHours, zone: defaultZone ?? 'UTC' },
        screenedAtMs,
        files: summary.files,
        at: order.at,
        terms: order.terms,
      },
    });
    return name;
  }

  return {
    /** What would happen. It reads the audience, stores nothing and uses no network. */
    async plan(request: CampaignRequest, reading?: string): Promise<CampaignPlan> {
      const order = await checkRequest(request);
      return planOf(order, await loadCampaignAudience(context, order, false, reading));
    },

    /** Reads the audience whole into the store. Nothing is sent before `launch`. */
    async prepare(request: CampaignRequest, reading?: string): Promise<Prepared> {
      const order = await checkRequest(request);
      const loaded = await loadCampaignAudience(context, order, true, reading);
      try {
        const [missing] = order.skipMissing ? [] : Object.entries(loaded.preview.missing);
        if (missing)
          throw invalid(
            `${missing[1].at} has no "${missing[0]}", which the message needs (${missing[1].count} such rows). Give it a default, as in {{ ${missing[0]} | default: "…" }}, or add --skip-missing`,
          );
        const draft = { order, loaded, fingerprint: fingerprintOf(order, loaded.summary) };
        const earlier = await findEarlier(scope.db.sql, scope, draft);
        if (earlier) await checkResumable(scope, earlier, order);
        else loaded.warnings.push(...(await overlapWarnings(scope, order)));
        const prepared = {
          draft: randomBytes(9).toString('base64url'),
          plan: await planOf(order, loaded),
          earlier: earlier && statusOf(earlier),
        };
        drafts.set(prepared.draft, draft);
        return prepared;
      } catch (error) {
        await release(loaded);
        throw error;
      }
    },

    /** Hands the campaign to the store, or sets the same earlier one running again. */
    async launch(id: string): Promise<{ status: CampaignStatus; resumed: boolean }> {
      const draft = take(id);
      const conditions = await readConditions(context);
      let kept = false;
      try {
        const { name, resumed } = await withLaunchLock(scope, async (trx) => {
          const earlier = await findEarlier(trx, scope, draft);
          if (!earlier) return { name: await begin(trx, draft, conditions), resumed: false };
          await moveCampaign(trx, scope, earlier.id, 'running');
          if (draft.order.rate !== undefined) await setCampaignRate(trx, earlier.id, draft.order.rate);
          return { name: earlier.name, resumed: true };
        });
        kept = !resumed;
        context.engine?.wake();
        const status = statusOf(await findCampaign(scope, name));
        if (!resumed && status.state === 'finished' && status.total === status.skipped)
          context.emit({ type: 'campaign', status });
        return { status, resumed };
      } finally {
        if (!kept) await release(draft.loaded);
      }
    },

    discard: async (id: string): Promise<void> => release(take(id).loaded),
  };
}
