import { availableParallelism } from 'node:os';
import { type Kind, type OptionsOf, option } from './declare.js';
import { parseDurationMs } from './duration.js';
import { invalid } from './errors.js';
import { flag, keepTime, number, text, textOf, wholeNumber } from './kinds.js';
import { storeKind } from './store-location.js';
import { type Blackout, type BlackoutInput, blackouts, checkKeys, numberIn, optional } from './values.js';

/** A key file's path, its JSON or that JSON's base64, the parsed key, or a firebase-admin credential. */
export type Credentials = string | object;

/** These two are the whole fleet's. Their settings have no fallback, so that only a stated value can change it. */
export const defaultQuotaPerMinute = 600_000;
export const defaultRampMs = 60_000;
export const readQuota = numberIn(1, 1e15);

function httpUrl(value: unknown): string {
  const url = URL.parse(text.read(value));
  if (url?.protocol !== 'https:' && url?.protocol !== 'http:') throw invalid('must be an http:// or https:// URL');
  return url.href;
}

function timeoutMs(value: unknown): number {
  const ms = parseDurationMs(value);
  if (ms < 10_000) throw invalid('must be at least 10s: FCM may take that long, and an early timeout makes duplicates');
  if (ms > 600_000) throw invalid('must be at most 10m');
  return ms;
}

/** `fallback` is the checked value that stands when nothing states one. */
function setting<Given, Checked, Fallback extends NoInfer<Checked> | undefined>(
  flag: string,
  kind: Kind<Given, Checked>,
  fallback: Fallback,
  help: string,
) {
  return { ...option(flag, kind, help), fallback: fallback as Checked | Extract<Fallback, undefined> };
}

const credentials: Kind<Credentials, Credentials> = {
  schema: { type: ['string', 'object'] },
  read: (value) => (typeof value === 'object' && value ? value : text.read(value)),
};
const urlList: Kind<string | string[], string[]> = {
  schema: { type: ['string', 'array'] },
  read: (value) => (Array.isArray(value) ? value : text.read(value).split(',')).map(httpUrl),
};
const blackoutList: Kind<BlackoutInput[], Blackout[]> = { schema: { type: 'array' }, read: blackouts };
const defaultThreads = Math.min(4, availableParallelism());

// biome-ignore format: one setting a line
export const settingTable = {
  projectId: setting('--project <id>', text, undefined, "Firebase project (default: the key's own)"),
  projectNumber: setting('--project-number <n>', wholeNumber(1, 1e15), undefined, "the project's number, by which a server of several projects can be asked for it"),
  credentials: setting('--credentials <file>', credentials, undefined, "service-account key: a file, its JSON or its base64 (default: Google's usual discovery)"),
  endpoint: setting('--endpoint <url>', textOf(httpUrl), 'https://fcm.googleapis.com/', 'where FCM is, such as a local emulator'),
  destination: setting('--destination <name>', text, undefined, "the name under which campaigns, dead tokens and the rate are kept (default: the endpoint's host)"),
  /** A SQLite file, `postgres://…` or `:memory:`. */
  store: setting('--store <path|url>', text, undefined, 'a SQLite file or postgres://… (default: a file in your data folder)'),
  quotaPerMinute: setting('--quota <n>', number(readQuota), undefined, "the project's quota, in requests a minute (default: 600000)"),
  ramp: setting('--ramp <duration>', textOf(parseDurationMs), undefined, 'time from idle to full rate (default: 60s)'),
  quietWindows: setting('--no-quiet-windows', flag, true, 'send bulk campaigns through the minutes around :00, :15, :30 and :45 too'),
  blackouts: setting('--blackouts <json>', blackoutList, [] as Blackout[], 'special events that hold or slow bulk: [{"from","to","share"}]'),
  timeout: setting('--timeout <duration>', textOf(timeoutMs), 15_000, 'time that FCM has to answer, at least 10s (default: 15s)'),
  replaceKeys: setting('--no-replace-keys', flag, true, 'add no tag or collapse id that makes a resend replace the first on screen'),
  fanoutsPerSecond: setting('--fanouts <n>', number(numberIn(0.01, 1e6)), 10, 'topic and condition sends a second (default: 10)'),
  threads: setting('--threads <n>', wholeNumber(0, 64), defaultThreads, 'most HTTP/2 threads; 0 uses none (default: one a core, up to 4)'),
  proxy: setting('--proxy <url>', textOf(httpUrl), undefined, 'HTTP proxy (default: HTTPS_PROXY and NO_PROXY)'),
  routeProxies: setting('--route-proxies <urls>', urlList, [] as string[], "the proxies that a rollout's new route may use, with their logins, separated by commas"),
  ca: setting('--ca <file>', text, undefined, 'one more certificate authority to trust: a PEM file, or its text'),
  region: setting('--region <name>', text, undefined, "this worker's region label"),
  maxBacklog: setting('--max-backlog <n>', wholeNumber(1, 1e9), 1_000_000, 'most single messages that may wait (default: 1000000)'),
  /** A sender that states it sets it for the whole project, in the store. */
  keepResults: setting('--keep-results <duration>', keepTime, undefined, "how long the project keeps an ended campaign's rows and results (default: as last set, or 30d)"),
  approveAbove: setting('--approve-above <n>', wholeNumber(0, 1e12), undefined, 'on a server, a campaign with more recipients waits for a second person to approve it'),
  maxStoreGigabytes: setting('--max-store-gigabytes <n>', number(numberIn(0.001, 1e6)), 50, 'store size past which new campaigns are refused (default: 50)'),
} ;

