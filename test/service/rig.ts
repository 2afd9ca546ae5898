import { World } from '../../src/simulator/world.js';
import { hello } from '../support/harness.js';

export const minutes = (count) => count * 60_000;
export const hours = (count) => minutes(60 * count);
export const people = (count, prefix = 'tok') => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
export const silent = { data: { sync: 'now' } };

/** A service on a virtual clock. It sends only during `sendFor`, so the hours between cost nothing. */
export async function jobsFor({ onTestFinished }, store, settings = {}) {
  const world = new World({ fcm: { ledger: 'full' }, timing: { renewMs: 10_000, leaseMs: 100_000 } });
  onTestFinished(() => world.close());
  const open = () => world.open({ store, quietWindows: false, ...settings });
  const service = await open();
  const prepare = (rows, request = {}) =>
    service.prepare({ message: hello, to: Array.isArray(rows) ? { rows } : rows, ...request });
  return {
    world,
    service,
    open,
    prepare,
    ledger: world.fcm.model.ledger,
    run: async (rows, request = {}) => service.launch((await prepare(rows, request)).draft),
    wait: (ms) => world.clock.advance(ms),
    /** A worker comes, sends for this long, and stops. */
    async sendFor(ms) {
      const worker = await open();
      await worker.start();
      await world.clock.advance(ms);
      await world.clock.run(worker.stop());
    },
  };
}
