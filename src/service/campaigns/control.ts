// A launched campaign's status, and what can be done to it.

import { type CampaignStatus, type Cancelled, type CancelOptions, cancelOptions } from '../../contract/campaigns.js';
import { readOptions } from '../../contract/declare.js';
import { closedError, haltError, PushpaceError } from '../../contract/errors.js';
import { readRate } from '../../contract/readers.js';
import { type CampaignState, hasEnded, lanes, waitsForPerson } from '../../contract/states.js';
import { optional } from '../../contract/values.js';
import { holdingProcess } from '../../runtime/clock.js';
import { listCorrections } from '../../store/campaigns/amendments.js';
import { type CampaignRecord, listCampaigns } from '../../store/campaigns/campaigns.js';
import { sweepCancelled } from '../../store/campaigns/cancellation.js';
import { type CampaignMove, moveCampaign, setCampaignRate } from '../../store/campaigns/controls.js';
import type { Scope } from '../../store/scope.js';
import { pauseAfterApproval } from '../approvals/hold.js';
import type { Context } from '../context.js';
import { Outlooks } from './outlook.js';
import { CampaignWatcher } from './watcher.js';

export function statusOf(campaign: CampaignRecord): CampaignStatus {
  const { name, state, interrupted, cause, rate, counts, maybeSent, header, createdAtMs, activeAtMs } = campaign;
  const { lane, dryRun, quietWindows, startsAtMs, plannedEndMs } = header;
  return {
    id: name,
    state,
    ...counts,
    interrupted: interrupted || undefined,
    approval: state === 'awaiting-approval' ? { askedBy: header.approval?.askedBy ?? [] } : undefined,
    cause: cause ?? undefined,
    maybeSent,
    priority: lanes[lane] ?? 'bulk',
    dryRun,
    category: header.category,
    replaceKey: header.replaceKey,
    corrects: header.corrects,
    quietWindows,
    rate: rate ?? undefined,
    recipients: campaign.recipients,
    skippedBy: campaign.skippedBy,
    createdAtMs,
    startsAtMs,
    plannedEndMs,
    rowsRemoved: campaign.audience === null || undefined,
    activeAtMs,
  };
}

export async function findCampaign(scope: Scope, name: string): Promise<CampaignRecord> {
  const [campaign] = await listCampaigns(scope.db.sql, scope, { name });
  if (!campaign)
    throw new PushpaceError('not-found', `There is no campaign "${name}" for this project and destination`);
  if (campaign.deleted) throw new PushpaceError('not-found', `The campaign "${name}" has been deleted`);
  return campaign;
}

/** What the audit log calls each move. */
const actions = { running: 'resume', paused: 'pause', interrupted: 'pause', cancelled: 'cancel' } as const;

const isCancelling = ({ state, pending }: CampaignStatus) => state === 'cancelled' && pending > 0;

