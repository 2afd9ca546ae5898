import { join } from 'node:path';
import { resolveSettings } from '../../src/contract/settings.js';
import { createSender } from '../../src/library/index.js';
import { startServer } from '../../src/server/index.js';
import { emulatorFor, tempFolder } from '../support/harness.js';

export const quick = { ramp: '0s', quietWindows: false };
export const apiKey = 'admin-key-for-the-tests';
export const sendKey = 'send-key-for-the-tests';

/** A test of both forms passes `{ thin }` among its options. */
export const forms = [
  { form: 'with a service of its own', thin: false },
  { form: 'as a thin client', thin: true },
];
/** For the tests in which a thread makes a difference. */
export const everyForm = [{ form: 'with a thread of its own', threads: 1 }, ...forms];

/** A server in this process, with one project for each set of options. */
export async function serverWith(context, projects, serverOptions = {}) {
  const shared = { store: ':memory:', threads: 0, ...quick };
  const server = await startServer({
    settings: projects.map((options) => resolveSettings({ options: { ...shared, ...options } })),
    port: 0,
    apiKey,
    sendKeys: [sendKey],
    uploadFolder: join(tempFolder(context), 'uploads'),
    logLevel: 'silent',
    ...serverOptions,
  });
  context.onTestFinished(() => server.close());
  return server;
}

/** With `thin`, the settings go to a server, and the sender is its client. */
export async function senderFor(context, emulator, { thin, form: _, ...options } = {}) {
  const settings = { endpoint: emulator.url, store: ':memory:', threads: 0, ...quick, ...options };
  const server = thin && (await serverWith(context, [{ ...settings, threads: 0 }]));
  const sender = await createSender(server ? { server: server.url, apiKey } : settings);
  context.onTestFinished(() => sender.close({ timeout: '0s' }));
  if (server) servers.set(sender, server);
  return sender;
}

const servers = new WeakMap();

/** Closes a sender and whatever sends for it, so that another can take over the store. */
export async function closeAll(sender) {
  await sender.close();
  await servers.get(sender)?.close();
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
