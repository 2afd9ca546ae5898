// In a fleet with no faults the rate is what docs/pacing.md says, and no less.
import { kindOf } from './answers.js';
import type { Request, Span } from './evidence.js';
import type { Campaign, Check, Facts } from './facts.js';
import { faultlessUntilMs, waitsOnlyForTheRate } from './faultless.js';
import { during, fanoutsOf, isFlooded } from './lanes.js';
import type { Priority } from './orders.js';
import { ceilingOf, noLimit } from './rates.js';
import { rolloutChanges } from './rollouts.js';
import { isQuiet } from './schedule.js';
import { blackoutsIn, controlChanges, keepsQuiet } from './timing.js';

const slotMs = 250;
/** An idle worker renews once a second. */
const noticeMs = 1200;
const slotsJudgedTogether = 12;
/** Higher rates also depend on how fast rows are read. */
const highestJudged = 200;

/** Until FCM gives an answer that may slow or stop more than its own row. Only the engine's real intervals are judged. */
function healthyUntilMs(facts: Facts): number {
  const { requests, terms, rollouts, newRouteUnreachable } = facts.evidence;
  const splits = rollouts.some(({ use, region }) => region || (use === 'move' && terms.rampMs > 0));
  if (terms.renewMs > 500 || splits || newRouteUnreachable.length > 0) return 0;
  const overloaded = requests.find((request) => kindOf(request) === 'overload')?.target;
  const isHarmless = (request: Request) =>
    request.answeredAtMs - request.atMs <= 10 &&
    (['accepted', 'unregistered', 'refused', 'target-rate'].includes(kindOf(request)) ||
      (kindOf(request) === 'overload' && request.target === overloaded));
  return Math.min(faultlessUntilMs(facts), requests.find((request) => !isHarmless(request))?.atMs ?? facts.last.atMs);
}

/** The untried rows of one campaign, of single sends to devices, or of those to topics, in one lane. */
interface Queue {
  campaign?: Campaign;
  toTopics: boolean;
  priority: Priority;
  waits: Span[];
}

function queuesOf(facts: Facts): Queue[] {
  const queues = new Map<string, Queue>();
  for (const [row, { target, allRequests }] of facts.loneRows()) {
    const { campaign, priority, start, order, result } = row;
    const expiredMs = result?.outcome === 'expired' ? start.fromMs + (order.expiresMs ?? 0) - slotMs : 0;
    const wait = { fromMs: start.toMs + noticeMs, toMs: allRequests[0]?.atMs ?? expiredMs };
    const toTopics = target.startsWith('topic:');
    if (wait.toMs <= wait.fromMs || !waitsOnlyForTheRate(row, facts) || campaign?.launch.order.spreadMs) continue;
    if (!toTopics && isFlooded(target, facts)) continue;
    const name = `${campaign?.status.id} ${toTopics} ${priority}`;
    const queue = queues.get(name) ?? { campaign, toTopics, priority, waits: [] };
    queues.set(name, queue);
    queue.waits.push(wait);
  }
  return [...queues.values()];
}

/** The lowest ceiling that the fleet can have had in this time. */
function ceilingDuring(span: Span, facts: Facts): number {
  const set = facts.doubts.valuesDuring(null, controlChanges(facts, 'quotaPerMinute'), span);
  return ceilingOf(Math.min(...set.map((quota) => quota ?? facts.evidence.terms.quotaPerMinute)));
}

/** What the waiting rows' own limits surely allowed in this time, for each second. */
function demandDuring(span: Span, waiting: Queue[], ceiling: number, left: number, facts: Facts) {
  const { evidence, doubts } = facts;
  const blackouts = blackoutsIn(facts).filter(({ fromMs, toMs }) => fromMs <= span.toMs + 500 && toMs >= span.fromMs);
  const isQuietNow = isQuiet(span.fromMs) || isQuiet(span.toMs + 500);
  const lanes = { urgent: 0, normal: 0, bulk: 0 };
  const counted = new Set<unknown>();
  for (const lane of ['urgent', 'normal', 'bulk'] as const)
    for (const { campaign, toTopics } of waiting.filter(({ priority }) => priority === lane)) {
      if (
        counted.has(campaign ?? toTopics) ||
        (campaign && lane === 'bulk' && isQuietNow && keepsQuiet(campaign, facts))
      )
        continue;
      counted.add(campaign ?? toTopics);
      const changes = evidence.steerings
        .filter((one) => one.campaign === campaign?.status.id)
        .map(({ rate, call }) => ({ value: rate, call }));
      const rates = toTopics
        ? evidence.lives.map(fanoutsOf)
        : doubts.valuesDuring(campaign?.launch.order.rate, changes, span);
      lanes[lane] += Math.min(...rates.map((rate) => rate ?? noLimit));
    }
  const bulk = Math.min(lanes.bulk, ...blackouts.map(({ share }) => share * ceiling));
  const states = doubts.valuesDuring(undefined, rolloutChanges(facts), span);
  const limit = Math.min(...states.map((state) => state?.ceilingRps ?? noLimit));
  return { urgent: lanes.urgent, others: Math.min(lanes.normal + bulk, limit * left), limit };
}

