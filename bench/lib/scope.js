// What one run has started, so that all of it ends with the run, however that ends.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

class Scope {
  folder = mkdtempSync(join(tmpdir(), 'pushpace-bench-'));
  #undo = [() => rmSync(this.folder, { recursive: true, force: true })];
  #closing;
  #files = 0;

  /** A new path in the run's folder. */
  path(name) {
    return join(this.folder, `${++this.#files}-${name}`);
  }

  write(name, content) {
    const path = this.path(name);
    writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
    return path;
  }

  defer(undo) {
    if (!this.#closing) return void this.#undo.push(undo);
    undo();
    throw new Error('The run is over');
  }

  close() {
    this.#closing ??= (async () => {
      for (const undo of this.#undo.reverse()) {
        try {
          await undo();
        } catch (error) {
          console.error(`Could not clean up: ${error.message}`);
        }
      }
    })();
    return this.#closing;
  }
}

let current;
let leaving;

function leave(code) {
  leaving ??= Promise.resolve(current?.close()).then(() => process.exit(code));
}

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => leave(128 + constants.signals[signal]));
process.stdout.on('error', () => leave(1));
process.on('uncaughtException', (error) => {
  console.error(error);
  leave(1);
});

export async function withScope(run, limitSeconds) {
  const scope = new Scope();
  current = scope;
  const overdue = new Promise((_, reject) => {
    const timer = setTimeout(() => reject(new Error(`Still running after ${limitSeconds} s`)), limitSeconds * 1000);
    scope.defer(() => clearTimeout(timer));
  });
  try {
    return await Promise.race([run(scope), overdue]);
  } finally {
    await scope.close();
    await leaving;
  }
}

/** Polls until `probe` gives something, and returns it. */
export async function until(what, probe, { seconds = 60, everyMs = 20 } = {}) {
  for (const endMs = Date.now() + seconds * 1000; Date.now() < endMs; await sleep(everyMs)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`Waited ${seconds} s for ${what}`);
}
