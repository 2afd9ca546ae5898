import { exitCodes, printJson, say } from './terminal/output.js';

/** npm and npx pass on the Ctrl-C that the terminal has already delivered, so one press can arrive twice. */
const echoMs = 100;

let next: (() => void) | undefined;
let lastAtMs = Number.NEGATIVE_INFINITY;
let listening = false;
let lastWords = (): void => {
  say('Interrupted.');
  printJson({ error: { code: 'interrupted', message: 'Interrupted' } });
};

function interrupted(): void {
  if (performance.now() - lastAtMs < echoMs) return;
  lastAtMs = performance.now();
  const graceful = next;
  next = undefined;
  if (graceful) graceful();
  else {
    lastWords();
    process.exit(exitCodes.resumable);
  }
}

/** From now on, a signal that nobody waits for ends the process at once, after `words`. */
export function exitOnSignal(words = lastWords): void {
  lastWords = words;
  if (!listening) for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, interrupted);
  listening = true;
}

/** Resolves at the next Ctrl-C or SIGTERM, which then does not end the process. The one after it does. */
export function nextSignal(): Promise<'signal'> {
  exitOnSignal();
  return new Promise((resolve) => {
    next = () => resolve('signal');
  });
}

export function forgetNextSignal(): void {
  next = undefined;
}
