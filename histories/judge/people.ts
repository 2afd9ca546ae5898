// Users think of people: each gets what the list, the filter and the exclusions say, and the plan said so beforehand.
import { saysDead } from './answers.js';
import { wasKnownDead } from './dead.js';
import { mayBeErased } from './erasure.js';
import type { Planning } from './evidence.js';
import { exclusionsOf } from './exclusions.js';
import type { Check, Facts } from './facts.js';
import { byTarget, isSkippedAtReading, passesFilter, readingSkips } from './lists.js';
import type { Recipient } from './orders.js';
import { hasMissed } from './schedule.js';
import { optOutsDuring, userOptOutsDuring } from './suppressions.js';

export const everyDeviceHasItsTurn: Check = {
  promise: "Each of a person's devices is a recipient once, unless it is filtered or excluded",
  *breaches(facts) {
    for (const { status, launch, corrects, results, listed } of facts.campaigns) {
      if (corrects || 'campaign' in launch.order.to) continue;
      const excludes = exclusionsOf(launch, facts);
      for (const [target, rows] of byTarget(results)) {
        if (rows.some(({ erased }) => erased) && !('people' in launch.order.to && target !== '')) continue;
        const own = listed.get(target) ?? [];
        const passes = own.some((row) => passesFilter(launch.order, row));
        const { surely, maybe } = excludes(own);
        // A device that is both dead and excluded may be skipped for either.
        const { length } = rows.filter((row) => !isSkippedAtReading(row) && !(surely && row.reason === 'known-dead'));
        if (length === 0 ? !passes || maybe : length === 1 && passes && !surely) continue;
        const owners = own.map(({ userId }) => userId ?? 'nobody');
        const ends = rows.map(({ outcome, reason }) => reason ?? outcome);
        yield { detail: `${target}, of ${owners.join(' and ')}, is ${ends.join(' and ')} in "${status.id}"` };
      }
    }
  },
};

/** The lists that a plan can have been made from. */
function listsOf({ order: { to }, call }: Planning, facts: Facts): Recipient[][] {
  if ('people' in to) return [to.people];
  return 'saved' in to ? facts.savedLists(to.saved, call) : [];
}

/** The fewest and the most that a plan of this list may say it will send to. */
function toSendBounds(list: Recipient[], { order, call }: Planning, facts: Facts): [min: number, max: number] {
  const { requests } = facts.evidence;
  const mayBeDead = new Set(
    requests.filter((one) => one.atMs <= call.toMs && saysDead(one)).map(({ target }) => target),
  );
  const bounds: [number, number] = [0, 0];
  const excludes = exclusionsOf({ order, call }, facts);
  for (const [target, rows] of byTarget(list)) {
    const recipient = rows.find((row) => passesFilter(order, row));
    if (!recipient) continue;
    const leftOut = [excludes(rows), optOutsDuring(call, rows, order.category, facts)];
    // An erasure takes rows out of a saved audience, and tokens off the dead list.
    if (mayBeErased(target, facts, call.toMs)) {
      if (!leftOut.some(({ surely }) => surely) || 'saved' in order.to) bounds[1]++;
      continue;
    }
    const missedBy = (atMs: number) => hasMissed(order, recipient.offsetMinutes, atMs);
    if (!leftOut.some(({ maybe }) => maybe) && !mayBeDead.has(target) && !missedBy(call.toMs)) bounds[0]++;
    if (!leftOut.some(({ surely }) => surely) && !wasKnownDead(target, call, facts.evidence) && !missedBy(call.fromMs))
      bounds[1]++;
  }
  return bounds;
}

export const plansAreTrue: Check = {
  promise: 'A plan says how many will be sent to',
  *breaches(facts) {
    const { plans, launches } = facts.evidence;
    const shown = launches.map(({ order, call }) => ({ order, call: { ...call, answer: call.answer?.plan } }));
    for (const planning of [...plans, ...shown]) {
      const { order, call } = planning;
      const plan = call.answer;
      const lists = listsOf(planning, facts);
      if (!plan || lists.length === 0) continue;
      const bounds = lists
        .filter(({ length }) => length === plan.total)
        .map((list) => toSendBounds(list, planning, facts));
      if (!bounds.some(([min, max]) => min <= plan.toSend && plan.toSend <= max))
        yield {
          detail: `the plan of ${order.message} at @${call.fromMs} is ${JSON.stringify(plan)}, and not for ${bounds[0]?.join(' to ') ?? 'its list'}`,
        };
    }
  },
};

export const plansAreCarriedOut: Check = {
  promise: 'A campaign skips whom its plan said that it would',
  *breaches({ campaigns }) {
    for (const { status, launch, corrects, results } of campaigns) {
      const plan = launch.call.answer?.plan;
      if (!plan || corrects || results.length === 0) continue;
      for (const reason of readingSkips) {
        const [planned, count] = [plan.skipped[reason] ?? 0, results.filter((row) => row.reason === reason).length];
        if (planned !== count)
          yield { detail: `"${status.id}" has ${count} ${reason} rows, and its plan had ${planned}` };
      }
    }
  },
};

export const listsAreRefusedOnlyInDoubt: Check = {
  promise: 'A list is refused if, and only if, an opt-out or an exclusion could miss its person',
  *breaches(facts) {
    for (const { order, call } of facts.evidence.launches) {
      const { to, exclude, category } = order;
      if (!('people' in to)) continue;
      const optOuts = userOptOutsDuring(call, category, facts);
      const lacksIds = to.userIds === 'absent';
      const excludesNobody = exclude?.by === 'user id' && to.people.every(({ userId }) => userId === undefined);
      // A rerun takes no list. The opt-out itself has said which unfinished campaigns it cannot reach.
      if (call.answer && ((lacksIds && optOuts.surely && !call.answer.resumed) || excludesNobody))
        yield { detail: `${order.message} has no user ids, and was taken at @${call.toMs}` };
      const mayBeTooLate = order.atLocalDay !== undefined || (order.atMs ?? call.toMs) < call.toMs;
      if (call.error === 'invalid-input' && !(lacksIds && optOuts.maybe) && !excludesNobody && !mayBeTooLate)
        yield { detail: `${order.message} was refused at @${call.toMs}` };
    }
  },
};
