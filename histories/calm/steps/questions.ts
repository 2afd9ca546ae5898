// Lookups, exports and lists, through the history's interface.
import type { Setup } from '../../history.js';
import type { Names, Outcome } from '../../judge/orders.js';
import { minuteMs } from '../../judge/schedule.js';
import { mayBeRemoved } from '../../model/singles.js';
import { isPending, type Model, named, Unsure } from '../../model/state.js';
import { deliveryOf, isFoundBy, lookupOf, resultOf } from '../../model/views.js';
import { drawNaming, namesOf } from '../../people.js';
import { allOf } from '../../questions.js';
import { type Drawing, step } from '../step.js';
import { roundStartMs } from '../time.js';

/** A device and how it is named, or a single send's key. */
type Who = { device: number; namedBy: Names['by'] } | string;

const drawWho = (drawing: Drawing): Who => ({
  device: drawing.someone().first,
  namedBy: drawNaming(drawing.dice, drawing.setup),
});

function nameOf(who: Who, setup: Setup): string {
  const [name] = typeof who === 'string' ? [who] : namesOf({ first: who.device, count: 1 }, who.namedBy, setup).names;
  // Not every device has every kind of name.
  if (name === undefined) throw new Unsure();
  return name;
}

/** It falls after all of the round before. */
const lastRoundMs = (model: Model) => roundStartMs(model) - 5 * minuteMs;

export const lookup = step<{ who: Who; lastRoundOnly?: boolean; limit?: number }>({
  name: 'lookup',
  isQuestion: true,
  draw(drawing) {
    const keyed = drawing.recent(
      drawing.model.singles.filter(({ order }) => order.key?.startsWith('key-') && order.via !== 'tokens'),
    );
    const who = drawing.maybe(0.15, keyed?.order.key) ?? drawWho(drawing);
    return { who, ...drawing.dice.pick([{}, {}, {}, { lastRoundOnly: true }, { limit: 2 }]) };
  },
  expect(model, { who, lastRoundOnly, limit }, setup) {
    const all = lookupOf(model, nameOf(who, setup), lastRoundOnly ? lastRoundMs(model) : 0);
    const { messages, savedRows } = all;
    if (limit === undefined) return { ...all, more: false };
    return {
      messages: { length: Math.min(limit, messages.length) },
      more: Math.max(messages.length, savedRows.length) > limit,
    };
  },
  call({ calls, stage, model }, { who, lastRoundOnly, limit }) {
    const since = lastRoundOnly ? (`${Math.round(stage.now() - lastRoundMs(model))}ms` as const) : undefined;
    return calls.lookup(nameOf(who, stage.setup), { since, limit });
  },
});

export const exportResults = step<{ campaign: string; outcomes?: (Outcome | 'pending')[]; who?: Who }>({
  name: 'export',
  isQuestion: true,
  draw(drawing) {
    const campaign = drawing.focus?.name;
    const outcomes = drawing.dice.pick<(Outcome | 'pending')[] | undefined>([
      ...[undefined, ['accepted'] as Outcome[]],
      ['skipped', 'dead'],
      ['pending', 'cancelled', 'failed'],
    ]);
    return campaign === undefined ? undefined : { campaign, outcomes, who: drawing.maybe(0.3, drawWho(drawing)) };
  },
  expect: (model, { campaign, outcomes, who }, setup) =>
    named(model, campaign)
      .rows.filter((row) => (outcomes?.includes(row.outcome) ?? true) && (!who || isFoundBy(nameOf(who, setup), row)))
      .map(resultOf),
  call: ({ calls, idOf, stage }, { campaign, outcomes, who }) =>
    allOf(calls.results(idOf(campaign), { outcomes, target: who && nameOf(who, stage.setup) })),
});

export const exportSingles = step<{ lastRoundOnly?: boolean }>({
  name: 'export single sends',
  isQuestion: true,
  draw: (drawing) => (drawing.model.singles.length > 0 ? { lastRoundOnly: drawing.maybe(0.5, true) } : undefined),
  expect(model, { lastRoundOnly }) {
    if (!lastRoundOnly && model.singles.some((one) => mayBeRemoved(model, one))) throw new Unsure();
    const sinceMs = lastRoundOnly ? lastRoundMs(model) : 0;
    return model.singles.flatMap(({ id, category, order, rows }) =>
      rows
        .filter((row) => !isPending(row) && (row.endedAtMs ?? 0) >= sinceMs)
        .map((row) => ({
          ...{ id, category, ...deliveryOf(row) },
          ...(order.dryRun && { dryRun: true }),
          ...(row.erased ? { userId: undefined } : { target: order.target, userId: order.userId }),
        })),
    );
  },
  call: ({ calls, model }, { lastRoundOnly }) =>
    allOf(calls.singleResults({ sinceMs: lastRoundOnly ? lastRoundMs(model) : undefined })),
});

export const lists = step<{ category?: string; lastRoundOnly?: boolean }>({
  name: 'lists',
  isQuestion: true,
  draw: (drawing) => ({ category: drawing.maybe(0.3, 'offers'), lastRoundOnly: drawing.maybe(0.3, true) }),
  expect(model, { category, lastRoundOnly }) {
    const optOuts = model.optOuts.filter((one) => category === undefined || one.category === category);
    const dead = [...model.dead].filter(([, { atMs }]) => !lastRoundOnly || atMs >= lastRoundMs(model));
    return {
      optOuts: optOuts
        .toSorted((a, b) => Number(a.erased ?? false) - Number(b.erased ?? false))
        .map(({ who, category, erased }) => ({ category, ...(!erased && { who }) })),
      plainNames: optOuts.filter(({ erased }) => !erased).length,
      caps: model.caps,
      audiences: Array.from(model.saved, ([name, rows]) => ({ name, total: rows.length })),
      dead: dead.map(([target]) => ({ target })),
    };
  },
  async call({ calls, model }, { category, lastRoundOnly }) {
    const optOuts = await allOf(calls.allSuppressions({ category }));
    return {
      optOuts,
      plainNames: optOuts.filter(({ who }) => !who.startsWith('erased:')).length,
      caps: await calls.caps(),
      audiences: await calls.audiences(),
      dead: await allOf(calls.deadTokens({ sinceMs: lastRoundOnly ? lastRoundMs(model) : undefined })),
    };
  },
});
