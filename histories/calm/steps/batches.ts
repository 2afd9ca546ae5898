// A server's batch of single sends, as a program with a key of its own would make it.
import type { Setup } from '../../history.js';
import { messageAndOptions } from '../../interfaces/interface.js';
import type { Priority, SingleOrder } from '../../judge/orders.js';
import type { Receipt } from '../../judge/readings.js';
import { firstWithKey, submit } from '../../model/singles.js';
import type { Single } from '../../model/state.js';
import { device } from '../../people.js';
import { step } from '../step.js';

interface Args {
  name: string;
  /** Its `Idempotency-Key`, which is in its messages' name too. */
  key: string;
  devices: number[];
  /** The default lane of the caller's key. */
  priority: Priority;
  /** The batch states one category, and its last item another. */
  categories: [shared: string, own: string];
}

const batchOf = new WeakMap<Single, Args>();
/** Every server knows a new key by then. */
const newKeyMs = 2000;
/** One has no target, and the caller's key may not send to the other. */
const refusedItems = [{ data: { name: 'nobody' } }, { topic: 'news', data: { name: 'everybody' } }];

function ordersOf({ key, devices, priority, categories }: Args, setup: Setup): SingleOrder[] {
  return devices.map((number, place) => {
    const { target, userId } = device(number, setup);
    const category = categories[place === devices.length - 1 ? 1 : 0];
    return { message: `m-${key}`, target, userId, priority, category, key: `item ${place} of ${key}` };
  });
}

export const batch = step<Args>({
  name: 'batch',
  draw(drawing) {
    const { dice, setup, model } = drawing;
    if (setup.through !== 'servers') return undefined;
    const name = drawing.newName('b');
    const earlier = model.singles.map((one) => batchOf.get(one)).findLast(Boolean);
    if (earlier && dice.chance(0.4)) return { ...earlier, name };
    const first = drawing.troubledDevice();
    const categories = dice.pick<Args['categories']>([
      ['offers', 'news'],
      ['news', 'offers'],
    ]);
    return {
      name,
      key: name,
      devices: [first, first + 9],
      priority: dice.pick(['urgent', 'urgent', 'bulk']),
      categories,
    };
  },
  expect(model, args, setup) {
    const orders = ordersOf(args, setup);
    const firsts = orders.map((order) => firstWithKey(model, order));
    const results = orders.map((order, place) => {
      const single = firsts[place] ?? submit(model, `${args.name}.${place}`, order);
      batchOf.set(single, args);
      return { id: () => single.id, repeat: single === firsts[place] };
    });
    return { taken: orders.length, refused: refusedItems.length, results: { ...results } };
  },
  async call({ stage, model, product }, args) {
    const { name, key, priority, categories } = args;
    const bearer = await product.addKey(name, { priority, denyTopics: true });
    await stage.wait(newKeyMs);
    const items = ordersOf(args, stage.setup).map(({ userId, category, ...order }) => ({
      message: messageAndOptions(order).message,
      userId,
      category: category === categories[0] ? undefined : category,
    }));
    const body = { messages: [...items, ...refusedItems], category: categories[0] };
    const reply = await stage.balancer.post('api/messages/batch', body, bearer, { 'idempotency-key': key });
    const answer = (await reply.json()) as { results?: Receipt[] };
    for (const [place, { id }] of (answer.results ?? []).entries()) {
      const single = model.singles.find((one) => one.name === `${name}.${place}`);
      if (single) single.id = id;
    }
    return answer;
  },
});
