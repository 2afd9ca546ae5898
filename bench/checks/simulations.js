// Congestion control, judged by what the model of FCM saw. Prints the worst figure over the seeds; exits 1 on a miss.
//   node bench/checks/simulations.js [seeds = 20] [quota a minute = 12000] [names to run, as a pattern]
import { fileURLToPath } from 'node:url';
import { seededRandom } from '../../dist/emulator/index.js';
import { envelopeOf } from '../../dist/policy/ramp.js';
import { playPushpace } from '../../dist/simulator/pushpace.js';
import { playRollout, rolloutScenarios } from '../../dist/simulator/rollouts.js';
import { checkScenario, messagesIn } from '../../dist/simulator/scenario.js';
import { targetOf, unhurried, worldFor } from '../../dist/simulator/stage.js';

const atMost = (limit, value) => ({ value, limit, margin: limit - value });
const atLeast = (limit, value) => ({ value, limit, margin: value - limit });
const sum = (counts) => counts.reduce((total, count) => total + count, 0);
const mean = (counts, from, to) => sum(counts.slice(from, to)) / (to - from);
const targetIn = (body) => /"(?:fid|token)":"(.+?)"/.exec(body)[1];
const ceilingOf = (quota) => envelopeOf(quota, 60_000).ceiling;

/** One campaign, by default too large to end in time. `prepare` may watch the world. */
async function play(seed, quota, minutes, file, { prepare = () => {}, renewMs = 500 } = {}) {
  const scenario = checkScenario({
    duration: `${minutes}m`,
    settings: { quotaPerMinute: quota, quietWindows: false },
    campaigns: [{ recipients: quota * minutes }],
    ...file,
  });
  const world = worldFor(scenario, seed, { ...unhurried, renewMs, leaseMs: 10 * renewMs });
  prepare(world);
  const run = await playPushpace(scenario, world);
  return { ...run, refusedShare: (run.errors + run.throttled) / run.requests };
}

/** `seenAfter` is how many seconds a failure takes to show. */
const outage =
  (fault, seenAfter = 0) =>
  async (seed, quota, timing) => {
    const from = 70 + (seed % 20);
    const to = from + 600;
    const run = await play(
      seed,
      quota,
      40,
      {
        campaigns: [{ recipients: quota * 4 }],
        periods: [{ from: `${from}s`, to: `${to}s`, errors: 1, ...fault }],
      },
      timing,
    );
    const { requests, accepted } = run.perSecond;
    const ceiling = ceilingOf(quota);
    // Long enough to hold ten requests at 1% of the ceiling.
    const span = Math.ceil(1000 / ceiling);
    const first = from + seenAfter + 10;
    const loads = Array.from({ length: to - first - span }, (_, at) => mean(requests, first + at, first + at + span));
    const back = accepted.findIndex((_, second) => second > to && mean(accepted, second, second + 5) >= 0.97 * ceiling);
    return {
      'load from 10 s on, of the ceiling': atMost(0.01, Math.max(...loads) / ceiling),
      'seconds back to full rate': atMost(90, back < 0 ? Number.POSITIVE_INFINITY : back - to),
      lost: atMost(0, quota * 4 - run.accepted),
    };
  };

async function longOutage(seed, quota) {
  const firstTriedMs = new Map();
  let endMs = 0;
  let longestMs = 0;
  const file = { campaigns: [{ recipients: quota * 2 }], periods: [{ from: '30s', errors: 1, retryAfter: '300s' }] };
  const prepare = ({ fcm }) =>
    fcm.watchers.push((body, { status }, atMs) => {
      const token = targetIn(body);
      if (status !== 200 && !firstTriedMs.has(token)) firstTriedMs.set(token, atMs);
      longestMs = Math.max(longestMs, atMs - (firstTriedMs.get(token) ?? atMs));
      endMs = atMs;
    });
  // Renewals are most of the cost of a quiet hour, and nothing here depends on a second or two.
  const run = await play(seed, quota, 71, file, { prepare, renewMs: 4000 });
  const triedBefore = (minutes) => [...firstTriedMs.values()].filter((ms) => ms < endMs - minutes * 60_000).length;
  return {
    'failing for an hour and not given up': atMost(0, triedBefore(61) - run.givenUp),
    // A row whose next retry would come after its hour is given up at once, which is 15 minutes early at most.
    'given up too soon, or untried': atMost(0, run.givenUp - triedBefore(44)),
    'minutes that a row was retried for': atMost(60, longestMs / 60_000),
    'still pending, of all': atLeast(0.5, run.pending / (quota * 2)),
  };
}

const overload = (share, period) => async (seed, quota, timing) => {
  const capacity = Math.round(ceilingOf(quota) * share);
  // On odd seeds it strikes at full rate, and on even ones the ramp runs into it.
  const from = seed % 2 ? 70 + (seed % 20) : 0;
  const run = await play(seed, quota, 6, { periods: [{ from: `${from}s`, capacity, ...period }] }, timing);
  return {
    'accepted, of the capacity': atLeast(0.85, mean(run.perSecond.accepted, 90, 360) / capacity),
    refused: atMost(0.05, run.refusedShare),
  };
};

