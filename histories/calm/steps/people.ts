// Opt-outs, caps, erasure, saved audiences and dead tokens.
import type { Setup } from '../../history.js';
import type { Names } from '../../judge/orders.js';
import * as audiences from '../../model/audiences.js';
import * as caps from '../../model/caps.js';
import { erase as eraseFromModel } from '../../model/erasure.js';
import { setOptedOut } from '../../model/opt-outs.js';
import { type Cap, Unsure } from '../../model/state.js';
import { drawNaming, eachDevice, namesOf, type Range } from '../../people.js';
import { deliverWebhooks } from '../../rest.js';
import { type Drawing, step } from '../step.js';
import { capPeriodsMs } from '../time.js';
import { listOf } from './launching.js';

interface Who extends Range {
  namedBy: Names['by'];
}

const drawWho = (drawing: Drawing): Who => ({ ...drawing.someone(), namedBy: drawNaming(drawing.dice, drawing.setup) });

function namesIn(who: Who, setup: Setup): Names {
  const names = namesOf(who, who.namedBy, setup);
  if (names.names.length === 0) throw new Unsure();
  return names;
}

interface OptOutArgs {
  who: Who;
  category?: string;
  optedOut: boolean;
}

const optOutsSoFar = new WeakMap<Drawing, OptOutArgs[]>();

export const optOut = step<OptOutArgs>({
  name: 'opt out',
  suitsTakeover: true,
  draw(drawing) {
    const all = optOutsSoFar.get(drawing) ?? [];
    const earlier = drawing.maybe(0.4, drawing.recent(all));
    const category = drawing.maybe(0.6, drawing.category());
    if (earlier) return { ...earlier, optedOut: drawing.dice.chance(0.15), ...drawing.maybe(0.25, { category }) };
    const args = { who: drawWho(drawing), category, optedOut: true };
    optOutsSoFar.set(drawing, [...all, args]);
    return args;
  },
  expect: (model, { who, category, optedOut }, setup) => ({
    changed: setOptedOut(model, namesIn(who, setup).names, category, optedOut),
  }),
  call: ({ product, stage }, { who, category, optedOut }) =>
    product.setSuppressed(namesIn(who, stage.setup), category, optedOut),
});

export const changeCap = step<Omit<Cap, 'max'> & { max?: number }>({
  name: 'cap',
  draw(drawing) {
    const { dice, model } = drawing;
    const earlier = model.caps.length > 0 && dice.chance(0.5) && dice.pick(model.caps);
    if (earlier) return { ...earlier, max: drawing.maybe(0.4, earlier.max + 1) };
    return {
      category: drawing.maybe(0.7, drawing.category()),
      perMs: dice.pick(capPeriodsMs),
      max: dice.pick([1, 1, 2]),
    };
  },
  expect(model, cap) {
    const isSet = model.caps.some(({ category, perMs }) => category === cap.category && perMs === cap.perMs);
    if (cap.max === undefined && !isSet) throw new Unsure();
    caps.changeCap(model, cap);
  },
  call: ({ product }, cap) => product.changeCap(cap),
});

export const erase = step<{ who: Who }>({
  name: 'erase',
  suitsTakeover: true,
  draw: (drawing) => ({ who: drawWho(drawing) }),
  expect: (model, { who }, setup) => eraseFromModel(model, namesIn(who, setup).names),
  async call({ calls, stage }, { who }) {
    // An erasure takes their undelivered events with it.
    await deliverWebhooks(stage);
    return calls.erase(namesIn(who, stage.setup).names);
  },
});

export const planErasure = step<{ who: Who }>({
  name: 'plan an erasure',
  isQuestion: true,
  draw: (drawing) => ({ who: drawWho(drawing) }),
  expect: (model, { who }, setup) => eraseFromModel(model, namesIn(who, setup).names, true),
  call: ({ calls, stage }, { who }) => calls.planErasure(namesIn(who, stage.setup).names),
});

export const saveAudience = step<{ people: Range; force: boolean }>({
  name: 'save',
  draw: (drawing) => ({ people: drawing.list(), force: drawing.dice.chance(0.3) }),
  expect: (model, { people, force }, setup) => audiences.saveAudience(model, 'everyone', listOf(people, setup), force),
  call: ({ product, stage }, { people, force }) =>
    product.saveAudience('everyone', { people: listOf(people, stage.setup) }, force),
});

export const removeAudience = step({
  name: 'remove a saved audience',
  draw: ({ model }) => (model.saved.size > 0 ? {} : undefined),
  expect: (model) => audiences.removeAudience(model, 'everyone'),
  call: ({ product }) => product.removeAudience('everyone'),
});

const targetsOf = (range: Range | undefined, setup: Setup) =>
  range && eachDevice(range, setup).map(({ target }) => target);

export const clearDead = step<{ who?: Range }>({
  name: 'clear dead tokens',
  draw: (drawing) => (drawing.model.dead.size > 0 ? { who: drawing.maybe(0.6, { first: 0, count: 5 }) } : undefined),
  expect: (model, { who }, setup) => audiences.clearDead(model, targetsOf(who, setup)),
  call: ({ product, stage }, { who }) => product.clearDeadTokens(targetsOf(who, stage.setup)),
});
