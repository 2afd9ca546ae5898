// Counters of requests are this process's own, to be summed. What is read from the store is the fleet's, the same from
// every server on it.

import { collectDefaultMetrics, type Metric, Registry } from 'prom-client';
import type { Overview, WorkerView } from '../../contract/overview.js';
import { outcomes, unfinishedStates } from '../../contract/states.js';
import { latencyBoundsMs } from '../../policy/histogram.js';
import { ownVersion } from '../../runtime/installation.js';
import type { Project as ServedProject } from '../projects.js';
import type { Webhooks } from '../webhooks/index.js';
import type { Webhook } from '../webhooks/webhook.js';
import type { Traffic } from './traffic.js';

const version = ownVersion();

type Project = Pick<ServedProject, 'service' | 'settings' | 'monitor'>;
type Sample = { value: number; labels?: Record<string, string | number>; metricName?: string };
type Reading = number | boolean | undefined | null | Sample[];
type Kind = 'gauge' | 'counter' | 'histogram';

const by = (label: string, values: Record<string, number> = {}): Sample[] =>
  Object.entries(values).map(([key, value]) => ({ labels: { [label]: key }, value }));

/** Prometheus sees no increase in a counter that first appears above zero, so those that an alert watches are always there. */
const alertedReasons = { THIRD_PARTY_AUTH_ERROR: 0 };

const ownTotals = ({ workers }: Overview) => workers.find(({ self }) => self)?.totals;

function latencySamples(totals: WorkerView['totals'] | undefined): Sample[] {
  if (!totals) return [];
  const name = 'pushpace_fcm_latency_seconds';
  let count = 0;
  const buckets = totals.latency.map((inBucket, bucket) => {
    const boundMs = latencyBoundsMs[bucket];
    count += inBucket;
    return { metricName: `${name}_bucket`, labels: { le: boundMs ? boundMs / 1000 : '+Inf' }, value: count };
  });
  return [
    ...buckets,
    { metricName: `${name}_sum`, value: totals.latencySumMs / 1000 },
    { metricName: `${name}_count`, value: count },
  ];
}

function countBy(label: string, keys: string[], always: string[] = []): Sample[] {
  return [...new Set([...always, ...keys])].map((key) => ({
    labels: { [label]: key },
    value: keys.filter((other) => other === key).length,
  }));
}

async function campaignsByState({ service }: Project): Promise<Sample[]> {
  const campaigns = await service.campaigns({ states: unfinishedStates, limit: 10_000 });
  return countBy(
    'state',
    campaigns.map(({ state }) => state),
    unfinishedStates,
  );
}

function ratesByWorker({ workers }: Overview): Sample[] {
  return workers.map(({ host, pid, region = '', sentPerSecond }) => ({
    labels: { worker: `${host}:${pid}`, region },
    value: sentPerSecond,
  }));
}

function waitingByWebhook(
  { service }: Project,
  webhooks: readonly Webhook[],
  what: 'events' | 'seconds',
): Promise<Sample[]> {
  return Promise.all(
    webhooks.map(async (one, webhook) => ({ labels: { webhook }, value: (await one.waitingIn(service))[what] })),
  );
}

type Read = (now: Overview, project: Project, webhooks: readonly Webhook[]) => Reading | Promise<Reading>;

