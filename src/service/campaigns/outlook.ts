// A running campaign's own rate and its expected end, from what the store says now.
import type { CampaignStatus } from '../../contract/campaigns.js';
import type { Overview, Phase } from '../../contract/overview.js';
import { ceilingOf } from '../../engine/lease/rollout.js';
import { normalLane } from '../../policy/lanes.js';
import { type Batch, expectedEnds, type Workload } from '../../policy/live-forecast.js';
import { envelopeOf } from '../../policy/ramp.js';
import { hasSteadyRate, recentRate } from '../../store/campaigns/progress.js';
import { kindOfQueue } from '../../store/queue/queues.js';
import {
  listPendingRows,
  listRunningCampaigns,
  type PendingRows,
  type RunningCampaign,
} from '../../store/queue/workload.js';
import { noDeadline } from '../../store/schema.js';
import type { Context } from '../context.js';
import { type FleetState, readFleetState } from '../fleet/fleet-state.js';
import { overviewOperations } from '../fleet/overview.js';

export type Outlook = Pick<CampaignStatus, 'currentRate' | 'expectedEndMs' | 'endUnknown'>;

const maxCampaigns = 500;
const maxBatches = 10_000;
/** A forecast is used again for this many times as long as it took, so that no amount of asking can slow sending much. */
const reuseFactor = 20;
const maxReuseMs = 5000;
/** Single sends with less than this much waiting are taken to arrive as fast as they go. */
const steadyBacklogSeconds = 5;
/** Nothing can say how long these last. */
const standstills: Phase['kind'][] = ['stopped', 'halted', 'paused', 'unreachable', 'outage'];
const tooMuchWork = 'There is too much work ahead to forecast.';

