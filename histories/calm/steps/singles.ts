// Single sends, their repeats under a key, and aborts.
import type { Setup } from '../../history.js';
import { isInstallationId } from '../../judge/lists.js';
import type { SingleOrder } from '../../judge/orders.js';
import * as singles from '../../model/singles.js';
import { pendingIn, type Single, Unsure } from '../../model/state.js';
import { relayedOf } from '../../model/views.js';
import { device } from '../../people.js';
import { type Drawing, step } from '../step.js';
import { lifetimesMs } from '../time.js';

interface Args extends Omit<SingleOrder, 'target' | 'userId'> {
  name: string;
  device: number;
  /** It says whose the device is. */
  hasUserId?: boolean;
  /** In the library it is a `send`, which waits for the outcome, and not an `enqueue`. */
  waits?: boolean;
}

function orderOf({ name: _, device: number, hasUserId, waits, ...options }: Args, setup: Setup): SingleOrder {
  const { target, userId } = device(number, setup);
  const via = options.via === 'tokens' && isInstallationId(target) ? 'batch' : options.via;
  return { ...options, target, userId: hasUserId ? userId : undefined, via };
}

const given = new WeakMap<Single, Args>();

function drawNew(drawing: Drawing): Args {
  const { dice, setup } = drawing;
  const name = drawing.newName('s');
  const via =
    setup.through === 'servers'
      ? dice.pick([undefined, 'batch', 'tokens', 'FCM-compatible', 'FCM-compatible'])
      : undefined;
  return {
    ...{ name, via, message: `m-${name}` },
    device: drawing.troubledDevice(),
    hasUserId: drawing.maybe(0.75, true),
    priority: dice.pick(['urgent', 'normal', 'normal', 'normal', 'bulk', 'bulk']),
    displayed: dice.chance(0.7),
    key: drawing.maybe(0.45, `key-${name}`),
    expiresMs: drawing.sometimes('deadlines', dice.pick(lifetimesMs)),
    atMostOnce: drawing.sometimes('at most once', true),
    dryRun: drawing.maybe(0.1, true),
    category: drawing.sometimes('categories', drawing.category()),
    replaceKey: drawing.sometimes('replace keys', dice.pick(['score', 'score', 'score', 'story']), 0.85),
    waits: setup.through === 'library' ? drawing.maybe(0.5, true) : undefined,
  };
}

function drawRepeat(drawing: Drawing): Args | undefined {
  const first = drawing.recent(drawing.model.singles.filter((one) => one.order.key && given.has(one)));
  const args = first && given.get(first);
  if (!args) return undefined;
  const changes = [{}, {}, { dryRun: !args.dryRun || undefined }, { device: args.device + 1 }, { message: 'other' }];
  return { ...args, ...drawing.dice.pick(changes), name: drawing.newName('s'), waits: undefined };
}

/** A batch's key is for its items by position, so it is another key than the same one of a message's own. */
const withOwnKey = (order: SingleOrder): SingleOrder =>
  order.via === 'tokens' && order.key !== undefined ? { ...order, key: `batch ${order.key}` } : order;

const sendingOf = (name: string, draw: (drawing: Drawing) => Args | undefined) =>
  step<Args>({
    name,
    draw,
    expect(model, args, setup) {
      const order = withOwnKey(orderOf(args, setup));
      const first = singles.firstWithKey(model, order);
      if (first) return { id: first.id, repeat: true };
      const taken = singles.submit(model, args.name, order);
      given.set(taken, args);
      return { repeat: false, ...(order.via === 'FCM-compatible' && { relayed: () => relayedOf(taken) }) };
    },
    async call({ stage, model, product, signals }, args) {
      const controller = new AbortController();
      signals.set(args.name, controller);
      const manner = { signal: controller.signal, waits: args.waits };
      const receipt = await product.submit(orderOf(args, stage.setup), manner);
      const taken = model.singles.find((one) => one.name === args.name);
      if (taken) taken.id = receipt.id;
      return { ...receipt, relayed: stage.evidence.relayed.at(-1) };
    },
  });

export const single = sendingOf('single', drawNew);
export const repeatSingle = sendingOf('repeat a single', drawRepeat);

export const abortSingle = step<{ name: string }>({
  name: 'abort a single',
  draw(drawing) {
    const waiting = drawing.recent(drawing.model.singles.filter((one) => pendingIn(one) > 0 && given.has(one)));
    return waiting && { name: waiting.name };
  },
  expect(model, { name }, { through }) {
    const taken = model.singles.find((one) => one.name === name);
    if (!taken || taken.createdAtMs < model.startedAtMs) throw new Unsure();
    // Aborting has no effect after `enqueue` has resolved.
    if (through !== 'library' || given.get(taken)?.waits) singles.abort(model, taken);
  },
  async call({ stage, model, product, signals }, { name }) {
    if (stage.setup.through === 'library') signals.get(name)?.abort();
    else await product.abort(model.singles.find((one) => one.name === name)?.id as string);
  },
});