const urgentRequestsOf = ({ deliveries }: Facts) =>
  [...deliveries].flatMap(({ rows, allRequests }) =>
    rows.some(({ priority }) => priority === 'urgent') ? allRequests : [],
  );

/** What urgent requests leave of a rollout's limit. When they begin, they are charged for a whole second at once. */
function leftBy(urgent: Request[], { fromMs, toMs }: Span): number {
  const recent = during(urgent, { fromMs: fromMs - 2000, toMs });
  const hasBegun = recent.some((one) => one.atMs - (urgent[urgent.indexOf(one) - 1]?.atMs ?? 0) > 100);
  return hasBegun ? 0 : recent.length > 0 ? 0.35 : 1;
}

export const theRateIsUsed: Check = {
  promise: 'While rows wait, the fleet sends as fast as its ceiling, its ramp and their own limits allow',
  *breaches(facts) {
    const { requests, lives } = facts.evidence;
    const { rampMs } = facts.evidence.terms;
    const untilMs = healthyUntilMs(facts);
    // Several workers leave some of the rate unused while they pass it between them.
    const queues = untilMs > 0 && lives.length === 1 ? queuesOf(facts) : [];
    const waits = queues.flatMap((queue) => queue.waits);
    const urgent = urgentRequestsOf(facts);
    const endMs = Math.min(untilMs, Math.max(...waits.map(({ toMs }) => toMs)));
    const slots: { all: number; others: number }[] = [];
    let rate = 0;
    let dipMs = 0;
    for (let fromMs = Math.min(...waits.map((wait) => wait.fromMs)); fromMs + slotMs <= endMs; fromMs += slotMs) {
      const toMs = fromMs + slotMs;
      const lately = { fromMs: fromMs - noticeMs, toMs };
      const ceiling = ceilingDuring(lately, facts);
      const waiting = queues.filter((queue) => queue.waits.some((wait) => wait.fromMs <= fromMs && wait.toMs >= toMs));
      const urgentPerSecond = (1000 * during(urgent, lately).length) / (noticeMs + slotMs);
      const demand = demandDuring(lately, waiting, ceiling, leftBy(urgent, lately), facts);
      // A worker hears at once of its own resume.
      const sinceResume = { fromMs: fromMs - 50, toMs };
      const isPaused = facts.doubts.valuesDuring(false, controlChanges(facts, 'paused'), sinceResume).some(Boolean);
      const wanted = isPaused ? 0 : demand.urgent + demand.others;

      rate = rampMs === 0 ? ceiling : Math.min(ceiling, Math.max(rate, ceiling / 100));
      const due = Math.min(rate, wanted, highestJudged);
      const isOwnLimit = !isPaused && demand.limit <= rate / 4 && urgentPerSecond < rate / 2;
      slots.push({ all: (due * slotMs) / 1000, others: isOwnLimit ? (demand.others * slotMs) / 1000 : 0 });
      dipMs = wanted < rate ? dipMs + slotMs : 0;
      if (dipMs > 1250) rate = Math.min(rate, wanted);
      else if (dipMs === 0 && rampMs > 0) rate += (0.99 * Math.min(ceiling, 10_000) * slotMs) / rampMs;

      const judged = slots.slice(-slotsJudgedTogether);
      const span = { fromMs: toMs - judged.length * slotMs, toMs };
      const all = during(requests, span).length;
      for (const [kind, sent] of [
        ['all', all],
        ['others', all - during(urgent, span).length],
      ] as const) {
        const expected = judged.reduce((sum, slot) => sum + slot[kind], 0);
        if (sent < 0.85 * expected - 3)
          yield {
            detail: `${sent} requests went from @${span.fromMs} to @${toMs}, in place of ${Math.round(expected)}`,
          };
      }
    }
  },
};