export class Outlooks {
  #latest: { outlooks: Map<number, Outlook>; isComplete: boolean; goodUntilMs: number } | undefined;
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  /** For campaigns that were running a moment ago. One that has stopped since gets nothing. */
  async of(ids: readonly number[]): Promise<(id: number) => Outlook> {
    const { clock } = this.#context;
    if (ids.length === 0) return () => ({});
    let latest = this.#latest;
    const startMs = clock.monotonic();
    const isNew = (id: number) => latest?.isComplete && !latest.outlooks.has(id);
    if (!latest || startMs >= latest.goodUntilMs || ids.some(isNew)) {
      const read = await readOutlooks(this.#context);
      const endMs = clock.monotonic();
      latest = { ...read, goodUntilMs: endMs + Math.min(maxReuseMs, reuseFactor * (endMs - startMs)) };
      this.#latest = latest;
    }
    const { outlooks, isComplete } = latest;
    return (id) => outlooks.get(id) ?? (isComplete ? {} : { expectedEndMs: null, endUnknown: tooMuchWork });
  }
}

async function readOutlooks(context: Context) {
  const { scope } = context;
  const overview = await overviewOperations(context).overview();
  const fleet = await readFleetState(context);
  // One more for the single sends, and one to tell that there are too many.
  const running = await listRunningCampaigns(scope, maxCampaigns + 2);
  const isComplete = running.length < maxCampaigns + 2;
  const obstacles = new Map(running.map((campaign) => [campaign, obstacleTo(campaign, overview.phase, fleet)]));
  const moving = running.filter((campaign) => !obstacles.get(campaign));
  const ends = isComplete && moving.length > 0 ? await forecastEnds(context, moving, overview, fleet) : undefined;

  const outlooks = new Map<number, Outlook>();
  for (const [campaign, obstacle] of obstacles) {
    const endMs = ends?.get(campaign.id);
    const whyUnknown = obstacle ?? tooMuchWork;
    outlooks.set(campaign.id, {
      currentRate: Number(recentRate(campaign, fleet.nowMs).toPrecision(4)),
      ...(endMs === undefined ? { expectedEndMs: null, endUnknown: whyUnknown } : { expectedEndMs: Math.round(endMs) }),
    });
  }
  return { outlooks, isComplete };
}

function obstacleTo({ id }: RunningCampaign, phase: Phase, { workers }: FleetState): string | undefined {
  if (standstills.includes(phase.kind)) return phase.why;
  const own = workers.map(({ report }) => report).filter(({ only = id, halt }) => only === id && !halt);
  if (own.length === 0) return 'No process is sending it.';
  if (own.some(({ rateLimits }) => `isolated ${id}` in rateLimits))
    return 'Its requests all fail, so it only sends probes.';
  return undefined;
}

async function forecastEnds(context: Context, campaigns: RunningCampaign[], overview: Overview, fleet: FleetState) {
  const { scope, settings } = context;
  const { nowMs } = fleet;
  const withNights = campaigns.filter(({ spec }) => spec.night).map(({ id }) => id);
  const pending = await listPendingRows(scope, nowMs, withNights, maxBatches + 1);
  if (pending.length > maxBatches) return undefined;
  const zones = withNights.length > 0 ? await import('../../policy/local-time.js') : undefined;

  function batchOf({ spec: { night } }: RunningCampaign, { queue, cohort, ...rows }: PendingRows): Batch {
    const zone = cohort === null ? undefined : night?.cohortZones[cohort];
    if (!zones || !night || !zone) return { ...rows, ...kindOfQueue(queue) };
    const nightAt = (atMs: number) => ({
      startsMs: zones.nightStartsAtMs(zone, night, atMs),
      endsMs: zones.nightEndsAtMs(zone, night, atMs),
    });
    return { ...rows, ...kindOfQueue(queue), nightAt };
  }

  const workloads = new Map(campaigns.map((campaign) => [campaign.id, { campaign, batches: [] as Batch[] }]));
  for (const rows of pending) {
    const workload = workloads.get(rows.campaign);
    workload?.batches.push(batchOf(workload.campaign, rows));
  }
  const envelope = envelopeOf(overview.quotaPerMinute, overview.rampMs);
  const ceiling = ceilingInForce(
    overview,
    campaigns.filter(({ id }) => id !== scope.singles),
    nowMs,
  );
  return expectedEnds({
    nowMs,
    workloads: [...workloads.values()].map(({ campaign, batches }) =>
      workloadOf(campaign, batches, scope.singles, nowMs),
    ),
    envelope: { ...envelope, ceiling, floor: Math.min(envelope.floor, ceiling) },
    rate: overview.allowedPerSecond,
    holdUntilMs: overview.phase.kind === 'quota-hold' ? (overview.phase.untilMs ?? 0) : 0,
    rolloutCeiling: ceilingOf(fleet.rollout),
    fanoutsPerSecond: settings.fanoutsPerSecond,
    blackouts: fleet.blackouts.filter(({ toMs }) => toMs > nowMs),
  });
}

function workloadOf(campaign: RunningCampaign, batches: Batch[], singles: number, nowMs: number): Workload {
  const { id, rate, pending, spec } = campaign;
  if (id !== singles)
    return { id, singles: false, rate: rate ?? undefined, quietWindows: spec.quietWindows === true, batches };
  const arriving = recentRate(campaign, nowMs);
  if (pending >= arriving * steadyBacklogSeconds) return { id, singles: true, quietWindows: false, batches };
  const endless = { rows: Number.MAX_SAFE_INTEGER, lane: normalLane, fanout: false, dueMs: 0, deadlineMs: noDeadline };
  return { id, singles: true, rate: arriving, quietWindows: false, batches: [endless] };
}

/** The ceiling, unless FCM or the machines are holding the rate below it. */
function ceilingInForce(overview: Overview, campaigns: RunningCampaign[], nowMs: number): number {
  const { phase, ceiling, allowedPerSecond, sentPerSecond } = overview;
  if (phase.kind === 'slowed' && allowedPerSecond > 0) return allowedPerSecond;
  const unlimited = campaigns.filter((campaign) => campaign.rate === null && hasSteadyRate(campaign, nowMs));
  // A campaign that has had no rate limit for some seconds would be filling the gate, if the machines could.
  if (phase.kind !== 'keeping-up' || unlimited.length === 0) return ceiling;
  const answeredPerSecond = campaigns.reduce((sum, campaign) => sum + recentRate(campaign, nowMs), 0);
  return Math.min(ceiling, Math.max(sentPerSecond, answeredPerSecond));
}
