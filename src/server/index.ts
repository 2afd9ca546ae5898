// One server for every service: an FCM-compatible endpoint, a REST API, a dashboard, metrics and webhooks.

import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { LocalClient } from '../client/local.js';
import { linesOf } from '../client/secrets.js';
import { PushpaceError } from '../contract/errors.js';
import type { Settings } from '../contract/settings.js';
import { crashReason } from '../contract/states.js';
import { AccessLog } from './access/access-log.js';
import { Authenticator } from './access/authenticator.js';
import { guard } from './access/guard.js';
import { keptKey } from './access/key-file.js';
import { Keys, randomSecret } from './access/keys.js';
import { NamedKeys } from './access/named-keys.js';
import { recordReads } from './access/recording.js';
import type { SignInConfig } from './access/sign-in-config.js';
import { storesOf } from './access/stores.js';
import { Tickets } from './access/tickets.js';
import { projectApi } from './api/index.js';
import { Readings } from './api/readings.js';
import type { RolloutRoutes } from './api/rollouts.js';
import { compatibleEndpoint, isCompatible } from './compatible/endpoint.js';
import { createApp, type RouteInfo } from './http/app.js';
import { Front, type KeyPair, urlOf } from './http/front.js';
import { limits } from './limits.js';
import { readiness } from './monitoring/health.js';
import { failureLog, type LogLevel, logEvents, logSummaries, openLog } from './monitoring/logs.js';
import { createMetrics } from './monitoring/metrics.js';
import { Traffic } from './monitoring/traffic.js';
import { Projects } from './projects.js';
import { changedFields, type Reloaded, reloadParts } from './reload.js';
import { fileRoutes } from './routes/files.js';
import { operationRoutes } from './routes/operations.js';
import { siteRoutes } from './routes/site.js';
import { Uploads } from './uploads/index.js';
import { Webhooks } from './webhooks/index.js';
import type { WebhookConfig } from './webhooks/webhook.js';

export interface ServerOptions {
  /** One for each project. */
  settings: Settings | Settings[];
  /** 0 takes any free one. Default: 8080. */
  port?: number;
  /** Default: 127.0.0.1. */
  host?: string;
  tls?: KeyPair;
  /** How long `drain` goes on serving. Default: no time on loopback, else long enough for a balancer to notice. */
  drainDelayMs?: number;
  /** The admin key, or one a line. Without it, one is made: kept in `keyFile` if that is given, and else for this run alone. */
  apiKey?: string;
  keyFile?: string;
  sendKeys?: string[];
  metricsKeys?: string[];
  /** Lets people in by the signed tokens that a proxy adds to their requests. */
  signIn?: SignInConfig;
  /** The names that it may be asked for by, besides localhost and addresses. Default: none on loopback, else any. */
  allowedHosts?: string[];
  webhooks?: WebhookConfig[];
  /** The routes that a rollout started over the API may use, by name. */
  routes?: RolloutRoutes;
  /** Where an upload is copied while it is read. Default: the system's temporary folder. */
  uploadFolder?: string;
  logLevel?: LogLevel;
}

export interface Server {
  url: string;
  apiKey: string;
  services: LocalClient[];
  routes: RouteInfo[];
  log: Logger;
  /** Resolves if a project's sender stops on a bug. It never sends again, so the server should then be closed. */
  crashed: Promise<PushpaceError>;
  /** Takes the API keys, sign-in, TLS files, webhooks and service-account keys from these options. One call at a time. */
  reload(options: ServerOptions): Promise<Reloaded>;
  /** Fails `/readyz` and goes on serving. Resolves when a balancer has had time to send its requests elsewhere. */
  drain(): Promise<void>;
  /** Answers every request that it holds, records what is in flight, and closes. What is unsent stays in the store. */
  close(): Promise<void>;
}

const isLoopback = (host: string) => /^(localhost|::1|127(\.\d+){3})$/.test(host);

async function keysOf({ apiKey, keyFile, sendKeys = [], metricsKeys = [] }: ServerOptions, madeKey: string) {
  return {
    admin: linesOf(apiKey ?? (keyFile ? await keptKey(keyFile) : madeKey)),
    send: sendKeys,
    metrics: metricsKeys,
  };
}

/** The settings that differ, of those that a reload cannot apply. */
function needingRestart(before: ServerOptions, now: ServerOptions): string[] {
  const [was, is] = [[before.settings].flat(), [now.settings].flat()];
  return [
    ...changedFields(before, now, [
      'settings',
      'apiKey',
      'keyFile',
      'sendKeys',
      'metricsKeys',
      'signIn',
      'tls',
      'webhooks',
    ]),
    ...(was.length === is.length
      ? was.flatMap((settings, place) => changedFields(settings, is[place] as Settings, ['credentials']))
      : ['projects']),
  ];
}

function crashOf(service: LocalClient): Promise<PushpaceError> {
  return new Promise((resolve) => {
    service.listen((event) => {
      if (event.type === 'halted' && event.reason === crashReason) resolve(new PushpaceError('halted', event.detail));
    });
  });
}

