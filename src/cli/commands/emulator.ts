import { readFile, writeFile } from 'node:fs/promises';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDurationMs } from '../../contract/duration.js';
import { invalid, messageOf } from '../../contract/errors.js';
import type { EmulatorOptions, EmulatorSummary, Fault } from '../../emulator/index.js';

interface Flags extends Record<string, unknown> {
  script?: string;
  tls?: boolean;
  tlsKey?: string;
  tlsCert?: string;
  caFile?: string;
  keyFile?: string;
  errors?: number;
  outage?: [number, number];
  json?: boolean;
}

function toNumber(text: string): number {
  const value = text.trim() === '' ? Number.NaN : Number(text);
  if (!Number.isFinite(value)) throw new InvalidArgumentError('Give a number.');
  return value;
}

function toShare(text: string): number {
  const share = text.endsWith('%') ? toNumber(text.slice(0, -1)) / 100 : toNumber(text);
  if (share < 0 || share > 1) throw new InvalidArgumentError('Give a share such as 5% or 0.05.');
  return share;
}

function toRangeMs(text: string): [number, number] {
  const [from, to, extra] = text.split('..');
  if (to === undefined || extra !== undefined) throw new InvalidArgumentError('Give a range such as 10s..50s.');
  const range: [number, number] = [parseDurationMs(from), parseDurationMs(to)];
  if (range[0] > range[1]) throw new InvalidArgumentError('Put the shorter time first.');
  return range;
}

const toLatencyMs = (text: string) => (text.includes('..') ? toRangeMs(text) : parseDurationMs(text));

/** Each flag that is simply one of the emulator's options: its syntax, that option, its help and its parser. */
const settingFlags: [string, keyof EmulatorOptions, string, ((text: string) => unknown)?][] = [
  ['--port <n>', 'port', 'port to listen on; 0 takes a free one (default: 9400)', toNumber],
  ['--host <address>', 'host', 'address to listen on (default: 127.0.0.1)'],
  ['--project <id>', 'projectId', 'deny every other project'],
  ['--quota <n>', 'quotaPerMinute', 'messages a minute (default: 600000)', toNumber],
  ['--quota-phase <time>', 'quotaPhaseMs', 'time from the first request to a refill (default: 37s)', parseDurationMs],
  ['--retry-after <form>', 'quotaRetryAfter', 'Retry-After on a quota 429: seconds, date or junk'],
  ['--other-sender <share>', 'otherSenderShare', 'share of the quota that someone else uses', toShare],
  ['--capacity <n>', 'capacityPerSecond', 'answer 503 past this many requests a second', toNumber],
  ['--latency <time>', 'latencyMs', 'time to answer: 70ms, or 20ms..200ms', toLatencyMs],
  ['--dead <share>', 'dead', 'share of devices that are unregistered', toShare],
  ['--malformed <share>', 'malformed', 'share of tokens refused as malformed', toShare],
  ['--other-project <share>', 'otherProject', 'share of tokens that belong to another project', toShare],
  ['--max-streams <n>', 'maxStreams', 'concurrent streams a connection (default: 100)', toNumber],
  ['--goaway-every <n>', 'goawayEvery', 'send a GOAWAY every n requests', toNumber],
  ['--cut-every <n>', 'cutEvery', 'cut a connection every n requests', toNumber],
  ['--require-bearer', 'requireBearer', "take only access tokens from the emulator's /token"],
  ['--seed <n>', 'seed', 'seed for shares and chance (default: 1)', toNumber],
  ['--ledger <mode>', 'ledger', 'what to remember: counts, targets (default) or full'],
];

const defaultPort = 9400;

export function register(program: Command): void {
  const command = program.command('emulator').description('run a local FCM to test against');
  for (const [syntax, , help, parse] of settingFlags) {
    const option = new Option(syntax, help);
    command.addOption(parse ? option.argParser(parse) : option);
  }
  command
    .option('--errors <share>', 'share of requests answered 500', toShare)
    .option('--outage <from..to>', 'answer 503 between these times after the first request', toRangeMs)
    .option('--script <file>', 'JSON file of settings, or a list of faults; flags override it')
    .option('--tls', 'serve TLS with a throwaway certificate')
    .option('--tls-key <file>', 'serve TLS with this PEM key')
    .option('--tls-cert <file>', 'serve TLS with this PEM certificate')
    .option('--ca-file <file>', 'write the certificate that clients must trust')
    .option('--key-file <file>', 'write a throwaway service-account key for this emulator')
    .option('--json', 'print { url, port, ca } on stdout once listening')
    .action(() => run(command.optsWithGlobals<Flags>()));
}

