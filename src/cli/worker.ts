import type { Command } from 'commander';
import type { LocalClient } from '../client/local.js';
import { holdingProcess } from '../clock.js';
import { PushpaceError } from '../contract/errors.js';
import type { ServiceEvent } from '../contract/events.js';
import { crashReason } from '../contract/states.js';
import { formatCount, formatRate } from '../report/format.js';
import { toSend } from './open-client.js';
import { addSettings, loadSettings } from './options.js';
import { exitCodes, printJson, reportError, say } from './output.js';
import { exitOnSignal, nextSignal } from './signals.js';
import { inFlags } from './vocabulary.js';
import { countWords, phaseWords, placeWords } from './words.js';

const summaryMs = 10_000;

export function register(program: Command): void {
  const command = program.command('worker').description('send any unpaused work in the store, until stopped');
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

async function work(command: Command): Promise<void> {
  exitOnSignal();
  const service = await toSend(await loadSettings(command));
  const stopLogging = logActivity(service);
  try {
    const signal = nextSignal();
    const broken = new Promise<PushpaceError>((resolve) =>
      service.listen((event) => {
        if (event.type === 'store-failed' && !event.transient)
          resolve(new PushpaceError('store-failed', event.message));
        if (event.type === 'halted' && event.reason === crashReason) resolve(new PushpaceError('halted', event.detail));
      }),
    );
    await service.start();
    log(`Worker started for ${placeWords(service)}, on ${(await service.store()).label}.`);
    const cause = await holdingProcess(Promise.race([signal, broken]));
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
    await service.close();
  }
}
