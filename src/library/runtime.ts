// What the library and the Admin SDK look-alike share: a running service, the caller's own unfinished work, and closing.
import { setMaxListeners } from 'node:events';
import { readConfigSettings } from '../client/config.js';
import { hostService } from '../client/thread/host.js';
import { type Duration, parseDurationMs } from '../contract/duration.js';
import { PushpaceError } from '../contract/errors.js';
import { resolveSettings, type Settings, type SettingsInput } from '../contract/settings.js';
import { checkKeys, optional } from '../contract/values.js';
import { closedError, haltError } from '../service/context.js';
import type { CampaignStatus, Service, ServiceEvent } from '../service/index.js';
import { untilAborted, within } from '../waiting.js';
import { Outbox } from './outbox.js';

export interface SenderOptions extends SettingsInput {
  /** A JSON file of settings. Options come first, then `PUSHPACE_*` variables, then this. */
  config?: string;
}

export async function settingsFrom({ config, ...options }: SenderOptions): Promise<Settings> {
  const path = config ?? (process.env.PUSHPACE_CONFIG || undefined);
  return resolveSettings({ options, env: process.env, config: await readConfigSettings(path) });
}

export interface CloseOptions {
  /** The longest to wait for unfinished work. Requests in flight are always waited for. */
  timeout?: Duration;
}

export function closeTimeoutMs(options: CloseOptions): number | undefined {
  checkKeys('an option of close', options, ['timeout']);
  return optional('timeout', options.timeout, parseDurationMs);
}

/** A store that keeps failing for this long is no longer waited for. */
const storePatienceMs = 20_000;
const drainPollMs = 200;
/** Closing waits out a quiet window, a hold for the quota and the first few retries, and nothing longer. */
const drainHorizonMs = 5 * 60_000;
const unreachablePatienceMs = 30_000;

export class Runtime {
  readonly outbox: Outbox;
  /** Aborted once closing has stopped waiting, or the service's thread has died. */
  readonly #ended = new AbortController();
  readonly #followed = new Map<string, { end: Promise<CampaignStatus>; stop: AbortController }>();
  /** Own campaigns that a halt has interrupted. */
  readonly #interrupted = new Set<string>();
  #operations = 0;
  #halted = false;
  #storeFailing: { sinceMs: number; lastMs: number } | undefined;
  #hold: NodeJS.Timeout | undefined;
  #closing: Promise<void> | undefined;
  #giveUpAtMs = Number.POSITIVE_INFINITY;
  #wakeDrain: (() => void) | undefined;