export const risesFollowTheRamp: Check = {
  promise: 'The rate rises from what is really being sent',
  *breaches(facts) {
    const { requests, terms, controls, lives, submissions } = facts.evidence;
    const isSteady =
      lives.length === 1 && submissions.length === 0 && controls.every(({ change }) => !change.quotaPerMinute);
    if (terms.rampMs === 0 || !isSteady) return;
    const ceiling = ceilingOf(terms.quotaPerMinute);
    const slope = (1000 * ceiling) / terms.rampMs;
    const untilMs = Math.min(healthyUntilMs(facts), requests.at(-1)?.atMs ?? 0);
    const counts: number[] = [];
    for (let fromMs = requests[0]?.atMs ?? untilMs; fromMs + 1000 <= untilMs; fromMs += 1000) {
      const { length } = during(requests, { fromMs, toMs: fromMs + 999 });
      // An unused rate takes two spells of 2 s or so to fall.
      const lately = Math.max(0, ...counts.slice(-7));
      if (length > 1.3 * lately + 2 * slope + 0.07 * ceiling + 3)
        yield { detail: `${length} requests went in the second from @${fromMs}, after at most ${lately}` };
      counts.push(length);
    }
  },
};

export const spreadsAreKept: Check = {
  promise: 'A campaign with a spread takes that long, ramp included',
  *breaches(facts) {
    const { requests, terms, controls, rollouts, steerings, lives } = facts.evidence;
    if (controls.length + rollouts.length + steerings.length + blackoutsIn(facts).length > 0 || lives.length > 1)
      return;
    for (const { status, launch } of facts.campaigns) {
      const { spreadMs, message, atMs, atLocalMinute, night, replaceKey, tagged } = launch.order;
      if (!spreadMs || atMs || atLocalMinute !== undefined || night || replaceKey || tagged) continue;
      const span = { fromMs: launch.call.fromMs, toMs: launch.call.toMs + 1.1 * spreadMs + 1200 };
      const own = requests.filter((request) => request.message === message);
      const isAlone = requests.every((request) => request.message === message || request.atMs > span.toMs);
      const room = (ceilingOf(terms.quotaPerMinute) * spreadMs * Math.min(1, spreadMs / terms.rampMs)) / 2000;
      if (
        !isAlone ||
        own.length !== status.accepted ||
        own.length < status.total ||
        own.length < 40 ||
        own.length > room
      )
        continue;
      const lastMs = own.at(-1)?.atMs ?? 0;
      const isEarly =
        lastMs < span.fromMs + 0.8 * spreadMs - (50 * spreadMs * ceilingOf(terms.quotaPerMinute)) / 1000 / own.length;
      if (healthyUntilMs(facts) > Math.min(lastMs, span.toMs) && (lastMs > span.toMs || isEarly))
        yield { detail: `${message} was spread over ${spreadMs} ms from @${span.fromMs}, and ended at @${lastMs}` };
    }
  },
};

export const urgentSinglesDoNotWait: Check = {
  promise: 'An urgent single send does not wait for its turn',
  *breaches(facts) {
    const { requests, terms, controls, lives, submissions, rollouts } = facts.evidence;
    if (terms.rampMs > 0 || controls.length > 0 || lives.length > 1 || rollouts.some(({ use }) => use === 'move'))
      return;
    const untilMs = healthyUntilMs(facts);
    for (const [row, { target, requests: own }] of untilMs > 0 ? facts.loneRows() : []) {
      const { submission, priority, start, name } = row;
      if (!submission || priority !== 'urgent' || !waitsOnlyForTheRate(row, facts) || isFlooded(target, facts))
        continue;
      const rivals = submissions.filter(
        ({ order, call }) =>
          order.priority === 'urgent' && call.fromMs < start.toMs + 100 && call.fromMs > start.fromMs - 5000,
      );
      const isConnected = during(requests, { fromMs: start.fromMs - 1000, toMs: start.fromMs }).length > 0;
      const sentMs = own[0]?.atMs ?? 0;
      if (rivals.length <= 2 && isConnected && sentMs < untilMs && sentMs > start.toMs + 30)
        yield { detail: `${name} was taken at @${start.toMs}, and went at @${sentMs}`, requests: own };
    }
  },
};
