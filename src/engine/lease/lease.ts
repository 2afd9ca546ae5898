// A renewal: under the scope's lock, move the shared rate and the rollout on, and take this worker's part of them.

import type { FrequencyCap } from '../../contract/caps.js';
import type { Throttled } from '../../contract/events.js';
import type { Totals } from '../../contract/overview.js';
import type { RolloutEvent } from '../../contract/rollout-status.js';
import type { Settings } from '../../contract/settings.js';
import type { Halt } from '../../contract/states.js';
import { govern, type Pace, type PaceInput, type RouteName, routeNames } from '../../policy/governor.js';
import type { Histogram } from '../../policy/histogram.js';
import { type ByClass, byClass, type TrafficClass } from '../../policy/lanes.js';
import type { QuotaExceeded } from '../../policy/quota.js';
import { eventsSince, type Figures, isActive, tick } from '../../policy/rollout/index.js';
import { type Allotment, allot, type LimitShare, limitShareFor, useOf } from '../../policy/shares.js';
import { mergeSamples, type Sample } from '../../policy/throttle.js';
import { limitsIn } from '../../store/caps/caps.js';
import type { Sql } from '../../store/database.js';
import { erasuresIn } from '../../store/erasure/erasures.js';
import { type Fleet, withFleet, writePace } from '../../store/fleet/fleet.js';
import { addRolloutEvents } from '../../store/fleet/webhook-outbox.js';
import { checkLease, freeChunks, renewWorker, type Stamp, type WorkerRow } from '../../store/fleet/workers.js';
import { listRunning, type Running, type Selection } from '../../store/queue/running.js';
import { type Controls, type Scope, writeDocument } from '../../store/scope.js';
import type { Timing } from '../options.js';
import { type FleetSettings, fleetSettings, type Process, statedBy } from './fleet-settings.js';
import { type Move, moveOf, type Rollout, routeOfRegion, routesInUse } from './rollout.js';

/** A worker that has missed this many renewals is not counted as using its share. */
export const staleAfterRenewals = 3;

/** A rollout that has been cleared is null. */
export interface FleetDocuments {
  controls?: Controls;
  rollout?: Rollout | null;
}

/** What a worker tells the others, and whoever asks for the status. */
export interface WorkerReport extends Process {
  atMs: number;
  startedAtMs: number;
  region?: string;
  /** The one campaign that it works on. */
  only?: number;
  blackouts: Settings['blackouts'];
  share: number;
  /** The part of the rate that it could use, by class. */
  demand: ByClass<number>;
  /** The part of its share that it used. */
  utilisation: number;
  sentPerSecond: number;
  /** The rate limits that it is sending under, which it shares with all who name them. */
  rateLimits: Record<string, LimitShare>;
  halt?: Halt;
  unreachable?: string;
  totals: Totals;
  /** The erasures under way for which it has done its part. */
  erasures?: string[];
  /** It has kept to the frequency caps as they were at this time, and the store has all that it did about them. */
  capsAsOfMs?: number;
}

/** What has happened since the last renewal. */
export interface Activity {
  sent: number;
  /** The gate's credit that each class used. Rows that a slow route turns away use some too. */
  creditUsed: ByClass<number>;
  /** The classes that the gate itself has held back. */
  gated: Set<TrafficClass>;
  samples: Record<RouteName, Sample>;
  quotaExceeded?: QuotaExceeded;
  /** FCM accepted the requests that followed the last 429 for the quota. */
  wasStray?: boolean;
  /** For a rollout's guards. */
  figures: { requests: number; errors: number; latency: Histogram };
}

export interface Renewal {
  stamp: Stamp;
  /** The campaigns to list. */
  selection: Selection;
  report: Omit<WorkerReport, keyof Process | 'atMs' | 'share' | 'blackouts' | 'region' | 'rateLimits'>;
  /** The part of each rate limit in use that it used. */
  limitsUsed: Record<string, number>;
  activity: Activity;
  /** Given after a store error: the chunks that it knows itself to hold. */
  holding?: number[];
  /** It will start no request, and its process may end at any time, so it must not keep or ask for a share. */
  isSuspended: boolean;
}

export interface Grant extends Allotment {
  pace: Pace;
  rateLimits: Record<string, LimitShare>;
  settings: FleetSettings;
  others: WorkerRow<WorkerReport>[];
  controls: Controls;
  frequencyCaps: FrequencyCap[];
  rollout?: Rollout;
  /** During a move between regions, the route that this worker sends, and whether the other region has workers. */
  region?: { route: RouteName; otherHasWorkers: boolean };
  /** Another worker could send what this one holds. */
  relief: boolean;
  /** It may claim the chunks that wait for these routes. Most name none, which is `''`. */
  routes: string[];
  running: Running[];
  /** The erasures that are under way. */
  erasures: string[];
  /** What this renewal itself decided. */
  throttled?: Throttled;
  rolloutEvents: RolloutEvent[];
}

