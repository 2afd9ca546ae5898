import { holdingProcess } from '../../clock.js';
import { PushpaceError } from '../../contract/errors.js';
import { readRate } from '../../contract/readers.js';
import { optional } from '../../contract/values.js';
import { type Lane, lanes } from '../../policy/lanes.js';
import {
  type CampaignRecord,
  listCampaigns,
  moveCampaign,
  setCampaignRate,
  sweepCancelled,
} from '../../store/campaigns.js';
import type { CampaignState, Counts } from '../../store/schema.js';
import type { Scope } from '../../store/scope.js';
import { type Context, closedError, haltError, type ServiceEvent } from '../context.js';

/** The outcomes and `pending` add up to `total`. */
export interface CampaignStatus extends Counts {
  id: string;
  state: CampaignState;
  /** Why it halted. */
  cause?: string;
  /** Settled recipients who had an attempt with no clear answer, and so may have got it twice, or got it after all. */
  maybeSent: number;
  priority: Lane;
  dryRun: boolean;
  /** Whether quiet windows hold its bulk rows. */
  quietWindows: boolean;
  /** Its own cap, in requests a second. */
  rate?: number;
  /** Rows skipped while loading, by reason. */
  skippedBy: Record<string, number>;
  createdAtMs: number;
  startsAtMs: number;
  plannedEndMs: number;
  /** When something last happened to it. */
  activeAtMs: number;
}

export function statusOf({
  name,
  state,
  cause,
  rate,
  counts,
  maybeSent,
  header,
  createdAtMs,
  activeAtMs,
}: CampaignRecord): CampaignStatus {
  const { lane, dryRun, quietWindows, skipped, startsAtMs, plannedEndMs } = header;
  return {
    id: name,
    state,
    ...counts,
    cause: cause ?? undefined,
    maybeSent,
    priority: lanes[lane] ?? 'bulk',
    dryRun,
    quietWindows,
    rate: rate ?? undefined,
    skippedBy: skipped,
    createdAtMs,
    startsAtMs,
    plannedEndMs,
    activeAtMs,
  };
}

export async function findCampaign(scope: Scope, name: string): Promise<CampaignRecord> {
  const [campaign] = await listCampaigns(scope.db.sql, scope, { name });
  if (!campaign)
    throw new PushpaceError('not-found', `There is no campaign "${name}" for this project and destination`);
  return campaign;
}

const pollMs = 400;

export function campaignOperations(context: Context) {
  const { scope, clock } = context;

  async function status(id: string): Promise<CampaignStatus> {
    const campaign = await findCampaign(scope, id);
    if (campaign.state !== 'cancelled' || campaign.counts.pending === 0) return statusOf(campaign);
    await sweepCancelled(scope, campaign.id);
    return statusOf(await findCampaign(scope, id));
  }

  async function move(
    id: string,
    state: 'running' | 'paused' | 'cancelled',
    forced?: boolean,
  ): Promise<CampaignStatus> {
    const campaign = await findCampaign(scope, id);
    await scope.db.write((trx) => moveCampaign(trx, scope, campaign.id, state, forced));
    context.engine?.wake();
    const after = await status(id);
    if (after.state === 'cancelled' && campaign.state !== 'cancelled')
      context.emit({ type: 'campaign', status: after });
    return after;
  }

  /** The next event that may have ended a wait, or nothing after a short while. */
  function nextNews(): Promise<ServiceEvent | undefined> {
    return new Promise((resolve) => {
      const finish = (event?: ServiceEvent) => {
        cancel();
        stopListening();
        resolve(event);
      };
      const cancel = clock.after(pollMs, finish);
      const stopListening = context.listen((event) => {
        if (event.type === 'campaign' || event.type === 'halted' || (event.type === 'store-failed' && !event.passing))
          finish(event);
      });
    });
  }

  async function wait(id: string, throughPauses: boolean): Promise<CampaignStatus> {
    for (;;) {
      if (context.closed) throw closedError();
      const news = nextNews();
      const now = await status(id).catch((error: unknown) => {
        const failure = scope.db.failure(error);
        if (context.closed) throw closedError();
        if (failure.code !== 'store-failed' || !scope.db.dialect.passing(failure.cause)) throw failure;
      });
      const goingOn =
        !now ||
        now.state === 'running' ||
        (now.state === 'cancelled' && now.pending > 0) ||
        (now.state === 'paused' && throughPauses);
      if (!goingOn) return now;
      if (context.engine?.halt && now?.state === 'running') throw haltError(context.engine.halt);
      const event = await news;
      if (event?.type === 'store-failed') throw new PushpaceError('store-failed', event.message);
    }
  }

  return {
    status,
    /** The newest first. */
    async campaigns(filter: { states?: CampaignState[]; limit?: number } = {}): Promise<CampaignStatus[]> {
      return (await listCampaigns(scope.db.sql, scope, { ...filter, limit: filter.limit ?? 50 })).map(statusOf);
    },
    pause: (id: string) => move(id, 'paused'),
    /** With `force`, refusals no longer halt it, and each is recorded as its recipient's own. */
    resume: (id: string, { force = false } = {}) => move(id, 'running', force),
    /** Rows that a worker holds stay pending until it has let go of them, which `wait` waits for. */
    cancel: (id: string) => move(id, 'cancelled'),
    /** Requests a second, or null for no cap of its own. */
    async setRate(id: string, rate: number | null): Promise<CampaignStatus> {
      const [campaign, checked] = [await findCampaign(scope, id), optional('rate', rate, readRate) ?? null];
      await scope.db.write((trx) => setCampaignRate(trx, campaign.id, checked));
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
