import type { Command } from 'commander';
import type { LocalClient } from '../../client/local.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import type { ServiceEvent } from '../../contract/events.js';
import { crashReason } from '../../contract/states.js';
import { optional, wholeNumberIn } from '../../contract/values.js';
import { formatCount, formatRate } from '../../report/format.js';
import { holdingProcess } from '../../runtime/clock.js';
import type { WorkerPort, WorkerPortOptions } from '../../server/monitoring/worker-port.js';
import { toSend } from '../open-client.js';
import { addSettings, type Loaded, loadSettings } from '../options.js';
import { exitOnSignal, nextSignal } from '../signals.js';
import { exitCodes, printJson, reportError, say } from '../terminal/output.js';
import { inFlags } from '../terminal/vocabulary.js';
import { countWords, phaseWords, placeWords } from '../terminal/words.js';

const summaryMs = 10_000;

export function register(program: Command): void {
  const command = program.command('worker').description('send any unpaused work in the store, until stopped');
  command
    .option('--port <n>', 'serve /metrics, /healthz and /readyz on this port; 0 takes any free one (default: none)')
    .option('--host <address>', 'address to listen on, such as 0.0.0.0 (default: 127.0.0.1)');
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

/** The keys are those that a server with the same variables and config would take. */
async function portOptionsOf(command: Command, loaded: Loaded): Promise<WorkerPortOptions | undefined> {
  const flags = command.opts<{ port?: string; host?: string }>();
  const port = optional('--port', flags.port, wholeNumberIn(0, 65_535));
  if (port === undefined && flags.host !== undefined) throw invalid('--host goes with --port');
  if (port === undefined) return undefined;
  const { readMetricsKeys } = await import('../../server/config.js');
  const given = { apiKey: process.env.PUSHPACE_API_KEY, metricsKeys: process.env.PUSHPACE_METRICS_KEYS };
  return { port, host: flags.host ?? '127.0.0.1', keys: readMetricsKeys(loaded.server, given) };
}

async function work(command: Command): Promise<void> {
  exitOnSignal();
  const loaded = await loadSettings(command);
  const portOptions = await portOptionsOf(command, loaded);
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
    const cause = await holdingProcess(Promise.race([signal, broken]));
    port?.drain();
    if (cause === 'signal') {
      log('Stopping: waiting for the requests in flight. What is unsent stays in the store.');
      await service.stop();
      log('Stopped.');
      printJson({ project: service.project, destination: service.destination, state: 'stopped' });
    } else {
      reportError(cause);
      process.exitCode = exitCodes.resumable;
    }
  } finally {
    stopLogging();
    await holdingProcess(Promise.resolve(port?.close()));
    await service.close();
  }
}
