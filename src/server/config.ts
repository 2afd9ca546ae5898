// The config file's `server` and `projects`.
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { z } from 'zod';
import { withPathsFrom } from '../client/config.js';
import { linesOf, readSecret, secretVariable } from '../client/secrets.js';
import { parseDurationMs } from '../contract/duration.js';
import { invalid, messageOf } from '../contract/errors.js';
import { namesOf, resolveSettings, type Settings, settingTable } from '../contract/settings.js';
import { optional, wholeNumberIn } from '../contract/values.js';
import { topics } from '../contract/webhooks.js';
import { planFile } from '../policy/rollout/schema.js';
import type { FixedKeys } from './access/keys.js';
import { signInConfig } from './access/sign-in-config.js';
import type { ServerOptions } from './index.js';

const text = z.string().trim().min(1);
const commaList = (value: unknown) =>
  typeof value === 'string' ? value.split(/[,\n]/).filter((item) => item.trim()) : value;
const list = z.preprocess(commaList, z.array(text).max(1000)).optional();

const secret = z.string().min(16);
const secrets = z.array(secret).min(1).max(2);

const webhook = z.strictObject({
  url: z
    .url({ protocol: /^https?$/, error: 'expected an http:// or https:// address' })
    .refine((url) => !URL.parse(url)?.username && !URL.parse(url)?.password, 'must hold no user name or password'),
  secret: z.union([secret, secrets], { error: 'expected 16 characters or more, or a list of two such' }).optional(),
  secretFile: text.optional(),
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
  drainDelay: z.unknown().optional(),
  uploadFolder: text.optional(),
  logLevel: z.enum(['info', 'warn', 'error', 'silent']).optional(),
  signIn: signInConfig.optional(),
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

async function withSecret({ secret, secretFile, ...rest }: z.output<typeof webhook>, place: number, folder: string) {
  const name = `server.webhooks.${place}.secret`;
  if (secret !== undefined && secretFile === undefined) return { ...rest, secret };
  if (secret !== undefined || secretFile === undefined) throw invalid(`${name}: give either it or secretFile`);
  const lines = linesOf(await readSecret(resolve(folder, secretFile), `${name}File`));
  return { ...rest, secret: parse(`${name}File`, secrets, lines) };
}

/** Keys are never flags, which other users can see. */
export const keyVariables = async () => ({
  apiKey: await secretVariable('PUSHPACE_API_KEY'),
  sendKeys: await secretVariable('PUSHPACE_SEND_KEYS'),
  metricsKeys: await secretVariable('PUSHPACE_METRICS_KEYS'),
});

/** `given` is from flags and variables, and comes first. The paths in `config` start from `folder`. */
export async function readServerConfig(
  config: unknown,
  folder: string,
  given: Record<string, string | undefined>,
): Promise<Omit<ServerOptions, 'settings'>> {
  const written = parse('server', serverConfig, config ?? {});
  for (const name of ['tlsKey', 'tlsCert', 'uploadFolder'] as const) written[name] &&= resolve(folder, written[name]);
  const {
    tlsKey,
    tlsCert,
    port,
    drainDelay,
    webhooks = [],
    routes = {},
    ...rest
  } = { ...written, ...parseStated(given) };
  if (!tlsKey !== !tlsCert) throw invalid('TLS needs both --tls-key and --tls-cert');
  for (const route of Object.values(routes)) route.credentials &&= resolve(folder, route.credentials);
  return {
    ...rest,
    routes,
    webhooks: await Promise.all(webhooks.map((one, place) => withSecret(one, place, folder))),
    drainDelayMs: optional('--drain-delay', drainDelay, parseDurationMs),
    port: optional('--port', port, wholeNumberIn(0, 65_535)),
    tls: tlsKey && tlsCert ? { key: await readPem(tlsKey), cert: await readPem(tlsCert) } : undefined,
  };
}

/** The keys that may read a worker's metrics: those that a server with the same variables and config would take. */
export async function readMetricsKeys(config: unknown): Promise<FixedKeys> {
  const stated = parseStated(await keyVariables());
  const { apiKey, metricsKeys = [] } = { ...parse('server', serverConfig, config ?? {}), ...stated };
  return { admin: apiKey ? linesOf(apiKey) : [], metrics: metricsKeys };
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
