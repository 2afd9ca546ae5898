import { singleSends, targets } from '../../src/simulator/pushpace.js';
import { targetOf } from '../../src/simulator/stage.js';
import { World } from '../../src/simulator/world.js';

/** A started service in a world of its own. The default quota here gives a ceiling of 95 a second. */
export async function rig({ onTestFinished }, settings = {}, worldOptions = {}) {
  const world = new World(worldOptions);
  onTestFinished(() => world.close());
  const { clock } = world;
  /** Every request as FCM saw it, with `at` in seconds since the start. */
  const log = [];
  const [groups, events] = [new Map(), []];
  world.fcm.watchers.push((body, { status }, atMs) => {
    const { message } = JSON.parse(body);
    const target = message.token ?? message.fid ?? message.topic;
    log.push({ at: (atMs - clock.startMs) / 1000, status, target, message, group: groups.get(target) });
  });
  const open = async (more = {}) => {
    const opened = await world.open({ quotaPerMinute: 6000, quietWindows: false, ...settings, ...more });
    opened.listen((event) => events.push(event));
    await opened.start();
    return opened;
  };
  const service = await open();
  const enrol = (group, count) => {
    const first = groups.size;
    for (let index = 0; index < count; index++) groups.set(targetOf(first + index), group);
    return first;
  };
  const between = (from, to, group = undefined) =>
    log.filter((request) => request.at >= from && request.at < to && (!group || request.group === group));

  return {
    world,
    service,
    open,
    log,
    events,
    between,
    rate: (from, to, group = undefined) => between(from, to, group).length / (to - from),
    until: (seconds) => clock.advance(seconds * 1000 - clock.elapsedMs),
    finish: (id) => clock.run(service.wait(id)),
    /** The campaign's id is also the group of its requests. `row` may add columns. */
    async launch(id, count, { row = (token, _) => token, ...options } = {}) {
      const rows = [...targets(enrol(id, count), count)].map(row);
      const { draft, plan } = await service.prepare({ id, message: { data: { a: 'b' } }, to: { rows }, ...options });
      await service.launch(draft);
      return plan;
    },
    /** Single sends, grouped under their priority. */
    send: (priority, count, fields = {}) =>
      clock.run(
        service.submit(singleSends(enrol(priority, count), count, priority).map((one) => ({ ...one, ...fields }))),
      ),
  };
}
