// One gateway for every service: an FCM-compatible endpoint, a REST API, a dashboard, metrics and webhooks.

import { tmpdir } from 'node:os';
import type { LocalClient } from '../client/local.js';
import { hostService } from '../client/thread/host.js';
import { invalid, PushpaceError } from '../contract/errors.js';
import type { Settings } from '../contract/settings.js';
import { crashReason } from '../contract/states.js';
import type { RolloutRoute } from '../policy/rollout/index.js';
import { keptKey } from './access/key-file.js';
import { Keys, randomSecret } from './access/keys.js';
import { isCompatible, serveCompatible } from './compatible/endpoint.js';
import { Gateway, newDrafts } from './gateway.js';
import { createApp, type RouteInfo } from './http/app.js';
import { Front, urlOf } from './http/front.js';
import { type LogLevel, logEvents, logSummaries, openLog } from './monitoring/logs.js';
import { Monitor } from './monitoring/monitor.js';
import { ThinRelay } from './thin/relay.js';
import { Uploads } from './uploads.js';
import { WaitingRequests } from './waiting-requests.js';
import { Webhook, type WebhookConfig } from './webhooks.js';

export interface ServerOptions {
  /** One for each project. */
  settings: Settings | Settings[];
  /** 0 takes any free one. Default: 8080. */
  port?: number;
  /** Default: 127.0.0.1. */
  host?: string;
  /** PEM text. */
  tls?: { key: string; cert: string };
  /** The admin key. Without it, one is made: kept in `keyFile` if that is given, and else for this run alone. */
  apiKey?: string;
  keyFile?: string;
  sendKeys?: string[];
  metricsKeys?: string[];
  /** The names that it may be asked for by, besides localhost and addresses. Default: none on loopback, else any. */
  allowedHosts?: string[];
  webhooks?: WebhookConfig[];
  /** The routes that a rollout started over the API may use, by name. */
  routes?: Record<string, RolloutRoute>;
  /** Where uploads wait. Default: the system's temporary folder. */
  uploadFolder?: string;
  logLevel?: LogLevel;
}

export interface Server {
  url: string;
  apiKey: string;
  services: LocalClient[];
  routes: RouteInfo[];
  /** Resolves if a project's sender stops on a bug. It never sends again, so the server should then be closed. */
  crashed: Promise<PushpaceError>;
  /** Answers every request that it holds, records what is in flight, and closes. What is unsent stays in the store. */
  close(): Promise<void>;
}

const isLoopback = (host: string) => /^(localhost|::1|127(\.\d+){3})$/.test(host);

async function addProject(gateway: Gateway, settings: Settings): Promise<void> {
  // The engine and the store have a thread of their own, unless `threads` is 0, so they and HTTP never hold each other up.
  const service = await hostService(settings, (death) => {
    // The server cannot work without it. Whatever was taken is in the store, as after any crash.
    throw death;
  });
  const monitor = new Monitor(service, settings.quietWindows);
  const project = {
    service,
    settings,
    monitor,
    waiting: new WaitingRequests(service),
    thin: new ThinRelay(service),
    drafts: newDrafts(),
  };
  gateway.projects.push(project);
  if (gateway.project(service.project) !== project) throw invalid(`The project ${service.project} is listed twice`);
  logEvents(gateway, project);
}

function crashOf(service: LocalClient): Promise<PushpaceError> {
  return new Promise((resolve) => {
    service.listen((event) => {
      if (event.type === 'halted' && event.reason === crashReason) resolve(new PushpaceError('halted', event.detail));
    });
  });
}

export async function startServer(options: ServerOptions): Promise<Server> {
  const { host = '127.0.0.1', sendKeys = [], metricsKeys = [], webhooks = [], routes = {}, tls } = options;
  const apiKey = options.apiKey ?? (options.keyFile ? await keptKey(options.keyFile) : randomSecret());
  const log = openLog(options.logLevel ?? 'info');
  const gateway = new Gateway(
    new Keys({ admin: [apiKey], send: sendKeys, metrics: metricsKeys }),
    log,
    new Uploads(options.uploadFolder ?? tmpdir()),
    webhooks.map((config) => new Webhook(config, log)),
    routes,
  );
  const { projects } = gateway;
  const stopSummaries = logSummaries(gateway);
  /** Run from last to first. */
  const undo: (() => Promise<unknown>)[] = [
    () => Promise.all([gateway.uploads, ...projects.map(({ service }) => service)].map((part) => part.close())),
    () => Promise.all(gateway.webhooks.map((webhook) => webhook.close())),
    () =>
      Promise.all(
        projects.map(async ({ service, waiting, thin, monitor }) => {
          await monitor.stop();
          await service.stop();
          waiting.close();
          thin.close();
        }),
      ),
  ];

  async function drain(): Promise<void> {
    gateway.draining = true;
    stopSummaries();
    for (const { waiting } of projects) waiting.drain();
    for (const step of undo.toReversed()) await step();
  }

  try {
    // The store keeps a route's proxy without its login.
    const proxies = Object.values(routes).flatMap(({ proxy }) => proxy ?? []);
    for (const settings of [options.settings].flat())
      await addProject(gateway, { ...settings, routeProxies: [...proxies, ...settings.routeProxies] });
    undo.push(async () => gateway.namedKeys.stop());
    await gateway.namedKeys.start(projects);
    const named = options.allowedHosts?.map((name) => name.toLowerCase());
    const { app, routes: table } = await createApp(gateway, named ?? (isLoopback(host) ? [] : 'any'));
    undo.push(() => app.close().then(() => gateway.discardDrafts()));

    // The port is taken before anything is sent, so that a second server started by mistake sends nothing.
    const front = new Front(
      { isDirect: isCompatible, direct: (exchange) => serveCompatible(gateway, exchange), routed: app.routing },
      tls,
    );
    const port = await front.listen(options.port ?? 8080, host);
    undo.push(() => front.close());
    for (const webhook of gateway.webhooks) for (const { service } of projects) await webhook.serve(service);
    const crashed = Promise.race(projects.map(({ service }) => crashOf(service)));
    await Promise.all(projects.map(({ service }) => service.start()));
    await Promise.all(projects.map(({ monitor }) => monitor.start()));

    const url = urlOf(tls ? 'https' : 'http', host, port);
    const services = projects.map(({ service }) => service);
    const keyFile = options.apiKey === undefined ? options.keyFile : undefined;
    log.info({ url, projects: services.map(({ project }) => project), keyFile }, 'listening');
    if ([apiKey, ...sendKeys, ...metricsKeys].some(({ length }) => length < 16))
      log.warn('a key has under 16 characters, and could be guessed');
    if (projects.some(({ settings }) => (settings.store ?? ':memory:') === ':memory:'))
      log.warn('the store is in memory, so a restart loses what is waiting');
    if (!tls && !isLoopback(host)) log.warn('keys and tokens cross the network in the clear, unless a proxy adds TLS');
    let closing: Promise<void> | undefined;
    const close = () => {
      if (!closing) log.info('draining');
      closing ??= drain().then(() => log.info('stopped'));
      return closing;
    };
    return { url, apiKey, services, routes: table, crashed, close };
  } catch (error) {
    await drain();
    throw error;
  }
}
