// Letting the fleet come to rest once the faults have stopped, and reading what it leaves.
import { dueRoundingMs, isRetryable, retryWait } from './judge/answers.js';
import type { CampaignStatus, Reading } from './judge/readings.js';
import type { Stage } from './stage.js';

const minuteMs = 60_000;
const hourMs = 60 * minuteMs;
/** The longest backoff, with its jitter, and a margin. */
const longestRetryMs = 16 * minuteMs;
/** A probe comes every 30 s, and a 429 holds for 60 s. */
const lastChanceMs = 65_000;
/** The progress promise's bound, in time for which the processes are awake. */
const maxAwakeMs = 15 * minuteMs;
/** Retention removes nothing that is younger than a day. */
const readEveryMs = 12 * hourMs;

const waitingStates = ['awaiting-approval', 'paused', 'halted'];

/** Freezes every process while time passes, which costs nothing. `beforeWaking` has the store to itself. */
export async function skipTime(stage: Stage, ms: number, beforeWaking?: () => Promise<void>): Promise<void> {
  while (stage.lagging) await stage.wait(100);
  const { readings, webhookEvents } = stage.evidence;
  const long = stage.now() + ms - (readings.at(-1)?.atMs ?? stage.clock.startMs) > readEveryMs;
  const wakers = stage.processes.filter(({ gone }) => !gone).map((process) => process.freeze());
  stage.skipping = new Promise((resolve) => wakers.push(resolve));
  if (long) await read(stage);
  stage.note(`${ms / 1000} s are skipped`);
  await stage.wait(ms);
  if (beforeWaking) await beforeWaking();
  // A server repeats its subscriptions when it wakes.
  if (long && webhookEvents) await (await stage.observer()).subscribe();
  stage.skipping = undefined;
  for (const wake of wakers) wake();
}

/**
 * Lets time pass until all work has ended but for what is paused or halted, or until nothing more can be expected.
 * The processes stay awake while they send. Between, time is skipped to the next moment when anything could be due.
 */
export async function comeToRest(stage: Stage): Promise<CampaignStatus[]> {
  const beganAtMs = stage.now();
  let awakeMs = 0;
  let hadLastChance = false;
  // An open call may yet add work.
  let waiting = stage.openCalls.size > 0 || (await anyWorkWaits(stage));
  while (waiting) {
    awakeMs += await whileSending(stage, maxAwakeMs - awakeMs);
    waiting = await anyWorkWaits(stage);
    if (awakeMs < maxAwakeMs) stage.evidence.idles.push({ fromMs: stage.now() - stillMsOf(stage), toMs: stage.now() });
    const dueAtMs = nextDueAtMs(stage, beganAtMs);
    if (!waiting || awakeMs >= maxAwakeMs || (dueAtMs === undefined && hadLastChance)) break;
    hadLastChance = dueAtMs === undefined;
    if (dueAtMs === undefined) await stage.wait(lastChanceMs);
    else await wakeFor(stage, dueAtMs);
  }
  const campaigns = await (await stage.observer()).campaigns();
  stage.evidence.rests.push({ atMs: stage.now(), campaigns });
  return campaigns;
}

/** The processes wake a little early, so that what would go before its time shows. */
async function wakeFor(stage: Stage, atMs: number): Promise<void> {
  const { renewMs } = stage.evidence.terms;
  const asleepMs = atMs - renewMs - stage.now();
  if (asleepMs > 2 * renewMs) await skipTime(stage, asleepMs);
  await stage.wait(atMs - stage.now());
}

async function anyWorkWaits(stage: Stage): Promise<boolean> {
  const observer = await stage.observer();
  const { launches, submissions } = stage.evidence;
  const campaigns = launches.length > 0 ? await observer.campaigns() : [];
  if (campaigns.some(({ state, pending }) => pending > 0 && !waitingStates.includes(state))) return true;
  return submissions.length > 0 && (await observer.pendingSingles()) > 0;
}

/** Workers that have anything to send are never silent for this long. */
function stillMsOf({ evidence }: Stage): number {
  const { renewMs, maxUnrecordedMs, rampMs, quotaPerMinute } = evidence.terms;
  // A ramp begins at about 1% of the quota.
  const slowestGapMs = rampMs === 0 ? 0 : (110 * minuteMs) / quotaPerMinute;
  return 2 * renewMs + 2 * maxUnrecordedMs + slowestGapMs;
}

/** Waits until no request has been made or answered for a while. Returns how long that took. */
async function whileSending(stage: Stage, maxMs: number): Promise<number> {
  const stillMs = stillMsOf(stage);
  const fromMs = stage.now();
  for (let untilMs = fromMs + stillMs; untilMs > stage.now() && stage.now() - fromMs < maxMs; ) {
    await stage.wait(untilMs - stage.now());
    untilMs = stage.fcm.busyUntilMs + stillMs;
  }
  return stage.now() - fromMs;
}

/** The earliest and the latest time for a retry of the last request that calls for one. */
function retryTimesMs({ evidence: { requests } }: Stage): number[] {
  const last = requests.findLast(isRetryable);
  const own = requests.filter(({ message, target }) => message === last?.message && target === last.target);
  if (!last || own.at(-1) !== last) return [];
  const { minMs, maxMs } = retryWait(last, own.filter(isRetryable).length);
  return [minMs, maxMs + dueRoundingMs].map((ms) => last.answeredAtMs + ms);
}

/** After trouble, other retries, probes and leases come due at times that are not known, so the steps double. */
function nextDueAtMs(stage: Stage, beganAtMs: number): number | undefined {
  const nowMs = stage.now();
  const sinceTroubleMs = nowMs - Math.max(beganAtMs, stage.fcm.troubledAtMs, stage.fcm.busyUntilMs);
  const times = stage.appointments.map((next) => next(nowMs)).filter((atMs) => atMs > nowMs);
  const retries = retryTimesMs(stage).filter((atMs) => atMs > nowMs);
  if (retries.length > 0) times.push(...retries);
  else if (sinceTroubleMs < longestRetryMs) times.push(nowMs + Math.max(15_000, 2 * sinceTroubleMs));
  const first = Math.min(...times);
  return Number.isFinite(first) ? Math.ceil(first) : undefined;
}

/** Reads all that the product says of every row, and empties the webhooks' queues. */
export async function read(stage: Stage): Promise<void> {
  const observer = await stage.observer();
  const { submissions, readings } = stage.evidence;
  const campaigns: Reading['campaigns'] = [];
  for (const status of await observer.campaigns())
    campaigns.push({ status, results: await stage.rows.results(observer, status) });
  for (const { status, results } of stage.evidence.deletions)
    if (!campaigns.some((listed) => listed.status.id === status.id)) campaigns.push({ status, results, deleted: true });
  const singles: Reading['singles'] = new Map();
  for (const id of submissions.flatMap(({ call }) => call.answer?.id ?? [])) singles.set(id, await observer.single(id));
  const pendingSingles = submissions.length > 0 ? await observer.pendingSingles() : 0;
  readings.push({
    atMs: stage.now(),
    campaigns,
    singles,
    pendingSingles,
    deadTokens: await observer.deadTokens(),
    keys: stage.evidence.otherChanges.length > 0 ? await observer.keys() : [],
    audit: await observer.audit(),
  });
  await deliverWebhooks(stage);
}

export async function deliverWebhooks(stage: Stage): Promise<void> {
  const { webhookEvents } = stage.evidence;
  if (!webhookEvents) return;
  await (await stage.observer()).deliverWebhooks((events) => {
    webhookEvents.push(...events);
    return true;
  });
}