async function steadyErrors(seed, quota, timing) {
  const run = await play(seed, quota, 5, { periods: [{ from: seed % 2 ? '80s' : '0s', errors: 0.08 }] }, timing);
  return { 'accepted, of the ceiling': atLeast(0.7, mean(run.perSecond.accepted, 60, 300) / ceilingOf(quota)) };
}

const sharedQuota = (otherSenderShare, quotaRetryAfter, minShare) => async (seed, quota, timing) => {
  const run = await play(seed, quota, 15, { fcm: { quotaRetryAfter }, periods: [{ otherSenderShare }] }, timing);
  const { accepted, throttled } = run.perSecond;
  const rest = (quota / 60) * (1 - otherSenderShare);
  const minutesWith429 = new Set(throttled.flatMap((count, at) => (count > 0 && at >= 300 ? Math.floor(at / 60) : [])));
  return {
    'accepted in minutes 5 to 15, of the rest': atLeast(minShare, mean(accepted, 300, 900) / rest),
    '429s': atMost(0.01, run.refusedShare),
    'of those ten minutes, with a 429': atMost(2, minutesWith429.size),
  };
};

/** With no Retry-After. Twenty seeds cover the other sender's share in even steps, each with its own refill time. */
async function halfHourShared(seed, quota) {
  const otherSenderShare = 0.05 + (0.55 * ((seed - 1) % 20)) / 19;
  const run = await play(seed, quota, 30, { periods: [{ otherSenderShare }] });
  return {
    'accepted, of the rest': atLeast(0.8, sum(run.perSecond.accepted) / (30 * quota * (1 - otherSenderShare))),
    '429s': atMost(0.01, run.refusedShare),
    'requests past the ramp and its credit': atMost(0, pastRamp(run.perSecond.requests, quota)),
    'requests within 60 s of a 429': atMost(0, sentDuringHolds(run.perSecond)),
  };
}

/** Those in the second after a 429 may have been on their way. */
function sentDuringHolds({ requests, throttled }) {
  return sum(throttled.map((count, second) => (count > 0 ? sum(requests.slice(second + 2, second + 59)) : 0)));
}

function randomScenario(seed, quota) {
  const random = seededRandom(seed);
  const between = (low, high) => Math.floor(low + random() * (high - low));
  const pick = (...choices) => choices[between(0, choices.length)];
  const some = (least, most, make) => Array.from({ length: between(least, most + 1) }, make);
  const span = () => {
    const from = between(0, 200);
    return { from: `${from}s`, to: `${from + between(5, 90)}s` };
  };
  return checkScenario({
    start: new Date(Date.UTC(2027, 2, 1, 10, between(8, 18), between(0, 60))).toISOString(),
    duration: '40m',
    settings: { quotaPerMinute: quota },
    fcm: { dead: pick(0, 0.15), latency: pick('20ms', '70ms', '400ms'), quotaRetryAfter: pick(true, false) },
    campaigns: some(1, 3, () => ({
      recipients: between(quota / 10, quota),
      at: `${between(0, 120)}s`,
      priority: pick('bulk', 'bulk', 'normal'),
      ...pick({}, {}, { rate: quota / 200 }, { expires: '3m' }),
    })),
    singles: some(0, 1, () => ({ perSecond: quota / 1000, priority: pick('urgent', 'normal'), ...span() })),
    periods: some(1, 3, () => ({
      ...span(),
      answer: pick('unavailable', 'internal', 'overloaded', 'bare-429', 'hang', 'cut', 'html-502'),
      ...pick(
        { errors: pick(0.02, 0.2, 0.6, 1), ...pick({}, { retryAfter: '45s' }) },
        { capacity: between(quota / 600, quota / 60) },
        { otherSenderShare: pick(0.3, 0.8) },
        { latency: pick('2s', '12s') },
      ),
    })),
  });
}

async function invariants(seed, quota) {
  const scenario = randomScenario(seed, quota);
  const world = worldFor(scenario, seed, {});
  const [held, notBeforeMs, finished] = [new Set(), new Map(), new Set()];
  const seen = { early: 0, inQuiet: 0, afterOutcome: 0, accepted: 0 };
  for (const { first, recipients, priority } of numbered(scenario))
    for (let at = 0; priority === 'bulk' && recipients > 1000 && at < recipients; at++) held.add(targetOf(first + at));
  world.fcm.watchers.push((body, { kind, status, headers, latencyMs }, atMs) => {
    const token = targetIn(body);
    if (atMs < (notBeforeMs.get(token) ?? 0)) seen.early++;
    if (held.has(token) && (atMs + 120_000) % 900_000 < 240_000) seen.inQuiet++;
    if (finished.has(token)) seen.afterOutcome++;
    if (status === 200) seen.accepted++;
    if (status === 200 || status === 404) finished.add(token);
    const askedMs = 1000 * Number(headers['retry-after'] ?? (status === 429 ? 60 : 0));
    notBeforeMs.set(token, atMs + (kind === 'hang' ? 15_000 : latencyMs) + Math.max(10_000, askedMs));
  });
  const run = await playPushpace(scenario, world);
  return {
    'busiest 60 s, of the quota': atMost(1, run.peakPerMinute / quota),
    'requests past the ramp and its credit': atMost(0, pastRamp(run.perSecond.requests, quota)),
    'early retries': atMost(0, seen.early),
    'held requests in a quiet window': atMost(0, seen.inQuiet),
    'requests after an outcome': atMost(0, seen.afterOutcome),
    'accepted, against the ledger': atMost(0, Math.abs(run.accepted - seen.accepted)),
    'without one outcome': atMost(0, Math.abs(messagesIn(scenario) - run.accepted - run.dead - run.givenUp)),
  };
}

