// Looks at one project each second, for the charts, the metrics and readiness.

import type { LocalClient } from '../../client/local.js';
import type { Overview, WorkerView } from '../../contract/overview.js';
import type { History, HistoryPoint } from '../../contract/rest/api.js';
import { countOf, emptyHistogram, merge, percentile } from '../../policy/histogram.js';
import { quietWindowFrom } from '../../policy/quiet.js';
import { StoreHealth } from './store-health.js';

const everyMs = 1000;
const keptMs = 30 * 60_000;

/** A worker's id changes when it joins anew, while its totals run on. */
const processOf = ({ host, pid, startedAtMs }: WorkerView) => `${host} ${pid} ${startedAtMs}`;

function pointOf(now: Overview, before: Overview | undefined): HistoryPoint {
  const earlier = new Map(before?.workers.map((worker) => [processOf(worker), worker]));
  const refusals: Record<string, number> = {};
  let latency = emptyHistogram();
  for (const worker of now.workers) {
    const { totals } = worker;
    const was = earlier.get(processOf(worker));
    if (!was) continue;
    latency = merge(
      latency,
      totals.latency.map((count, bucket) => count - (was.totals.latency[bucket] ?? 0)),
    );
    for (const [cause, count] of Object.entries(totals.refusals)) {
      const more = count - (was.totals.refusals[cause] ?? 0);
      if (more > 0) refusals[cause] = (refusals[cause] ?? 0) + more;
    }
  }
  const tenths = (value: number) => Math.round(value * 10) / 10;
  const latencyAt = (fraction: number) => (countOf(latency) > 0 ? tenths(percentile(latency, fraction)) : null);
  return {
    atMs: now.nowMs,
    sent: tenths(now.sentPerSecond),
    allowed: tenths(now.allowedPerSecond),
    ceiling: tenths(now.ceiling),
    p50Ms: latencyAt(0.5),
    p95Ms: latencyAt(0.95),
    refusals,
    backlog: now.backlog,
  };
}

export class Monitor {
  latest: Overview | undefined;
  readonly #points: HistoryPoint[] = [];
  readonly #health = new StoreHealth();
  #looking: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  readonly #service: LocalClient;
  readonly #quietWindows: boolean;

  constructor(service: LocalClient, quietWindows: boolean) {
    this.#service = service;
    this.#quietWindows = quietWindows;
    service.listen((event) => {
      if (event.type === 'store-failed') this.#health.failed(event.transient, performance.now());
    });
  }

  get storeTrouble(): string | undefined {
    return this.#health.trouble(performance.now());
  }

  get storeAnswers(): boolean {
    return this.storeTrouble === undefined;
  }

  async start(): Promise<void> {
    await this.#look();
    this.#timer = setInterval(() => {
      this.#looking ??= this.#look().finally(() => {
        this.#looking = undefined;
      });
    }, everyMs).unref();
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    await this.#looking;
  }

  history(sinceMs = 0): History {
    const nowMs = this.latest?.nowMs ?? Date.now();
    const quietWindows: History['quietWindows'] = [];
    let window = quietWindowFrom(nowMs - keptMs);
    for (; this.#quietWindows && window.fromMs < nowMs + keptMs; window = quietWindowFrom(window.toMs))
      quietWindows.push(window);
    return { nowMs, points: this.#points.filter(({ atMs }) => atMs > sinceMs), quietWindows };
  }

  async #look(): Promise<void> {
    // The engine reports a failing store. Here it leaves a gap in the chart, and then fails readiness.
    const now = await this.#service.overview().catch(() => undefined);
    if (!now) return;
    if (this.#points.push(pointOf(now, this.latest)) > keptMs / everyMs) this.#points.shift();
    this.latest = now;
    this.#health.wasRead(performance.now());
  }
}
