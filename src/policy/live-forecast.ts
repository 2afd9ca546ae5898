// When each running campaign will end, given all the others. A plan's forecast plays one campaign alone. This one shares
// the rate as the scheduler does, and jumps from each moment at which the shares change to the next.
import type { Blackout } from '../contract/values.js';
import { bulkLane, type TrafficClass, trafficClasses, trafficClassOf, urgentLane } from './lanes.js';
import { blackoutAt, quietUntilMs, quietWindowFrom } from './quiet.js';
import type { Envelope } from './ramp.js';

/** Pending rows of one campaign that may go together. */
export interface Batch {
  rows: number;
  lane: number;
  fanout: boolean;
  dueMs: number;
  deadlineMs: number;
  /** Its zone's night that is in progress, or else the next. Only a night in progress has `endsMs`. */
  nightAt?(nowMs: number): { startsMs: number; endsMs?: number };
}

export interface Workload {
  id: number;
  singles: boolean;
  /** Its own rate limit, in requests a second. */
  rate?: number;
  quietWindows: boolean;
  /** In the order in which they are sent. */
  batches: Batch[];
}

export interface LiveInput {
  nowMs: number;
  workloads: readonly Workload[];
  envelope: Envelope;
  /** Where the ramp is now. */
  rate: number;
  /** Nothing goes before this. */
  holdUntilMs: number;
  rolloutCeiling?: number;
  fanoutsPerSecond: number;
  blackouts: readonly Blackout[];
}

/** Requests a second that are still to be given out. */
interface Limit {
  left: number;
}

/** A batch that may go now, and the rate that it gets. */
interface Sender {
  batch: Batch;
  trafficClass: TrafficClass;
  /** Its campaign's own rate limit, and those that it shares with others. */
  own: Limit;
  shared: Limit[];
  rate: number;
}

const never = Number.POSITIVE_INFINITY;
const stepsPerRamp = 12;
/** Each step looks at every batch and blackout. This many looks take some tens of milliseconds. */
const maxLooks = 200_000;
/** Less than this is rounding, and not a recipient. */
const negligibleRows = 1e-3;

/** The end of each workload, by its id. One that is missing has no end within the work that a forecast may take. */
export function expectedEnds(input: LiveInput): Map<number, number> {
  const { ceiling, floor, slope } = input.envelope;
  const rampStepMs = Math.max(1, ((ceiling - floor) / slope / stepsPerRamp) * 1000);
  const ends = new Map<number, number>();
  let workloads = input.workloads.map((one) => ({ ...one, batches: one.batches.map((batch) => ({ ...batch })) }));
  let nowMs = Math.max(input.nowMs, input.holdUntilMs);
  let rate = Math.min(ceiling, Math.max(floor, input.rate));

  for (let looks = 0; looks < maxLooks && nowMs < never; ) {
    for (const workload of workloads) {
      looks += workload.batches.length;
      workload.batches = workload.batches.filter(({ rows, deadlineMs }) => rows > negligibleRows && deadlineMs > nowMs);
      if (workload.batches.length === 0) ends.set(workload.id, nowMs);
    }
    looks += input.blackouts.length;
    workloads = workloads.filter(({ batches }) => batches.length > 0);
    if (workloads.every(({ singles }) => singles)) break;

    const { senders, changesAtMs } = sendersAt(nowMs, workloads, input);
    const offered = Math.min(ceiling, rate + (slope * rampStepMs) / 2000);
    const used = shareOut(offered, senders);
    const isGateFull = used >= offered * 0.999;
    let stepMs = Math.min(changesAtMs - nowMs, isGateFull && rate < ceiling ? rampStepMs : never);
    for (const { batch, rate } of senders) stepMs = Math.min(stepMs, (batch.rows / rate) * 1000);
    for (const { batch, rate } of senders) batch.rows -= (rate * stepMs) / 1000;
    rate = isGateFull ? Math.min(ceiling, rate + (slope * stepMs) / 1000) : Math.max(floor, used);
    nowMs += stepMs;
  }
  return ends;
}

