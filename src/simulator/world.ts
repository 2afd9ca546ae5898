// The real service, engine and store, with time and FCM replaced by models. One seed gives one history.

import { resolveSettings, type SettingsInput } from '../contract/settings.js';
import { seededRandom } from '../emulator/chance.js';
import { FcmModel, type ModelOptions } from '../emulator/model.js';
import { defaultTiming, type EngineClock, type Timing, type Way } from '../engine/options.js';
import { openService, type Service } from '../service/index.js';
import { VirtualClock } from './clock.js';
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
  readonly #processes = new Map<Service, { overdue: (() => void)[] | undefined }>();

  constructor({ seed = 1, start = defaultStart, fcm, newRoute, timing }: WorldOptions = {}) {
    this.clock = new VirtualClock(Date.parse(start));
    this.random = seededRandom(~seed);
    this.fcm = new VirtualFcm(new FcmModel({ seed, latencyMs: 70, ...fcm }));
    this.newRoute = newRoute ? new VirtualFcm(new FcmModel({ seed, latencyMs: 70, ...newRoute })) : this.fcm;
    this.#timing = { ...defaultTiming, ...timing };
  }

  /** One process, not yet started. Several that name one SQLite file as their `store` are a fleet. */
  async open(options: SettingsInput = {}): Promise<Service> {
    const settings = resolveSettings({ options: { projectId: project, destination: 'simulator', ...options } });
    const process: { overdue: (() => void)[] | undefined } = { overdue: undefined };
    const clock: EngineClock = {
      now: () => this.clock.now(),
      monotonic: () => this.clock.monotonic(),
      standStill: (work) => this.clock.standStill(work),
      after: (delayMs, callback) =>
        this.clock.after(delayMs, () => (process.overdue ? process.overdue.push(callback) : callback())),
    };
    const wayTo = (fcm: VirtualFcm): Way => ({
      open: (listener) => new VirtualTransport(fcm, clock, settings.timeout, listener),
      probe: async () => fcm.trouble ?? fcm.exchange(probeBody, clock.now(), settings.timeout).verdict,
    });
    const service = await openService(settings, {
      world: {
        connect: async (route) => wayTo(route ? this.newRoute : this.fcm),
        clock,
        random: this.random,
        timing: this.#timing,
      },
    });
    this.#processes.set(service, process);
    return service;
  }

  /** Stops a process dead, as SIGSTOP does. To the others that is a crash, unless the function returned wakes it. */
  freeze(service: Service): () => void {
    const process = this.#processes.get(service) ?? { overdue: undefined };
    process.overdue ??= [];
    return () => {
      for (const callback of process.overdue ?? []) this.clock.after(0, callback);
      process.overdue = undefined;
    };
  }

  /** Closes every process. A frozen one is woken to close its store. */
  async close(): Promise<void> {
    for (const service of this.#processes.keys()) {
      const closed = service.close();
      this.freeze(service)();
      await this.clock.run(closed);
    }
  }
}
