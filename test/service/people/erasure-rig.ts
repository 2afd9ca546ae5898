import { World } from '../../../src/simulator/world.js';
import { settlerFor } from '../../support/settle.js';

export const greeting = { notification: { title: 'Hello {{ name }}' } };

export async function collect(pages) {
  const records = [];
  for await (const page of pages) records.push(...page);
  return records;
}

/** Services on one store and one virtual clock, and every request that has reached FCM. */
export async function erasureRig(context, store, fcm = {}) {
  const world = new World({ fcm });
  context.onTestFinished(() => world.close());
  const { clock } = world;
  const settle = settlerFor(context, clock);
  const sent = [];
  world.fcm.watchers.push((body, { status }) => sent.push({ ...JSON.parse(body).message, status }));
  const open = (settings = {}) => world.open({ store, ramp: '0s', quietWindows: false, ...settings });
  const service = await open();

  async function launch(id, to, request = {}, by = service) {
    const { draft, plan } = await by.prepare({
      id,
      message: greeting,
      to: Array.isArray(to) ? { rows: to } : to,
      ...request,
    });
    await by.launch(draft);
    return plan;
  }
  return {
    world,
    clock,
    service,
    sent,
    open,
    settle,
    launch,
    erase: (...who) => settle(service.erase(who)),
    results: (id) => collect(service.results(id)),
    async run(id, to, request = {}) {
      const plan = await launch(id, to, request);
      return { ...(await settle(service.wait(id))), plan };
    },
    async submit(target, fields = {}, message = { data: { code: '1' } }) {
      const request = { kind: 'token', target, message: JSON.stringify(message), lane: 1, ...fields };
      return (await settle(service.submit([request])))[0].id;
    },
  };
}
