import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import type { LocalClient } from '../../client/local.js';
import { parseDurationMs } from '../../contract/duration.js';
import { invalid, messageOf, PushpaceError } from '../../contract/errors.js';
import type { ServiceEvent } from '../../contract/events.js';
import { crashReason } from '../../contract/states.js';
import { optional, wholeNumberIn } from '../../contract/values.js';
import { formatCount, formatRate } from '../../report/format.js';
import { holdingProcess } from '../../runtime/clock.js';
import type { WorkerPort, WorkerPortOptions } from '../../server/monitoring/worker-port.js';
import { changedFields, reloadParts } from '../../server/reload.js';
import { toSend } from '../open-client.js';
import { addSettings, type Loaded, loadSettings } from '../settings.js';
import { nextSignal, reloadOnHangUp } from '../signals.js';
import { exitCodes, printJson, reportError, say } from '../terminal/output.js';
import { inFlags } from '../terminal/vocabulary.js';
import { countWords, phaseWords, placeWords } from '../terminal/words.js';

const summaryMs = 10_000;

export function register(program: Command): void {
  const command = program.command('worker').description('send any unpaused work in the store, until stopped');
  command
    .option('--port <n>', 'serve /metrics, /healthz and /readyz on this port; 0 takes any free one (default: none)')
    .option('--host <address>', 'address to listen on, such as 0.0.0.0 (default: 127.0.0.1)')
    .addOption(
      new Option('--drain-delay <duration>', 'after SIGTERM, fail /readyz and go on for this long (default: 0s)').env(
        'PUSHPACE_DRAIN_DELAY',
      ),
    );
  addSettings(command).action(() => work(command));
}

const log = (text: string) => say(`${new Date().toISOString()} ${text.replaceAll('\n', ' ')}`);

function eventWords(event: ServiceEvent): string | undefined {
  switch (event.type) {
    case 'campaign': {
      const { id, state, cause } = event.status;
      return `Campaign ${id} ${state}: ${countWords(event.status)}. ${cause ?? ''}`.trimEnd();
    }
    case 'halted':
      if (event.reason === crashReason) return undefined;
      return `Sending has halted, and is tried again every 30 s: ${inFlags(event.detail)}`;
    case 'recovered':
      return 'Sending has recovered.';
    case 'throttled':
      return `Slowing down${event.route ? ` on the ${event.route} route` : ''} (${event.cause}).`;
    case 'setting-changed':
      return event.message;
    case 'rollout':
      return `Rollout: ${event.event.message}`;
    case 'store-failed':
      return event.transient ? `${event.message} Trying again.` : undefined;
    default:
      return undefined;
  }
}

/** Logs events, each kind of repeat once in a while, and a summary while anything is happening. */
function logActivity(service: LocalClient): () => void {
  const lately = new Set<string>();
  const stopListening = service.listen((event) => {
    const text = eventWords(event);
    if (text === undefined || lately.has(text)) return;
    lately.add(text);
    log(text);
  });
  let lastPhase = 'idle';
  async function summarise(): Promise<void> {
    const { phase, workers, sentPerSecond, backlog } = await service.overview();
    if (sentPerSecond === 0 && phase.kind === lastPhase) return;
    lastPhase = phase.kind;
    const here = workers.find(({ self }) => self)?.sentPerSecond ?? 0;
    const waiting = formatCount(backlog.urgent + backlog.normal + backlog.bulk);
    log(`${formatRate(here)} here, ${formatRate(sentPerSecond)} in all, ${waiting} waiting. ${phaseWords(phase)}`);
  }
  const timer = setInterval(() => {
    lately.clear();
    // A store that fails is told of by its own event.
    summarise().catch(() => {});
  }, summaryMs);
  return () => {
    clearInterval(timer);
    stopListening();
  };
}

async function portOptionsOf(command: Command, loaded: Loaded): Promise<WorkerPortOptions | undefined> {
  const flags = command.opts<{ port?: string; host?: string }>();
  const port = optional('--port', flags.port, wholeNumberIn(0, 65_535));
  if (port === undefined && flags.host !== undefined) throw invalid('--host goes with --port');
  if (port === undefined) return undefined;
  const { readMetricsKeys } = await import('../../server/config.js');
  return { port, host: flags.host ?? '127.0.0.1', keys: await readMetricsKeys(loaded.server) };
}

async function reload(command: Command, before: Loaded, service: LocalClient, port?: WorkerPort): Promise<void> {
  try {
    const loaded = await loadSettings(command);
    const keys = (await portOptionsOf(command, loaded))?.keys;
    const parts = {
      key: () => service.reloadKey(loaded.settings),
      ...(keys && { 'API keys': () => port?.setKeys(keys) }),
    };
    const changed = changedFields(before.settings, loaded.settings, ['credentials']);
    const { reloaded, failed, needRestart } = await reloadParts(parts, changed);
    for (const [part, cause] of Object.entries(failed)) log(`Did not reload the ${part}: ${inFlags(cause)}`);
    if (reloaded.length > 0) log(`Reloaded the ${reloaded.join(' and the ')}.`);
    if (needRestart.length > 0) log(`Only a restart applies the change to ${needRestart.join(', ')}.`);
  } catch (error) {
    log(`Did not reload: ${inFlags(messageOf(error))}`);
  }
}

async function work(command: Command): Promise<void> {
  const reloads = reloadOnHangUp();
  const loaded = await loadSettings(command);
  const portOptions = await portOptionsOf(command, loaded);
  const drainDelayMs = optional('--drain-delay', command.getOptionValue('drainDelay'), parseDurationMs) ?? 0;
  const service = await toSend(loaded);
  const stopLogging = logActivity(service);
  let port: WorkerPort | undefined;
  try {
    const signal = nextSignal();
    const broken = new Promise<PushpaceError>((resolve) =>
      service.listen((event) => {
        if (event.type === 'store-failed' && !event.transient)
          resolve(new PushpaceError('store-failed', event.message));
        if (event.type === 'halted' && event.reason === crashReason) resolve(new PushpaceError('halted', event.detail));
      }),
    );
    // The port is taken first, so that a worker that cannot have it sends nothing.
    if (portOptions) {
      const { openWorkerPort } = await import('../../server/monitoring/worker-port.js');
      port = await openWorkerPort(service, loaded.settings, portOptions);
      log(`Health and metrics are at ${port.url}. /metrics needs a metrics or admin key.`);
    }
    await service.start();
    log(`Worker started for ${placeWords(service)}, on ${(await service.store()).label}.`);
    reloads.start(() => reload(command, loaded, service, port));
    const cause = await holdingProcess(Promise.race([signal, broken]));
    port?.drain();
    if (cause === 'signal') {
      await sleep(drainDelayMs);
      log('Stopping: waiting for the requests in flight. What is unsent stays in the store.');
      await service.stop();
      log('Stopped.');
      printJson({ project: service.project, destination: service.destination, state: 'stopped' });
    } else {
      reportError(cause);
      process.exitCode = exitCodes.resumable;
    }
  } finally {
    await reloads.stop();
    stopLogging();
    await holdingProcess(Promise.resolve(port?.close()));
    await service.close();
  }
}