/** The first open batch of each of a campaign's queues, and when any batch next opens, closes or expires. */
function sendersAt(nowMs: number, workloads: readonly Workload[], input: LiveInput) {
  const blackout = blackoutAt(input.blackouts, nowMs);
  const quietEndsMs = quietUntilMs(nowMs);
  const limits = {
    bulk: { left: blackout ? blackout.share * input.envelope.ceiling : never },
    rollout: { left: input.rolloutCeiling ?? never },
    fanouts: { left: input.fanoutsPerSecond },
  };
  const senders: Sender[] = [];
  let changesAtMs = never;
  const changeAt = (atMs = never) => {
    if (atMs > nowMs) changesAtMs = Math.min(changesAtMs, atMs);
  };
  for (const { fromMs, toMs } of input.blackouts) changeAt(fromMs > nowMs ? fromMs : toMs);

  for (const { singles, rate = never, quietWindows, batches } of workloads) {
    const own = { left: rate };
    const queuesTaken = new Set<string>();
    for (const batch of batches) {
      const { lane, fanout } = batch;
      const heedsQuiet = quietWindows && lane === bulkLane;
      const night = batch.nightAt?.(nowMs);
      const opensMs = Math.max(batch.dueMs, night?.endsMs ?? 0, (heedsQuiet && quietEndsMs) || 0);
      changeAt(opensMs);
      changeAt(batch.deadlineMs);
      const queue = `${lane} ${fanout}`;
      if (opensMs > nowMs || queuesTaken.has(queue)) continue;
      queuesTaken.add(queue);
      changeAt(night?.startsMs);
      if (heedsQuiet) changeAt(quietWindowFrom(nowMs).fromMs);
      const shared: Limit[] = [];
      if (lane === bulkLane) shared.push(limits.bulk);
      if (lane !== urgentLane) shared.push(limits.rollout);
      if (fanout) shared.push(limits.fanouts);
      senders.push({ batch, trafficClass: trafficClassOf(lane, singles), own, shared, rate: 0 });
    }
  }
  return { senders, changesAtMs };
}

/** Each class gets its minimum share, and the rest goes by rank. Returns how much of `offered` was taken. */
function shareOut(offered: number, senders: Sender[]): number {
  // Those that can take least go first, so that what they leave is shared among the others.
  const mostFor = ({ own, shared }: Sender) => Math.min(offered, own.left, ...shared.map(({ left }) => left));
  senders.sort((a, b) => mostFor(a) - mostFor(b));
  const inClass = (name: TrafficClass) => senders.filter(({ trafficClass }) => trafficClass === name);
  let taken = 0;
  for (const { name, minShare } of trafficClasses) taken += shareEvenly(offered * minShare, inClass(name));
  for (const rank of new Set(trafficClasses.map(({ rank }) => rank))) {
    const names: TrafficClass[] = trafficClasses.filter((one) => one.rank === rank).map(({ name }) => name);
    const rivals = senders.filter(({ trafficClass }) => names.includes(trafficClass));
    taken += shareEvenly(offered - taken, rivals);
  }
  return taken;
}

/** Returns how much of `amount` was taken. */
function shareEvenly(amount: number, rivals: readonly Sender[]): number {
  const all = { left: amount };
  const limitsOf = ({ own, shared }: Sender) => [all, own, ...shared];
  const users = new Map<Limit, number>();
  for (const limit of rivals.flatMap(limitsOf)) users.set(limit, (users.get(limit) ?? 0) + 1);
  for (const sender of rivals) {
    const limits = limitsOf(sender);
    const part = Math.max(0, Math.min(...limits.map((limit) => limit.left / (users.get(limit) as number))));
    sender.rate += part;
    for (const limit of limits) {
      limit.left -= part;
      users.set(limit, (users.get(limit) as number) - 1);
    }
  }
  return amount - all.left;
}
