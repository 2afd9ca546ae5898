import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { resolveSettings } from '../../src/contract/settings.js';
import { startServer } from '../../src/server/index.js';
import { sharedBrowser } from '../support/browser.js';
import { emulatorFor, hello, tempFolder } from '../support/harness.js';

export const newPage = sharedBrowser();
export const apiKey = 'a-key+for-the-dashboard-tests';
export const sendKey = 'a-key-that-may-only-send';
export const markup = '<img src=x onerror=alert(1)>';

/** An emulator, a server that sends to it, and a tab of the one browser, signed in. */
export async function open(
  context,
  {
    fcm = {},
    projects = ['shop'],
    ownWindow = undefined,
    signIn = true,
    at = '',
    settings: own = {},
    serverOptions = {},
  } = {},
) {
  const emulator = await emulatorFor(context, fcm);
  const folder = tempFolder(context);
  const store = join(folder, 'store.db');
  const options = { endpoint: emulator.url, store, ramp: '0s', quietWindows: false, threads: 0 };
  const settings = projects.map((projectId) => resolveSettings({ options: { ...options, ...own, projectId } }));
  const uploadFolder = join(folder, 'uploads');
  const serve = (port) =>
    startServer({ settings, port, apiKey, sendKeys: [sendKey], uploadFolder, logLevel: 'silent', ...serverOptions });
  let server = await serve(0);
  context.onTestFinished(() => server.close());
  const [service] = server.services;
  const { page, problems } = await newPage(context, server.url, ownWindow);
  const button = (name) => page.getByRole('button', { name, exact: true });
  const field = (name) => page.getByLabel(name, { exact: true });
  const see = (text) => page.getByText(text).first().waitFor();
  const visit = (path) => page.goto(`${server.url}/#/${path}`);
  await page.goto(signIn ? `${server.url}/#key=${apiKey}` : server.url);
  await (signIn ? page.getByRole('region', { name: 'Status' }) : field('API key')).waitFor();
  if (at) await visit(at);
  return {
    ...{ folder, emulator, server, service, page, problems, button, field, see, visit },
    go: (name) => page.getByRole('link', { name, exact: true }).click(),
    /** Makes the page read everything again now, as it does when its tab is shown, so that no test waits for a poll. */
    refresh: () => page.evaluate(() => document.dispatchEvent(new Event('visibilitychange'))),
    row: (text) => page.getByRole('row').filter({ hasText: text }),
    async launch(rows, request) {
      const { draft } = await service.prepare({ message: hello, to: { rows }, ...request });
      return service.launch(draft);
    },
    /** Another server on the same port and store. Resolves with its service. */
    async restart() {
      await server.close();
      server = await serve(Number(new URL(server.url).port));
      return server.services[0];
    },
    async download() {
      const [file] = await Promise.all([page.waitForEvent('download'), button('Download').click()]);
      return (await readFile(await file.path(), 'utf8')).trim().split('\n');
    },
  };
}

export const inAYear = () => new Date(Date.now() + 366 * 86_400_000);

export const csv = (name, lines) => ({ name, mimeType: 'text/csv', buffer: Buffer.from(lines.join('\n')) });
