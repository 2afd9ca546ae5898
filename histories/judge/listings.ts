// The project's lists show what was put in them, and a plan of opt-outs names the campaigns that they cannot reach.
import { capsOf } from './caps.js';
import type { Bounds } from './doubts.js';
import type { Call, Span } from './evidence.js';
import type { Breach, Campaign, Check, Facts } from './facts.js';
import type { Lists } from './readings.js';
import { categoryOf, optOutOf } from './suppressions.js';

type Entries = [entry: string, Bounds][];

function* differences(what: string, listed: string[], expected: Entries): Generator<Breach> {
  for (const entry of listed)
    if (!expected.some(([one, { maybe }]) => one === entry && maybe)) yield { detail: `${what} has ${entry}` };
  for (const [entry, { surely }] of expected)
    if (surely && !listed.includes(entry)) yield { detail: `${what} lacks ${entry}` };
}

const optOutsDuring = (span: Span, facts: Facts) =>
  facts.evidence.suppressions.flatMap(({ names, category }) =>
    names.map((name) => ({ name, category, ...optOutOf(name, category, span, facts) })),
  );

/** Each cap with each `max` that it can have had. */
const capsDuring = (span: Span, facts: Facts) =>
  capsOf(facts).flatMap(({ category, perMs, changes }) => {
    const maxes = [...new Set(facts.doubts.valuesDuring(undefined, changes, span))];
    return maxes.flatMap((max) => (max ? { category, perMs, max, surely: maxes.length === 1, maybe: true } : []));
  });

function* wrongLists({ answer = {}, ...span }: Call<Lists>, facts: Facts): Generator<Breach> {
  const { optOuts, caps, categories, audiences } = answer;
  const { erasures, otherChanges, savedAudiences } = facts.evidence;
  const [expectedOptOuts, expectedCaps] = [optOutsDuring(span, facts), capsDuring(span, facts)];
  // An erased person's opt-outs are listed under a hash.
  if (optOuts && erasures.length === 0)
    yield* differences(
      'the list of opt-outs',
      optOuts.map(({ who, category }) => `${who} (${category})`),
      expectedOptOuts.map((one) => [`${one.name} (${one.category ?? null})`, one]),
    );
  if (caps)
    yield* differences(
      'the list of caps',
      caps.map(({ category, max, perMs }) => `${max} in ${perMs} ms (${category})`),
      expectedCaps.map((one) => [`${one.max} in ${one.perMs} ms (${one.category ?? null})`, one]),
    );
  const ofCampaigns = facts.last.campaigns.map(({ status, deleted }) => ({ ...status, surely: !deleted, maybe: true }));
  if (categories)
    yield* differences(
      'the list of categories',
      categories,
      [...expectedOptOuts, ...expectedCaps, ...ofCampaigns].flatMap(
        (one): Entries => (one.category ? [[one.category, one]] : []),
      ),
    );
  const [{ name = '' } = {}] = savedAudiences;
  const removals = otherChanges.filter(({ action }) => action === 'removeAudience');
  const sizes = facts.doubts.valuesDuring<number | undefined>(
    undefined,
    [
      ...savedAudiences.map(({ people, call }) => ({ value: people.length, call })),
      ...removals.map(({ call }) => ({ value: undefined, call })),
    ],
    span,
  );
  const size = audiences?.find((one) => one.name === name)?.total;
  if (audiences && !sizes.includes(size))
    yield { detail: `the audience "${name}" is listed with ${size ?? 'no'} rows` };
}

export const listsAreTrue: Check = {
  promise: 'The opt-outs, caps, categories and saved audiences are those that were set',
  *breaches(facts) {
    for (const call of facts.evidence.listings) yield* wrongLists(call, facts);
  },
};

/** Whether it was unfinished throughout the call, and has no user ids. */
function outOfReach(campaign: Campaign, call: Call, facts: Facts): Bounds {
  const { order, call: launch } = campaign.launch;
  const rows = [...facts.deliveries].flatMap(({ rows }) => rows.filter((row) => row.campaign === campaign));
  const lacksIds = [...campaign.listed.values()].flat().every(({ userId }) => userId === undefined);
  const wentOn = facts.evidence.requests.some(({ message, atMs }) => message === order.message && atMs > call.toMs);
  const isAlone = facts.campaigns.every((other) => other === campaign || other.launch.order.message !== order.message);
  const isStated = 'people' in order.to && order.to.userIds !== undefined;
  return {
    surely: isStated && isAlone && wentOn && launch.toMs < call.fromMs && campaign.status.state === 'finished',
    maybe: lacksIds && (rows.length === 0 || rows.some(({ settledByMs }) => settledByMs >= call.fromMs)),
  };
}

export const optOutPlansAreTrue: Check = {
  promise: 'A plan of opt-outs names the unfinished campaigns that have no user ids',
  *breaches(facts) {
    for (const { by, category, call } of facts.evidence.forgotten.length > 0 ? [] : facts.evidence.optOutPlans) {
      if (!call.answer || by !== 'user id') continue;
      const covered = facts.campaigns.filter(
        (one) => !one.launch.order.dryRun && (category ?? categoryOf(facts, one)) === categoryOf(facts, one),
      );
      const expected: Entries = covered.map((one) => [one.status.id, outOfReach(one, call, facts)]);
      yield* differences(`the plan at @${call.fromMs}`, call.answer.unreachable, expected);
    }
  },
};
