import { join } from 'node:path';
import { expect } from 'vitest';
import { singleSends, targets } from '../../src/simulator/pushpace.js';
import { targetOf, unhurried } from '../../src/simulator/stage.js';
import { World } from '../../src/simulator/world.js';
import { tempFolder } from '../support/harness.js';

export function near(actual, expected, share = 0.05) {
  expect(actual).toBeGreaterThanOrEqual(expected * (1 - share));
  expect(actual).toBeLessThanOrEqual(expected * (1 + share));
}

/** A SQLite file for several processes. */
export const sharedStore = (context) => join(tempFolder(context), 'store.db');

/** The same with a tenth of the commits, for tests in which nothing crashes and no wait under a second matters. */
export const coarseRig = (context, settings = {}, worldOptions = {}) =>
  rig(context, settings, { timing: unhurried, ...worldOptions });

/** A started service in a world of its own. The default quota here gives a ceiling of 95 a second. */
export async function rig({ onTestFinished }, settings = {}, worldOptions = {}) {
  const world = new World(worldOptions);
  onTestFinished(() => world.close());
  const { clock } = world;
  /** Every request as FCM saw it, with `at` in seconds since the start. */
  const log = [];
  const [groups, events] = [new Map(), []];
  for (const fcm of new Set([world.fcm, world.newRoute])) {
    const route = fcm === world.fcm ? 'old' : 'new';
    fcm.watchers.push((body, { status }, atMs) => {
      const { message } = JSON.parse(body);
      const target = message.token ?? message.fid ?? message.topic;
      log.push({ at: (atMs - clock.startMs) / 1000, status, target, message, route, group: groups.get(target) });
    });
  }
  const open = async (more = {}, startOptions = {}) => {
    const opened = await world.open({ quotaPerMinute: 6000, quietWindows: false, ...settings, ...more });
    opened.listen((event) => events.push(event));
    await opened.start(startOptions);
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
    /** Single sends at an even rate until `toSecond`. Returns how long each waited to reach FCM, in seconds, sorted. */
    async stream(priority, perSecond, toSecond, via = service) {
      const madeAt = new Map();
      const first = log.length;
      const everyMs = Math.max(50, 1000 / perSecond);
      const count = Math.round((perSecond * everyMs) / 1000);
      while (clock.elapsedMs < toSecond * 1000) {
        const sends = singleSends(enrol(priority, count), count, priority);
        for (const { target } of sends) madeAt.set(target, clock.elapsedMs / 1000);
        await Promise.all([via.submit(sends), clock.advance(everyMs)]);
      }
      const sentAt = new Map(log.slice(first).map(({ target, at }) => [target, at]));
      const waits = [...madeAt].map(([target, at]) => (sentAt.get(target) ?? clock.elapsedMs / 1000) - at);
      return waits.sort((a, b) => a - b);
    },
    /** Single sends, grouped under their priority. */
    send: (priority, count, fields = {}) =>
      clock.run(
        service.submit(singleSends(enrol(priority, count), count, priority).map((one) => ({ ...one, ...fields }))),
      ),
  };
}
