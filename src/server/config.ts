// The config file's `server` and `projects`.
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { z } from 'zod';
import { withPathsFrom } from '../client/config.js';
import { invalid, messageOf } from '../contract/errors.js';
import { namesOf, resolveSettings, type Settings, settingTable } from '../contract/settings.js';
import { optional, wholeNumberIn } from '../contract/values.js';
import { topics } from '../contract/webhooks.js';
import { planFile } from '../policy/rollout/schema.js';
import type { ServerOptions } from './index.js';

const text = z.string().trim().min(1);
const commaList = (value: unknown) =>
  typeof value === 'string' ? value.split(',').filter((item) => item.trim()) : value;
const list = z.preprocess(commaList, z.array(text).max(1000)).optional();

const webhook = z.strictObject({
  url: z
    .url({ protocol: /^https?$/, error: 'expected an http:// or https:// address' })
    .refine((url) => !URL.parse(url)?.username && !URL.parse(url)?.password, 'must hold no user name or password'),
  secret: z.string().min(16),
  events: z.array(z.enum(topics)).min(1).optional(),
});

const serverConfig = z.strictObject({
  port: z.unknown().optional(),
  host: text.optional(),
  tlsKey: text.optional(),
  tlsCert: text.optional(),
  apiKey: text.optional(),
  sendKeys: list,
  metricsKeys: list,
  allowedHosts: list,
  uploadFolder: text.optional(),
  logLevel: z.enum(['info', 'warn', 'error', 'silent']).optional(),
  webhooks: z
    .array(webhook)
    .max(20)
    .refine((all) => new Set(all.map(({ url }) => url)).size === all.length, 'an address is listed twice')
    .optional(),
  routes: z.record(z.string(), planFile.shape.route.unwrap()).optional(),
});

function parse<Shape extends z.ZodType>(name: string, shape: Shape, value: unknown): z.output<Shape> {
  const parsed = shape.safeParse(value);
  if (parsed.success) return parsed.data;
  throw invalid(parsed.error.issues.map(({ path, message }) => `${[name, ...path].join('.')}: ${message}`).join('; '));
}

/** A variable that is empty states nothing. */
function parseStated(given: Record<string, string | undefined>) {
  return parse('serve', serverConfig, Object.fromEntries(Object.entries(given).filter(([, value]) => value)));
}

const readPem = (path: string) =>
  readFile(path, 'utf8').catch((error: unknown) => Promise.reject(invalid(`TLS: ${messageOf(error)}`)));

/** `given` is from flags and variables, and comes first. The paths in `config` start from `folder`. */
export async function readServerConfig(
  config: unknown,
  folder: string,
  given: Record<string, string | undefined>,
): Promise<Omit<ServerOptions, 'settings'>> {
  const written = parse('server', serverConfig, config ?? {});
  for (const name of ['tlsKey', 'tlsCert', 'uploadFolder'] as const) written[name] &&= resolve(folder, written[name]);
  const { tlsKey, tlsCert, port, routes = {}, ...rest } = { ...written, ...parseStated(given) };
  if (!tlsKey !== !tlsCert) throw invalid('TLS needs both --tls-key and --tls-cert');
  for (const route of Object.values(routes)) route.credentials &&= resolve(folder, route.credentials);
  return {
    ...rest,
    routes,
    port: optional('--port', port, wholeNumberIn(0, 65_535)),
    tls: tlsKey && tlsCert ? { key: await readPem(tlsKey), cert: await readPem(tlsCert) } : undefined,
  };
}

/** The keys that may read a worker's metrics. `given` is from variables, and comes first. */
export function readMetricsKeys(config: unknown, given: Record<string, string | undefined>) {
  const { apiKey, metricsKeys = [] } = { ...parse('server', serverConfig, config ?? {}), ...parseStated(given) };
  return { admin: apiKey ? [apiKey] : [], metrics: metricsKeys };
}

/** What a project states is its own. The rest is `shared`. */
export function readProjects(config: unknown, folder: string, shared: Settings): Settings[] {
  const entries = parse('projects', z.array(z.record(z.string(), z.unknown())).min(1).max(100).default([{}]), config);
  return entries.map((entry, index) => {
    const own = optional(`projects.${index}`, entry, () => resolveSettings({ config: withPathsFrom(folder, entry) }));
    const stated = Object.entries(settingTable)
      .filter(([name, { flag }]) => (entry[name] ?? entry[namesOf(flag).camelCase] ?? null) !== null)
      .map(([name]) => [name, own?.[name as keyof Settings]]);
    return { ...shared, ...Object.fromEntries(stated) };
  });
}
