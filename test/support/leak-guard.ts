// Runs before every test file, and fails the file if it leaves a timer, socket, server or process that would keep a
// program alive. With TRACE_LEAKS=1 the failure also says where each was made, which slows every promise.
import { createHook } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll } from 'vitest';

const watchedKinds = /^(Timeout|TCPSocketWrap|TCPServerWrap|UDPWrap|ProcessWrap)$/;
/** Closing takes a few turns of the event loop. Counting looks, and not time, keeps a busy machine from mattering. */
const maxLooks = 40;
const lookEveryMs = 25;

const watchedResources = () => process.getActiveResourcesInfo().filter((kind) => watchedKinds.test(kind));

/** Files share a process, and what an earlier one left open has failed that one. */
const inherited = watchedResources();

function openResources() {
  const open = watchedResources();
  for (const kind of inherited) if (open.includes(kind)) open.splice(open.indexOf(kind), 1);
  return open;
}

const origins = new Map();
if (process.env.TRACE_LEAKS) {
  Error.stackTraceLimit = 30;
  createHook({
    init(id, type, _trigger, resource) {
      if (/^(Timeout|TCP(SERVER)?WRAP|UDPWRAP|PROCESSWRAP)$/.test(type))
        origins.set(id, { resource, stack: new Error(type).stack });
    },
    destroy: (id) => void origins.delete(id),
  }).enable();
}

function whereMade() {
  if (!process.env.TRACE_LEAKS) return 'Run it with TRACE_LEAKS=1 to see where each was made.';
  const open = [...origins.values()].filter(({ resource }) => resource.hasRef());
  return open.map(({ stack }) => stack).join('\n');
}

// Hooks run in the reverse of their order, so this one follows the file's own.
afterAll(async () => {
  for (let look = 0; look < maxLooks; look++) {
    if (openResources().length === 0) return;
    await sleep(lookEveryMs);
  }
  throw new Error(`This file left open: ${openResources().join(', ')}.\n${whereMade()}`);
});
