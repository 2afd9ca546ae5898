import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { exitCodes, printJson, say } from './terminal/output.js';

/** npm and npx pass on the Ctrl-C that the terminal has already delivered, so one press can arrive twice. */
const echoMs = 100;

let next: (() => void) | undefined;
let lastAtMs = Number.NEGATIVE_INFINITY;
let listening = false;
let isEnding = false;
/** A terminal that closes may say so more than once, and nobody is there to ask for a hurry. */
let hungUp = (): void => {
  if (!isEnding) interrupted();
};
let lastWords = (): void => {
  say('Interrupted.');
  printJson({ error: { code: 'interrupted', message: 'Interrupted' } });
};

function interrupted(): void {
  if (performance.now() - lastAtMs < echoMs) return;
  lastAtMs = performance.now();
  const graceful = next;
  next = undefined;
  isEnding = true;
  if (graceful) graceful();
  else {
    lastWords();
    process.exit(exitCodes.resumable);
  }
}

function listen(): void {
  process.on('SIGINT', interrupted);
  process.on('SIGTERM', interrupted);
  process.on('SIGHUP', () => hungUp());
  // As it exits, Node restores the settings of each terminal that is still open, and aborts if one has gone.
  const terminals = [0, 1, 2].filter(isatty);
  process.on('exit', () => {
    for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
  });
}

/** From now on, a signal that nobody waits for ends the process at once, after `words`. */
export function exitOnSignal(words = lastWords): void {
  lastWords = words;
  if (!listening) listen();
  listening = true;
}

/** Resolves at the next Ctrl-C, SIGTERM or SIGHUP, which then does not end the process. The one after it does. */
export function nextSignal(): Promise<'signal'> {
  exitOnSignal();
  return new Promise((resolve) => {
    next = () => resolve('signal');
  });
}

/**
 * From now on SIGHUP does not end the process. It calls `reload`, one call at a time, once `start` has been given that.
 * `stop` waits for the last of them.
 */
export function reloadOnHangUp(): { start(reload: () => Promise<void>): void; stop(): Promise<void> } {
  let reload: (() => Promise<void>) | undefined;
  let isAsked = false;
  let running = Promise.resolve();
  const runIfAsked = () => {
    running = running.then(() => {
      if (!isAsked || !reload) return;
      isAsked = false;
      return reload();
    });
  };
  exitOnSignal();
  hungUp = () => {
    isAsked = true;
    runIfAsked();
  };
  return {
    start(given) {
      reload = given;
      runIfAsked();
    },
    stop() {
      reload = undefined;
      return running;
    },
  };
}

export function forgetNextSignal(): void {
  next = undefined;
}