export function renew(scope: Scope, settings: Settings, timing: Timing, renewal: Renewal): Promise<Grant> {
  const { stamp, selection, limitsUsed, activity, holding } = renewal;
  const { worker, sequence } = stamp;
  return withFleet(scope, worker, async (trx, { pace: previous, nowMs, workers, documents }: Fleet<WorkerReport>) => {
    const before = workers.find(({ id }) => id === worker);
    checkLease(before?.sequence, stamp);
    if (holding) await freeChunks(trx, worker, holding);
    const others = workers.filter(({ id }) => id !== worker);
    const theirReports = others.map(({ report }) => report);
    const { controls = {}, rollout: stored } = documents as FleetDocuments;

    const demand = renewal.isSuspended ? byClass(() => 0) : renewal.report.demand;
    const allotment = allot(demand, theirReports);
    if (renewal.isSuspended) allotment.share = 0;
    const { share } = allotment;
    const rateLimits = renewal.isSuspended ? {} : limitSharesFor(limitsUsed, before?.report, theirReports);
    const { blackouts } = settings;
    const report = {
      ...renewal.report,
      ...statedBy(settings),
      atMs: nowMs,
      demand,
      share,
      rateLimits,
      blackouts,
      region: settings.region,
    };
    await renewWorker(trx, scope, { id: worker, sequence, expiresAt: nowMs + timing.leaseMs, report });

    const { rollout, rolloutEvents } = await advanceRollout(
      trx,
      scope,
      stored ?? undefined,
      activity.figures,
      nowMs,
      timing,
    );
    const move = moveOf(rollout);
    const inForce = fleetSettings([report, ...theirReports], controls);
    const recent = theirReports.filter(({ atMs }) => nowMs - atMs < timing.renewMs * staleAfterRenewals);
    const regions = [report, ...theirReports.filter(canSend)].map(({ region }) => region);
    const causesBefore = throttlingCauses(previous, nowMs);
    const pace = govern(previous, {
      nowMs,
      quotaPerMinute: inForce.quotaPerMinute.value,
      rampMs: inForce.rampMs.value,
      // A worker that has just joined has had no share to use.
      ...useOf([...recent, { share: before?.report.share ?? 0, utilisation: report.utilisation }]),
      sent: activity.sent,
      samples: samplesFor(routesInUse(move, regions), activity),
      quotaExceeded: activity.quotaExceeded,
      wasStray: activity.wasStray,
      leaseMs: timing.leaseMs,
      joining: stamp.confirmed === 0,
      alone: others.length === 0,
    });
    await writePace(trx, scope, pace);

    const standIns = theirReports.filter((other) => canStandIn(other, report));
    const region = regionOf(move, report, standIns);
    const routes = ['', ...(region?.otherHasWorkers ? [region.route] : routeNames)];
    return {
      pace,
      ...allotment,
      rateLimits,
      settings: inForce,
      others,
      controls,
      frequencyCaps: limitsIn(documents, nowMs),
      rollout,
      region,
      relief: standIns.length > 0,
      routes,
      erasures: erasuresIn(documents).underWay.map(({ id }) => id),
      throttled: [...throttlingCauses(pace, nowMs)].find(([key]) => !causesBefore.has(key))?.[1],
      rolloutEvents,
      // Last, since the commit goes out with it.
      running: await listRunning(trx, scope, routes, nowMs, selection),
    };
  });
}

function limitSharesFor(limitsUsed: Renewal['limitsUsed'], before: WorkerReport | undefined, others: WorkerReport[]) {
  const shares: Record<string, LimitShare> = {};
  for (const [name, utilisation] of Object.entries(limitsUsed)) {
    const rivals = others.flatMap(({ rateLimits }) => rateLimits[name] ?? []);
    shares[name] = limitShareFor(utilisation, before?.rateLimits[name], rivals);
  }
  return shares;
}

async function advanceRollout(
  trx: Sql,
  scope: Scope,
  before: Rollout | undefined,
  figures: Figures,
  nowMs: number,
  { leaseMs }: Timing,
): Promise<Pick<Grant, 'rollout' | 'rolloutEvents'>> {
  if (!before || !isActive(before.state)) return { rollout: before, rolloutEvents: [] };
  const rollout = { ...before, state: tick(before.state, before.plan, { nowMs, figures, maxGapMs: leaseMs }) };
  const rolloutEvents = eventsSince(rollout.state, before.state.history.at(-1)?.seq ?? 0);
  await writeDocument(trx, scope, 'rollout', rollout);
  await addRolloutEvents(trx, scope, rolloutEvents);
  return { rollout, rolloutEvents };
}

/**
 * When all traffic is on the new route, rows that had to take the old one are judged with it. Late answers from a new
 * route that has been given up are dropped, since they say nothing of the old one.
 */
function samplesFor(routes: RouteName[], { samples }: Activity): PaceInput['samples'] {
  if (!routes.includes('new')) return { old: samples.old };
  return routes.includes('old') ? samples : { new: mergeSamples(samples.old, samples.new) };
}

export const canSend = ({ halt, unreachable }: WorkerReport) => !halt && !unreachable;

/** A worker that is tied to one campaign cannot be relied on for the rows of another. */
const canStandIn = (other: WorkerReport, me: WorkerReport) =>
  canSend(other) && (other.only === undefined || other.only === me.only);

function regionOf(move: Move | undefined, me: WorkerReport, standIns: WorkerReport[]): Grant['region'] {
  const route = routeOfRegion(move, me.region);
  return route && { route, otherHasWorkers: standIns.some(({ region }) => routeOfRegion(move, region) !== route) };
}

/** What is slowing the fleet at this moment, by a key that stays the same for as long as the cause lasts. */
function throttlingCauses(pace: Pace | undefined, nowMs: number): Map<string, Throttled> {
  const causes = new Map<string, Throttled>();
  if (!pace) return causes;
  const { holdUntilMs } = pace.quota;
  if (holdUntilMs > nowMs) causes.set('quota', { cause: 'quota', ratePerSecond: pace.rate, untilMs: holdUntilMs });
  const isSplit = Object.keys(pace.routes).length > 1;
  for (const name of routeNames) {
    const state = pace.routes[name];
    if (!state) continue;
    const where = { ratePerSecond: state.rate, ...(isSplit && { route: name }) };
    if (state.throttle.outage) causes.set(`${name} outage`, { cause: 'outage', ...where });
    if (state.lastCut) causes.set(`${name} cut ${state.lastCut.atMs}`, { cause: state.lastCut.cause, ...where });
  }
  return causes;
}
