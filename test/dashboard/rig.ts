import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { resolveSettings } from '../../src/contract/settings.js';
import { startServer } from '../../src/server/index.js';
import { sharedBrowser } from '../support/browser.js';
import { emulatorFor, hello, tempFolder } from '../support/harness.js';
import { sharedPostgres } from '../support/postgres.js';
import { haproxyFor } from '../support/programs.js';

/** With BALANCED=1, each test has two servers on PostgreSQL, behind a round-robin HAProxy. */
const isBalanced = process.env.BALANCED === '1';
const postgres = sharedPostgres();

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
  const store = isBalanced ? await postgres.newStore() : join(folder, 'store.db');
  const options = { endpoint: emulator.url, store, ramp: '0s', quietWindows: false, threads: 0 };
  const settings = projects.map((projectId) => resolveSettings({ options: { ...options, ...own, projectId } }));
  const uploadFolder = join(folder, 'uploads');
  const serve = (port) =>
    startServer({ settings, port, apiKey, sendKeys: [sendKey], uploadFolder, logLevel: 'silent', ...serverOptions });
  const servers = await Promise.all((isBalanced ? [0, 0] : [0]).map(serve));
  context.onTestFinished(() => Promise.all(servers.map((one) => one.close())));
  const ports = servers.map(({ url }) => Number(new URL(url).port));
  const balancer = isBalanced ? await haproxyFor(context, ports) : undefined;
  const server = { ...servers[0], url: (balancer ?? servers[0]).url };
  const [service] = server.services;
  const { page, problems } = await newPage(context, server.url, ownWindow);
  const button = (name) => page.getByRole('button', { name, exact: true });
  const field = (name) => page.getByLabel(name, { exact: true });
  const see = (text) => page.getByText(text).first().waitFor();
  const visit = (path) => page.goto(new URL(`#/${path}`, page.url()).href);
  await page.goto(signIn ? `${server.url}/#key=${apiKey}` : server.url);
  await (signIn ? page.getByRole('region', { name: 'Status' }) : field('API key')).waitFor();
  if (at) await visit(at);
  return {
    ...{ folder, emulator, server, service, page, problems, button, field, see, visit },
    go: (name) => page.getByRole('link', { name, exact: true }).first().click(),
    /** Makes the page read everything again now, as it does when its tab is shown, so that no test waits for a poll. */
    refresh: () => page.evaluate(() => document.dispatchEvent(new Event('visibilitychange'))),
    row: (text) => page.getByRole('row').filter({ hasText: text }),
    async launch(rows, request) {
      const { draft } = await service.prepare({ message: hello, to: { rows }, ...request });
      return service.launch(draft);
    },
    /** Replaces each server with another on the same port and store. Resolves with the service of one. */
    async restart() {
      for (const [place, port] of ports.entries()) {
        await servers[place].drain();
        await balancer?.sees(place, 'DOWN');
        await servers[place].close();
        servers[place] = await serve(port);
        await balancer?.sees(place, 'UP');
      }
      return servers[0].services[0];
    },
    async download() {
      const [file] = await Promise.all([page.waitForEvent('download'), button('Download').click()]);
      return (await readFile(await file.path(), 'utf8')).trim().split('\n');
    },
  };
}

export const inAYear = () => new Date(Date.now() + 366 * 86_400_000);

export const csv = (name, lines) => ({ name, mimeType: 'text/csv', buffer: Buffer.from(lines.join('\n')) });