async function readText(path: string): Promise<string> {
  const bytes = await readFile(path).catch((error) => {
    throw invalid(`Cannot read ${path}: ${messageOf(error)}`, { cause: error });
  });
  // Windows PowerShell saves UTF-16. The decoder drops the byte order mark of either encoding.
  return new TextDecoder(bytes[0] === 0xff ? 'utf-16le' : 'utf-8').decode(bytes);
}

async function readScript(path: string): Promise<EmulatorOptions> {
  const text = await readText(path);
  let script: unknown;
  try {
    script = JSON.parse(text);
  } catch (error) {
    throw invalid(`${path} is not JSON: ${messageOf(error)}`, { cause: error });
  }
  if (Array.isArray(script)) return { faults: script };
  if (typeof script !== 'object' || script === null) throw invalid(`${path} must hold settings or a list of faults.`);
  if ('hook' in script) throw invalid(`${path} cannot set a hook, which is a function. Use faults.`);
  if ('faults' in script && !Array.isArray(script.faults)) throw invalid(`"faults" in ${path} must be a list.`);
  return script;
}

async function optionsFrom(flags: Flags): Promise<EmulatorOptions> {
  const options: EmulatorOptions = { port: defaultPort, ...(flags.script ? await readScript(flags.script) : {}) };
  for (const [syntax, name] of settingFlags) {
    const value = flags[new Option(syntax).attributeName()];
    if (value !== undefined) Object.assign(options, { [name]: value });
  }
  const faults: Fault[] = [...(options.faults ?? [])];
  if (flags.outage) faults.push({ answer: 'unavailable', fromMs: flags.outage[0], untilMs: flags.outage[1] });
  if (flags.errors) faults.push({ answer: 'internal', probability: flags.errors });

  const { tlsKey, tlsCert } = flags;
  if (!tlsKey !== !tlsCert) throw invalid('--tls-key and --tls-cert go together.');
  const tls =
    tlsKey && tlsCert ? { key: await readText(tlsKey), cert: await readText(tlsCert) } : (flags.tls ?? options.tls);
  if (flags.caFile && !tls) throw invalid('--ca-file needs --tls.');
  return { ...options, faults, tls };
}

/** Never replaces a file, which could be a real key. */
async function writeNew(path: string, content: string): Promise<void> {
  await writeFile(path, content, { flag: 'wx', mode: 0o600 }).catch((error) => {
    const cause = error.code === 'EEXIST' ? 'it exists. Delete it or name another file.' : messageOf(error);
    throw invalid(`Cannot write ${path}: ${cause}`, { cause: error });
  });
}

function describe({ requests, deliveries, duplicates, byStatus, ...rest }: EmulatorSummary): string {
  const statuses = Object.entries(byStatus).map(([status, n]) => `  ${status === '0' ? 'no answer' : status}: ${n}\n`);
  return [
    `Requests: ${requests}\n`,
    ...statuses,
    `Deliveries: ${deliveries}${duplicates === null ? '' : `, of which duplicates: ${duplicates}`}\n`,
    `Peak: ${rest.peakPerSecond} in a second, ${rest.peakPerMinute} in 60 s\n`,
    `HTTP/2 connections: ${rest.connections.opened}\n`,
  ].join('');
}

async function run(flags: Flags): Promise<void> {
  const { startEmulator } = await import('../../emulator/index.js');
  const emulator = await startEmulator(await optionsFrom(flags));
  try {
    const { url, port, ca } = emulator;
    if (flags.caFile && ca) await writeNew(flags.caFile, ca);
    if (flags.keyFile) await writeNew(flags.keyFile, JSON.stringify(emulator.serviceAccount(), null, 2));
    const stopped = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));
    if (flags.json) process.stdout.write(`${JSON.stringify({ url, port, ca })}\n`);
    process.stderr.write(`FCM emulator listening on ${url}\nSend to it with --endpoint ${url}. Ctrl-C stops it.\n`);
    await stopped;
    process.stderr.write(describe(emulator.summary()));
  } finally {
    await emulator.close();
  }
}
