// The same engines on a real PostgreSQL, with FCM's model and a clock that stands still while the database works.
import { sql } from 'kysely';
import { ProcessClock } from '../../dist/simulator/clock.js';
import { World } from '../../dist/simulator/world.js';
import { dialectAt } from '../../dist/store/database.js';

export async function virtualFleet(onEnd, { store, shared, fcmOptions }, timing = {}) {
  const world = new World({ fcm: fcmOptions, newRoute: fcmOptions, timing });
  onEnd(() => world.close());
  const standIn = (fcm) => ({
    fcm,
    url: 'http://127.0.0.1:9',
    ledger: fcm.model.ledger,
    update: (settings) => fcm.model.update(settings),
  });
  const emulator = standIn(world.fcm);

  async function open(options, processOptions) {
    const dialect = await dialectAt(store, world.clock);
    dialect.clock = () => sql`cast(${world.clock.now()} as bigint)`;
    return world.open({ ...shared, ...options }, { ...processOptions, store: dialect, storeIsReal: true });
  }

  async function startWorker({ skewMs = 0, region, fcm = emulator }) {
    const clock = new ProcessClock(world.clock);
    clock.skewMs = skewMs;
    const service = await open({ region }, { clock, fcm: fcm.fcm });
    await service.start();
    // To the other workers, one that is killed or cut off is just as silent as one that is frozen.
    const freeze = () => clock.freeze();
    const wake = () => clock.wake();
    const lease = async () => (await service.overview()).workers.find(({ self }) => self);
    return { log: '', freeze, wake, kill: freeze, cutOff: freeze, reconnect: wake, lease };
  }

  return {
    emulator,
    otherEmulator: standIn(world.newRoute),
    service: await open({}, {}),
    startWorker,
    now: () => world.clock.now(),
    sleep: (ms) => world.clock.advance(ms),
  };
}