export function campaignOperations(context: Context) {
  const { scope } = context;
  const watcher = new CampaignWatcher(context);
  const outlooks = new Outlooks(context);
  const status = async (id: string): Promise<CampaignStatus> => statusOf(await findCampaign(scope, id));

  async function withOutlooks(campaigns: CampaignRecord[]): Promise<CampaignStatus[]> {
    const isRunning = ({ state }: CampaignRecord) => state === 'running';
    const outlookOf = await outlooks.of(campaigns.filter(isRunning).map(({ id }) => id));
    return campaigns.map((campaign) => ({ ...statusOf(campaign), ...(isRunning(campaign) && outlookOf(campaign.id)) }));
  }

  /** Its status, after taking a cancel as far as it can go for now. Rows that a worker holds must wait for that worker. */
  async function statusAfterSweep(id: string): Promise<CampaignStatus> {
    const campaign = await findCampaign(scope, id);
    if (!isCancelling(statusOf(campaign))) return statusOf(campaign);
    await sweepCancelled(scope, campaign.id);
    return status(id);
  }

  /** Returns the campaign, and the corrections that moved with it, as they were before. */
  async function move(
    id: string,
    to: CampaignMove,
    { force, keepCorrections }: CancelOptions & { force?: boolean } = {},
  ) {
    const campaign = await findCampaign(scope, id);
    const details = {
      interrupted: to === 'interrupted' || undefined,
      force: force || undefined,
      keepCorrections: keepCorrections || undefined,
    };
    const corrections: CampaignRecord[] = [];
    await scope.db.write(async (trx) => {
      const moveOne = async (one: number, forced?: boolean) =>
        (to === 'paused' && (await pauseAfterApproval(trx, scope, one))) || moveCampaign(trx, scope, one, to, forced);
      const moved = await moveOne(campaign.id, force);
      if (moved) await context.audit(trx, { action: actions[to], subject: campaign.name, details });
      // Whoever stops a campaign means its corrections too, even if it has itself ended.
      if (keepCorrections || to === 'interrupted' || (to === 'running' && !moved)) return;
      for (const correction of await listCorrections(trx, campaign.id)) {
        if (!(await moveOne(correction.id))) continue;
        corrections.push(correction);
        await context.audit(trx, { action: actions[to], subject: correction.name, details });
      }
    });
    context.engine?.wake();
    return { campaign, corrections };
  }

  async function cancel(id: string, options: CancelOptions = {}): Promise<Cancelled> {
    const { campaign, corrections } = await move(
      id,
      'cancelled',
      readOptions('an option of a cancel', cancelOptions, options),
    );
    for (const correction of corrections) await completeCancel(correction);
    const stopped = corrections.map(({ name, counts }) => ({ id: name, uncorrected: counts.pending }));
    return { ...(await completeCancel(campaign)), stoppedCorrections: stopped.length > 0 ? stopped : undefined };
  }

  async function completeCancel(before: CampaignRecord): Promise<CampaignStatus> {
    const after = await statusAfterSweep(before.name);
    if (after.state !== 'cancelled' || before.state === 'cancelled') return after;
    context.emit({ type: 'campaign', status: after });
    // If this process ends or fails first, any worker's retention completes the cancel.
    if (isCancelling(after)) wait(before.name, false).catch(() => {});
    return after;
  }

  /** Nothing, if the store has a fault that may pass. */
  async function statusIfReadable(id: string): Promise<CampaignStatus | undefined> {
    try {
      return await statusAfterSweep(id);
    } catch (error) {
      if (context.closed) throw closedError();
      if (scope.db.isTransient(error)) return undefined;
      throw scope.db.failure(error);
    }
  }

  async function wait(id: string, throughPauses: boolean): Promise<CampaignStatus> {
    const hasStopped = (now: CampaignStatus) =>
      now.state !== 'running' && !isCancelling(now) && !(throughPauses && waitsForPerson(now));
    for (;;) {
      if (context.closed) throw closedError();
      // Watching begins before the read, so that no event falls between the two.
      const watch = watcher.watch(id);
      try {
        const now = await statusIfReadable(id);
        if (now && hasStopped(now)) return now;
        if (context.engine?.halt && now?.state === 'running') throw haltError(context.engine.halt);
        const failure = await watch.woken;
        if (failure) throw failure;
      } finally {
        watch.stop();
      }
    }
  }

  return {
    async status(id: string): Promise<CampaignStatus> {
      const [current] = await withOutlooks([await findCampaign(scope, id)]);
      return current as CampaignStatus;
    },
    /** For a server, which must know a repeated request. A deleted campaign keeps its id. */
    isIdTaken: async (id: string): Promise<boolean> =>
      (await listCampaigns(scope.db.sql, scope, { name: id })).length > 0,
    /** The newest first. Most of the work is the forecast of each one's end, which a caller that only counts can leave out. */
    async campaigns(
      filter: { states?: CampaignState[]; limit?: number } = {},
      { forecast = true } = {},
    ): Promise<CampaignStatus[]> {
      const campaigns = await listCampaigns(scope.db.sql, scope, { ...filter, limit: filter.limit ?? 50 });
      return forecast ? withOutlooks(campaigns) : campaigns.map(statusOf);
    },
    /** Only `resume` lifts a pause, unless it is `interrupted`: running the job again lifts that too. */
    async pause(id: string, { interrupted = false } = {}): Promise<CampaignStatus> {
      await move(id, interrupted ? 'interrupted' : 'paused');
      return status(id);
    },
    /** With `force`, refusals no longer halt it, and each is recorded as its recipient's own. */
    async resume(id: string, { force = false } = {}): Promise<CampaignStatus> {
      await move(id, 'running', { force });
      const after = await status(id);
      if (after.state !== 'awaiting-approval') return after;
      const why = `The campaign "${id}" awaits approval, so it was not resumed. A second person must \`approve\` it`;
      throw new PushpaceError('conflict', why, { campaign: id });
    },
    /** Rows that a worker holds stay pending until it has let go of them, which `wait` waits for. */
    cancel,
    /** Requests a second, or null for no rate limit of its own. */
    async setRate(id: string, rate: number | null): Promise<CampaignStatus> {
      const campaign = await findCampaign(scope, id);
      const checked = optional('rate', rate, readRate) ?? null;
      await scope.db.write(async (trx) => {
        const unfinished = (await listCorrections(trx, campaign.id)).filter((correction) => !hasEnded(correction));
        for (const { id, name } of [campaign, ...unfinished]) {
          await setCampaignRate(trx, id, checked);
          await context.audit(trx, { action: 'setRate', subject: name, details: { rate: checked } });
        }
      });
      context.engine?.wake();
      return status(id);
    },
    /**
     * Resolves when the campaign has finished, been cancelled, halted or (unless `throughPauses`) been paused. Throws
     * `halted` if this process's sending halts, and `store-failed` if the store fails for good.
     */
    wait: (id: string, { throughPauses = false } = {}) => holdingProcess(wait(id, throughPauses)),
  };
}
