// The real service, engine and store, with time and FCM replaced by models. One seed gives one history.

import { resolveSettings, type SettingsInput } from '../contract/settings.js';
import { seededRandom } from '../emulator/chance.js';
import { FcmModel, type ModelOptions } from '../emulator/model.js';
import { type Connector, defaultTiming, type Timing } from '../engine/options.js';
import type { Clock } from '../runtime/clock.js';
import { openService, type Service } from '../service/index.js';
import type { Dialect } from '../store/database.js';
import { ProcessClock, VirtualClock } from './clock.js';
import { project, VirtualFcm, VirtualTransport } from './transport.js';

export interface WorldOptions {
  seed?: number;
  /** An ISO time. By default, the end of a quiet window. */
  start?: string;
  fcm?: ModelOptions;
  /** What a rollout's new route leads to. By default, the same FCM. */
  newRoute?: ModelOptions;
  timing?: Partial<Timing>;
}

export interface ProcessOptions {
  /** Its view of the world's time, for a caller that skews or freezes it. */
  clock?: ProcessClock;
  /** Stands in for the `store` setting. It answers in virtual time, so time does not stand still for it. */
  store?: Dialect;
  /** The `store` is a real database after all, so time stands still while it works. */
  storeIsReal?: boolean;
  /** What its own endpoint leads to, if not the world's FCM. */
  fcm?: VirtualFcm;
}

export const defaultStart = '2027-03-01T10:02:00Z';
const probeBody = JSON.stringify({ validate_only: true, message: { topic: 'probe' } });

/**
 * Time stands still unless `clock.advance` or `clock.run` is being awaited. So await most of a service's operations as
 * usual, and pass those that wait for the engine (`submit`, `wait`, `stop`, `close`) to `clock.run`.
 */
export class World {
  readonly clock: VirtualClock;
  readonly fcm: VirtualFcm;
  readonly newRoute: VirtualFcm;
  readonly random: () => number;
  readonly #timing: Timing;
  readonly #processes = new Map<Service, ProcessClock>();

  constructor({ seed = 1, start = defaultStart, fcm, newRoute, timing }: WorldOptions = {}) {
    this.clock = new VirtualClock(Date.parse(start));
    this.random = seededRandom(~seed);
    this.fcm = new VirtualFcm(new FcmModel({ seed, latencyMs: 70, ...fcm }), this.clock);
    this.newRoute = newRoute
      ? new VirtualFcm(new FcmModel({ seed, latencyMs: 70, ...newRoute }), this.clock)
      : this.fcm;
    this.#timing = { ...defaultTiming, ...timing };
  }

  /** One process, not yet started. Several that name one SQLite file as their `store` are a fleet. */
  async open(
    options: SettingsInput = {},
    {
      clock = new ProcessClock(this.clock),
      store,
      storeIsReal = !store,
      fcm: usualFcm = this.fcm,
    }: ProcessOptions = {},
  ): Promise<Service> {
    const settings = resolveSettings({ options: { projectId: project, destination: 'simulator', ...options } });
    const engineClock: Clock = {
      now: () => clock.now(),
      monotonic: () => clock.monotonic(),
      after: (delayMs, callback) => clock.after(delayMs, callback),
      standStill: storeIsReal ? (work) => this.clock.standStill(work) : undefined,
    };
    const connectorTo = (fcm: VirtualFcm): Connector => ({
      open: (listener) => new VirtualTransport(fcm, clock, settings.timeout, listener),
      probe: async () => fcm.trouble ?? fcm.exchange(probeBody, clock, settings.timeout).verdict,
    });
    const service = await openService(settings, {
      world: {
        connect: async (route) => connectorTo(route ? this.newRoute : usualFcm),
        clock: engineClock,
        store,
        random: this.random,
        timing: this.#timing,
      },
    });
    this.#processes.set(service, clock);
    return service;
  }

  /** Stops a process dead, as SIGSTOP does. To the others that is a crash, unless the function returned wakes it. */
  freeze(service: Service): () => void {
    const clock = this.#processes.get(service);
    if (!clock) throw new Error('That service was not opened in this world');
    clock.freeze();
    return () => clock.wake();
  }

  /** Closes every process. A frozen one is woken to close its store. */
  async close(): Promise<void> {
    // All at once, since one that kept running would use up virtual time while another does real work to close.
    const closed = Promise.all([...this.#processes.keys()].map((service) => service.close()));
    for (const clock of this.#processes.values()) clock.wake();
    await this.clock.run(closed);
  }
}