type Table = typeof settingTable;

/** The library's options. Each is also a flag, a `PUSHPACE_*` variable and a config key. */
export interface SettingsInput extends OptionsOf<Table> {}

/** Settings as the code uses them. `ramp` and `timeout` are milliseconds. */
export type Settings = { [Key in keyof Table]: Table[Key]['fallback'] };

/** The name under which campaigns, dead tokens and the rate are kept. */
export const destinationOf = ({ destination, endpoint }: Settings) => destination ?? new URL(endpoint).host;

/** A setting's other names, which all follow from its flag: `--no-quiet-windows` is `PUSHPACE_QUIET_WINDOWS`. */
export function namesOf(flag: string): { option: string; camelCase: string; variable: string } {
  const words = flag.replace(/^--(no-)?| .*/g, '');
  return {
    option: `--${words}`,
    camelCase: words.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase()),
    variable: `PUSHPACE_${words.replaceAll('-', '_').toUpperCase()}`,
  };
}

export interface SettingSources {
  /** By the flag's name in camel case, as commander gives them. Other keys are ignored. */
  flags?: Record<string, unknown>;
  options?: SettingsInput;
  env?: Record<string, string | undefined>;
  /** By the option's name or the flag's. */
  config?: Record<string, unknown>;
}

/** Flags and options come first, then the environment, then the config file. */
export function resolveSettings({ flags = {}, options = {}, env = {}, config = {} }: SettingSources): Settings {
  const table = Object.entries(settingTable).map(([key, entry]) => ({ key, ...entry, ...namesOf(entry.flag) }));
  checkKeys('an option', options, Object.keys(settingTable));
  checkKeys('a config key', config, [...new Set(table.flatMap(({ key, camelCase }) => [key, camelCase]))]);
  const entries = table.map(({ key, option, camelCase, variable, read, fallback }) => [
    key,
    optional<unknown>(option, flags[camelCase], read, key) ??
      optional<unknown>(key, options[key as keyof SettingsInput], read) ??
      optional<unknown>(variable, env[variable] || undefined, read, key) ??
      optional<unknown>(`${key} in the config`, config[key] ?? config[camelCase], read, key) ??
      fallback,
  ]);
  const settings = Object.fromEntries(entries) as Settings;
  // Checked apart from the readers, whose errors repeat the value.
  if (settings.store !== undefined) storeKind(settings.store);
  return settings;
}