export async function startServer(options: ServerOptions): Promise<Server> {
  const { host = '127.0.0.1', routes = {}, tls } = options;
  const madeKey = randomSecret();
  const fixedKeys = await keysOf(options, madeKey);
  const log = openLog(options.logLevel ?? 'info');
  const keys = new Keys(fixedKeys);
  const namedKeys = new NamedKeys(keys);
  const uploads = new Uploads(options.uploadFolder ?? tmpdir());
  const webhooks = new Webhooks(log);
  const traffic = new Traffic();
  const projects = new Projects();
  const tickets = new Tickets(keys, projects);
  const stopSummaries = logSummaries(log, projects.all, traffic);
  let draining = false;
  /** Run from last to first. */
  const undo: (() => Promise<unknown>)[] = [
    () => Promise.all([uploads.close(), projects.close()]),
    () => webhooks.close(),
    () => projects.stop(),
  ];

  async function stop(): Promise<void> {
    stopSummaries();
    for (const { waiting } of projects.all) waiting.drain();
    for (const step of undo.toReversed()) await step();
  }

  try {
    // The store keeps a route's proxy without its login.
    const proxies = Object.values(routes).flatMap(({ proxy }) => proxy ?? []);
    for (const settings of [options.settings].flat()) {
      const { service } = await projects.add({ ...settings, routeProxies: [...proxies, ...settings.routeProxies] });
      logEvents(log, service);
    }
    const services = projects.all.map(({ service }) => service);
    undo.push(async () => namedKeys.stop());
    await namedKeys.start(projects.all);
    const logFailure = failureLog(log);
    const accessLog = new AccessLog((error) => logFailure(error, 'audit log'));
    undo.push(() => accessLog.close());
    const authenticator = new Authenticator(keys, accessLog, storesOf(projects.all));
    const setSignIn = ({ signIn }: ServerOptions) =>
      authenticator.setSignIn(signIn, (error) => logFailure(error, 'sign-in'));
    await setSignIn(options);

    const { app, routes: table } = await createApp(log, traffic);
    const allowedHosts = options.allowedHosts?.map((name) => name.toLowerCase()) ?? (isLoopback(host) ? [] : 'any');
    guard(app, { authenticator, tickets, allowedHosts, isDraining: () => draining });
    recordReads(app, projects, accessLog);
    siteRoutes(app, () => readiness(draining, projects.all), createMetrics(projects.all, traffic, webhooks));
    const needs = { projects, uploads, readings: new Readings(), namedKeys, tickets, routes, traffic, log };
    operationRoutes(app, projects, (project, caller) => projectApi(needs, project, caller), log);
    fileRoutes(app, projects, uploads);
    await app.ready();
    undo.push(() => app.close());

    // The port is taken before anything is sent, so that a second server started by mistake sends nothing.
    const direct = compatibleEndpoint(authenticator, projects, traffic, log);
    const front = new Front({ isDirect: isCompatible, direct, routed: app.routing }, tls);
    const port = await front.listen(options.port ?? 8080, host);
    undo.push(() => front.close());
    await webhooks.set(options.webhooks ?? [], services);
    const crashed = Promise.race(services.map(crashOf));
    await Promise.all(services.map((service) => service.start()));
    await Promise.all(projects.all.map(({ monitor }) => monitor.start()));

    const url = urlOf(tls ? 'https' : 'http', host, port);
    const keyFile = options.apiKey === undefined ? options.keyFile : undefined;
    log.info({ url, projects: services.map(({ project }) => project), keyFile }, 'listening');
    if (
      Object.values(fixedKeys)
        .flat()
        .some(({ length }) => length < 16)
    )
      log.warn('a key has under 16 characters, and could be guessed');
    if (projects.all.some(({ settings }) => (settings.store ?? ':memory:') === ':memory:'))
      log.warn('the store is in memory, so a restart loses what is waiting');
    if (!tls && !isLoopback(host)) log.warn('keys and tokens cross the network in the clear, unless a proxy adds TLS');

    async function reload(now: ServerOptions): Promise<Reloaded> {
      const settings = [now.settings].flat();
      const accountKeys = services.map((service, place) => [
        `key of ${service.project}`,
        () => settings[place] && service.reloadKey(settings[place]),
      ]);
      const parts = {
        'API keys': async () => keys.setFixed(await keysOf(now, madeKey)),
        'sign-in': () => setSignIn(now),
        TLS: () => front.setKeyPair(now.tls),
        webhooks: () => webhooks.set(now.webhooks ?? [], services),
        ...Object.fromEntries(accountKeys),
      };
      return reloadParts(parts, needingRestart(options, now));
    }

    function stopBeingReady(): void {
      if (!draining) log.info('draining');
      draining = true;
      front.drain();
    }

    let closing: Promise<void> | undefined;
    return {
      url,
      apiKey: fixedKeys.admin[0] as string,
      services,
      routes: table,
      crashed,
      log,
      reload,
      async drain() {
        stopBeingReady();
        await sleep(options.drainDelayMs ?? (isLoopback(host) ? 0 : limits.drainDelayMs));
      },
      close() {
        stopBeingReady();
        closing ??= stop().then(() => log.info('stopped'));
        return closing;
      },
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