  static async start(settings: Settings): Promise<Runtime> {
    let runtime: Runtime | undefined;
    const service = await hostService(settings, (error) => runtime && void runtime.#end(error));
    try {
      runtime = new Runtime(service, settings);
      await service.start();
      return runtime;
    } catch (error) {
      await service.close();
      throw error;
    }
  }

  private constructor(
    readonly service: Service,
    readonly settings: Settings,
  ) {
    this.outbox = new Outbox(service, settings.maxBacklog, () => this.#changed());
    service.listen((event) => this.#hear(event));
    // Every audience that is being read listens to it.
    setMaxListeners(0, this.ended);
  }

  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Throws unless new work may be taken. */
  checkOpen(): void {
    this.ended.throwIfAborted();
    if (this.#closing) throw closedError();
  }

  /** Runs one of the caller's operations, which closing waits for and which keeps the process alive. */
  async run<T>(operation: (service: Service) => Promise<T>): Promise<T> {
    this.ended.throwIfAborted();
    this.#operations++;
    this.#changed();
    try {
      return await operation(this.service);
    } finally {
      this.#operations--;
      this.#changed();
    }
  }

  /** Counts a campaign as the caller's own work until it stops running, and resolves then. */
  follow(id: string): Promise<CampaignStatus> {
    const known = this.#followed.get(id);
    if (known) return known.end;
    const stop = new AbortController();
    const end = untilAborted(this.service.wait(id), stop.signal).finally(() => {
      this.#followed.delete(id);
      this.#changed();
    });
    end.catch((error: unknown) => {
      if (error instanceof PushpaceError && error.code === 'halted') this.#interrupted.add(id);
    });
    this.#followed.set(id, { end, stop });
    return end;
  }

  /** Follows a campaign that has just been set running. A wait that began earlier may still end on its old state. */
  adopt(id: string): void {
    const earlier = this.#followed.get(id)?.end;
    if (!earlier) return void this.follow(id);
    earlier.then(
      () => void (this.ended.aborted || this.follow(id)),
      () => {},
    );
  }

  /** A later call may shorten the wait of an earlier one. */
  close(timeoutMs = Number.POSITIVE_INFINITY): Promise<void> {
    this.#giveUpAtMs = Math.min(this.#giveUpAtMs, performance.now() + timeoutMs);
    this.#closing ??= (async () => {
      await this.#drain();
      if (this.ended.aborted) return;
      // Stopping first gives those whose requests are in flight their real outcomes.
      await this.service.stop();
      await this.#end(closedError());
      await this.service.close();
    })();
    return this.#closing;
  }

  async #end(error: PushpaceError): Promise<void> {
    this.#ended.abort(error);
    this.#changed();
    await this.#failWaiters(error);
  }

  #failWaiters(error: PushpaceError): Promise<void> {
    for (const { stop } of this.#followed.values()) stop.abort(error);
    return this.outbox.interrupt(error, true);
  }

  #hear(event: ServiceEvent): void {
    if (this.ended.aborted) return;
    if (event.type === 'singles') this.#storeFailing = undefined;
    else if (event.type === 'store-failed') this.#storeFailed(event);
    else if (event.type === 'halted') {
      this.#halted = true;
      void this.outbox.interrupt(haltError({ reason: event.reason, detail: event.detail }), false);
    } else if (event.type === 'recovered') {
      this.#halted = false;
      this.outbox.resume();
      for (const id of this.#interrupted) void this.follow(id);
      this.#interrupted.clear();
      this.#changed();
    }
  }

  #storeFailed({ message, passing }: { message: string; passing: boolean }): void {
    const nowMs = performance.now();
    const before = this.#storeFailing;
    const sinceMs = before && nowMs - before.lastMs < storePatienceMs ? before.sinceMs : nowMs;
    this.#storeFailing = { sinceMs, lastMs: nowMs };
    if (passing && nowMs - sinceMs < storePatienceMs) return;
    void this.#failWaiters(new PushpaceError('store-failed', message));
    // The next send finds out for itself whether the store is back.
    this.outbox.resume();
  }

  get #singlesGoing(): boolean {
    return this.outbox.unfinished > 0 && !this.#halted;
  }

  #changed(): void {
    // A followed campaign holds the process by itself, through the service's `wait`.
    const busy = (this.#operations > 0 || this.#singlesGoing) && !this.ended.aborted;
    if (busy && this.#hold) this.#hold.ref();
    else if (busy) this.#hold = setInterval(() => {}, 2 ** 30);
    else if (this.ended.aborted) clearInterval(this.#hold);
    else this.#hold?.unref();
    if (!busy && this.#followed.size === 0) this.#wakeDrain?.();
  }

  async #drain(): Promise<void> {
    let movingAtMs = performance.now();
    const leftMs = () => (this.ended.aborted ? 0 : this.#giveUpAtMs - performance.now());
    while (leftMs() > 0 && (this.#operations > 0 || this.#singlesGoing || this.#followed.size > 0)) {
      const finished = new Promise<void>((resolve) => {
        this.#wakeDrain = resolve;
      });
      await within(Math.min(drainPollMs, leftMs()), finished);
      const patienceMs = (await within(Math.min(1000, leftMs()), this.#patienceMs())) ?? storePatienceMs;
      if (patienceMs === Number.POSITIVE_INFINITY) movingAtMs = performance.now();
      else if (performance.now() - movingAtMs > patienceMs) return;
    }
  }

  /** How long the caller's own work may stay as it is now before closing stops waiting for it. */
  async #patienceMs(): Promise<number> {
    if (this.#operations > 0) return Number.POSITIVE_INFINITY;
    // Work that was handed over a moment ago may not show yet, so one sighting is never enough.
    const briefMs = 2 * drainPollMs;
    const { phase, nowMs } = await this.service.overview();
    const farOff = (atMs = 0) => atMs - nowMs > drainHorizonMs;
    if (phase.kind === 'unreachable') return unreachablePatienceMs;
    if (phase.kind === 'paused' || phase.kind === 'halted') return briefMs;
    if (phase.kind === 'blackout' ? !this.#singlesGoing && farOff(phase.untilMs) : farOff(phase.untilMs))
      return briefMs;
    if (this.#singlesGoing) return Number.POSITIVE_INFINITY;
    for (const id of this.#followed.keys())
      if (!farOff((await this.service.status(id)).startsAtMs)) return Number.POSITIVE_INFINITY;
    return briefMs;
  }
}