/** Each campaign with the number of its first recipient. */
function numbered({ campaigns, singles }) {
  let first = 0;
  return campaigns
    .toSorted((a, b) => a.at - b.at)
    .map((campaign) => {
      const before = first + messagesIn({ campaigns: [], singles, duration: campaign.at });
      first += campaign.recipients;
      return { ...campaign, first: before };
    });
}

/** The most that any second lies above a ramp from an earlier one. A dip of a few seconds is no new start. */
function pastRamp(requests, quota) {
  const { ceiling, floor, slope } = envelopeOf(quota, 60_000);
  let allowed = floor;
  let worst = Number.NEGATIVE_INFINITY;
  requests.forEach((count, second) => {
    allowed = Math.min(allowed, Math.max(floor, ...requests.slice(Math.max(0, second - 5), second))) + slope;
    // Counts are whole and seconds are cut anywhere, which is worth a few seconds of slope and two requests.
    worst = Math.max(worst, count - allowed - 3 * slope - 2 - ceiling * 0.05);
  });
  return worst;
}

/** Each is run for every seed. Most take a third argument, `{ renewMs }`, with which the tests save time. */
export const checks = {
  outage: outage({}),
  'outage, black hole': outage({ answer: 'hang' }, 15),
  'outage, 429 for all': outage({ answer: 'bare-429' }),
  'outage of 70 minutes': longOutage,
  'capacity 50%': overload(0.5),
  'capacity 20%': overload(0.2),
  'capacity 80%, as 429': overload(0.8, { answer: 'overloaded' }),
  'errors 8%': steadyErrors,
  'other sender 40%': sharedQuota(0.4, false, 0.8),
  'other sender 40%, Retry-After': sharedQuota(0.4, true, 0.8),
  'other sender 10%, Retry-After': sharedQuota(0.1, true, 0.8),
  'other sender 70%': sharedQuota(0.7, false, 0.7),
  'other sender 5% to 60%, for half an hour': halfHourShared,
  invariants,
};

async function timed(limitSeconds, work) {
  const startMs = performance.now();
  const figures = await work();
  return { ...figures, 'real seconds': atMost(limitSeconds, (performance.now() - startMs) / 1000) };
}

const million = (options, seconds) => () =>
  timed(30, async () => {
    const run = await play(1, 600_000, 65, { campaigns: [{ recipients: 1e6, ...options }] });
    return {
      lost: atMost(0, 1e6 - run.accepted),
      [`finish, off ${seconds} s by`]: atMost(0.05, Math.abs(run.finishedMs / 1000 / seconds - 1)),
    };
  });

const rollout = (name, percent, holds) => () =>
  timed(60, async () => {
    const run = await playRollout(rolloutScenarios[name], 1);
    const held = run.events.filter(({ type }) => type === 'held').length;
    return {
      [`share, off ${percent}% by`]: atMost(0, Math.abs(run.percent - percent)),
      [`holds, off ${holds} by`]: atMost(0, Math.abs(held - holds)),
    };
  });

/** Each is run once, at its own size. */
const timedChecks = {
  'a million at the default quota': million({}, 135),
  'a million over an hour': million({ spread: '1h' }, 3600),
  rollout: rollout('rollout', 100, 0),
  'rollout, degraded': rollout('rollout-degraded', 25, 1),
  'rollout, blip': rollout('rollout-blip', 100, 1),
  'rollout, dead tokens': rollout('rollout-dead-tokens', 100, 0),
};

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [seeds = 20, quota = 12_000, pattern = ''] = process.argv.slice(2);
  for (const [name, check] of Object.entries({ ...checks, ...timedChecks })) {
    if (!new RegExp(pattern).test(name)) continue;
    const worst = {};
    for (let seed = 1; seed <= (name in checks ? Number(seeds) : 1); seed++)
      for (const [label, figure] of Object.entries(await check(seed, Number(quota))))
        if (!(figure.margin >= worst[label]?.margin)) worst[label] = { ...figure, seed };
    console.log(name);
    for (const [label, { value, limit, margin, seed }] of Object.entries(worst)) {
      console.log(`  ${margin >= 0 ? 'ok  ' : 'MISS'} ${label}: ${+value.toFixed(4)} (limit ${limit}, seed ${seed})`);
      if (!(margin >= 0)) process.exitCode = 1;
    }
  }
}
