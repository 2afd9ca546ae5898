import { createSender } from '../../src/library/index.js';
import { emulatorFor } from '../support/harness.js';

export const quick = { ramp: '0s', quietWindows: false };

export async function senderFor(context, emulator, options = {}) {
  const sender = await createSender({ endpoint: emulator.url, store: ':memory:', threads: 0, ...quick, ...options });
  context.onTestFinished(() => sender.close({ timeout: '0s' }));
  return sender;
}

export async function rig(context, options = {}, emulatorOptions = {}) {
  const emulator = await emulatorFor(context, { ledger: 'full', ...emulatorOptions });
  return { emulator, sender: await senderFor(context, emulator, options) };
}

/** Resolves once the pause has reached the engine, so that nothing handed over afterwards is sent. */
export async function pauseAll(sender) {
  await sender.setControls({ paused: true });
  const { nowMs } = await sender.overview();
  while (!(await sender.overview()).workers.some(({ atMs }) => atMs > nowMs))
    await new Promise((resolve) => setTimeout(resolve, 50));
}

export async function collect(iterable) {
  const all = [];
  for await (const item of iterable) all.push(item);
  return all;
}

export const failureOf = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`It resolved with ${JSON.stringify(value)}`)),
    (error) => error,
  );