// biome-ignore format: one metric a line
const projectMetrics: [name: string, kind: Kind, help: string, read: Read][] = [
  ['fcm_requests_total', 'counter', 'Requests that this process sent to FCM', (now) => ownTotals(now)?.requests],
  ['fcm_accepted_total', 'counter', 'Of them, those answered 200', (now) => ownTotals(now)?.accepted],
  ['fcm_refusals_total', 'counter', 'Of them, the rest, by reason', (now) => by('reason', { ...alertedReasons, ...ownTotals(now)?.refusals })],
  ['fcm_throttled_total', 'counter', 'Of them, those answered 429', (now) => ownTotals(now)?.throttled],
  ['fcm_latency_seconds', 'histogram', "FCM's time to answer this process", (now) => latencySamples(ownTotals(now))],
  ['halted', 'gauge', 'Whether this process has halted for a cause that needs a person', ({ workers }) => workers.some(({ self, halt }) => self && halt)],
  ['store_up', 'gauge', 'Whether the store has answered this process in the last 10 s', (_, { monitor }) => monitor.storeAnswers],
  ['quota_per_minute', 'gauge', 'The quota in force', (now) => now.quotaPerMinute],
  ['ceiling_per_second', 'gauge', 'Where the ramp ends', (now) => now.ceiling],
  ['allowed_per_second', 'gauge', 'Where the ramp is now', (now) => now.allowedPerSecond],
  ['sent_per_second', 'gauge', 'What the fleet is sending', (now) => now.sentPerSecond],
  ['phase', 'gauge', 'Why the rate is what it is', ({ phase }) => by('phase', { [phase.kind]: 1 })],
  ['paused', 'gauge', 'Whether everything is paused by hand', (now) => now.controls.paused],
  ['backlog', 'gauge', 'Pending recipients, by lane', (now) => by('lane', now.backlog)],
  ['singles_pending', 'gauge', 'Single sends that are waiting', (now) => now.singles.pending],
  ['singles_limit', 'gauge', 'How many may wait', (_, { settings }) => settings.maxBacklog],
  ['singles_total', 'counter', "The fleet's single sends, by outcome", ({ singles }) => outcomes.map((outcome) => ({ labels: { outcome }, value: singles[outcome] }))],
  ['campaigns', 'gauge', 'Unfinished campaigns, by state', (_, project) => campaignsByState(project)],
  ['campaign_recipients_total', 'counter', "The recipients of the fleet's campaigns, by outcome", async (_, { service }) => by('outcome', await service.campaignOutcomes())],
  ['store_bytes', 'gauge', "The store's size", async (_, { service }) => (await service.store()).sizeBytes],
  ['store_cap_bytes', 'gauge', 'The size past which new work is refused', (_, { settings }) => settings.maxStoreGigabytes * 1e9],
  ['workers', 'gauge', 'Live processes on the store, by region', ({ workers }) => countBy('region', workers.map(({ region }) => region ?? ''))],
  ['workers_halted', 'gauge', 'Of them, those that have halted', ({ workers }) => workers.filter(({ halt }) => halt).length],
  ['worker_sent_per_second', 'gauge', 'What each is sending', ratesByWorker],
  ['webhook_events_waiting', 'gauge', 'Events not yet delivered, by the place of the webhook in the config', (_, project, webhooks) => waitingByWebhook(project, webhooks, 'events')],
  ['webhook_wait_seconds', 'gauge', 'How long the oldest of them has waited', (_, project, webhooks) => waitingByWebhook(project, webhooks, 'seconds')],
  ['rollout_percent', 'gauge', 'The share on the new path', ({ rollout }) => rollout?.percent],
  ['rollout_step', 'gauge', 'The step, from 1', ({ rollout }) => rollout?.step],
  ['rollout_phase', 'gauge', 'What the rollout is doing', ({ rollout }) => rollout && by('phase', { [rollout.phase]: 1 })],
  ['rollout_breached', 'gauge', "Whether one of the rollout's guards is breached", ({ rollout }) => rollout && rollout.guards.breached.length > 0],
];

/** Longer than a healthy store takes, and well short of Prometheus's timeout. */
const maxReadMs = 2000;

export function createMetrics(
  projects: readonly Project[],
  traffic: Traffic,
  webhooks: Pick<Webhooks, 'all'>,
): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  // The figures are kept elsewhere, so each metric is only a way to read them.
  const add = (suffix: string, type: Kind, help: string, read: () => Sample[] | Promise<Sample[]>) => {
    const about = { name: `pushpace_${suffix}`, type, help };
    registry.registerMetric({ ...about, get: async () => ({ ...about, values: await read() }) } as unknown as Metric);
  };

  for (const [name, kind, help, read] of projectMetrics) {
    const samplesOf = async (project: Project): Promise<Sample[]> => {
      const { latest } = project.monitor;
      const reading = latest && (await orNothing(read(latest, project, webhooks.all)));
      if (reading === undefined || reading === null) return [];
      return (Array.isArray(reading) ? reading : [{ value: Number(reading) }]).map((sample: Sample) => ({
        ...sample,
        labels: { project: project.service.project, ...sample.labels },
      }));
    };
    add(name, kind, help, async () => (await Promise.all(projects.map(samplesOf))).flat());
  }
  const labelled = (first: string, second: string, counts: [string, string | number, number][]): Sample[] =>
    counts.map(([one, other, value]) => ({ labels: { [first]: one, [second]: other }, value }));
  add('build_info', 'gauge', 'The version of this process', () => by('version', { [version]: 1 }));
  add('http_replies_total', 'counter', "This server's replies", () =>
    labelled('route', 'status', traffic.repliesByRoute.all()),
  );
  add('key_replies_total', 'counter', 'Of them, those to a known key', () =>
    labelled('key', 'status', traffic.repliesByKey.all()),
  );
  add('key_messages_total', 'counter', 'Single sends that this server took, by key', () =>
    labelled('key', 'project', traffic.messagesByKey.all()),
  );
  add('webhook_events_total', 'counter', 'Events delivered or dropped, by the place of the webhook in the config', () =>
    webhooks.all.flatMap(({ counts }, webhook) =>
      Object.entries(counts).map(([result, value]) => ({ labels: { webhook, result }, value })),
    ),
  );
  return registry;
}

/** A failing store must not take the other metrics with it: they are how its failure is noticed. */
function orNothing(reading: Reading | Promise<Reading>): Reading | Promise<Reading> {
  if (!(reading instanceof Promise)) return reading;
  return new Promise((resolve) => {
    setTimeout(resolve, maxReadMs, undefined).unref();
    reading.then(resolve, () => resolve(undefined));
  });
}
