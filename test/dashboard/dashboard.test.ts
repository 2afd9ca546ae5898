import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { resolveSettings } from '../../src/contract/settings.js';
import { makeTokens } from '../../src/emulator/index.js';
import { startServer } from '../../src/server/index.js';
import { hasChromium, sharedBrowser } from '../support/browser.js';
import { emulatorFor, hello, lost, tempFolder, until } from '../support/harness.js';

const newPage = sharedBrowser();
const apiKey = 'a-key+for-the-dashboard-tests';
const sendKey = 'a-key-that-may-only-send';
const markup = '<img src=x onerror=alert(1)>';

async function open(context, { fcm = {}, projects = ['shop'], browser = {}, signIn = true } = {}) {
  const emulator = await emulatorFor(context, fcm);
  const store = join(tempFolder(context), 'store.db');
  const options = { endpoint: emulator.url, store, ramp: '0s', quietWindows: false, threads: 0 };
  const settings = projects.map((projectId) => resolveSettings({ options: { ...options, projectId } }));
  const server = await startServer({ settings, port: 0, apiKey, sendKeys: [sendKey], logLevel: 'silent' });
  context.onTestFinished(() => server.close());
  const [service] = server.services;
  const { page, problems } = await newPage(context, server.url, browser);
  const button = (name) => page.getByRole('button', { name, exact: true });
  const field = (name) => page.getByLabel(name, { exact: true });
  const see = (text) => page.getByText(text).first().waitFor();
  await page.goto(signIn ? `/#key=${apiKey}` : '/');
  await (signIn ? page.getByRole('region', { name: 'Status' }) : field('API key')).waitFor();
  return {
    ...{ emulator, server, service, page, problems, button, field, see },
    go: (name) => page.getByRole('link', { name, exact: true }).click(),
    async launch(rows, request) {
      const { draft } = await service.prepare({ message: hello, to: { rows }, ...request });
      return service.launch(draft);
    },
    async download() {
      const [file] = await Promise.all([page.waitForEvent('download'), button('Download').click()]);
      return (await readFile(await file.path(), 'utf8')).trim().split('\n');
    },
  };
}

const csv = (name, lines) => ({ name, mimeType: 'text/csv', buffer: Buffer.from(lines.join('\n')) });

describe.skipIf(!hasChromium())('the dashboard', () => {
  test('signs in, works by keyboard, and keeps the key in the tab alone', async (context) => {
    const { page, service, problems, field, button, see } = await open(context, { signIn: false });
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    await field('API key').fill('not-the-key-of-this-server');
    await page.keyboard.press('Enter');
    await see('does not accept that key');
    await field('API key').fill(sendKey);
    await page.keyboard.press('Enter');
    await page.getByRole('alert').getByText(/send/i).waitFor();
    await field('API key').fill(apiKey);
    await page.keyboard.press('Enter');
    await see('Nothing is waiting to be sent.');

    for (let presses = 0; presses < 20 && (await focused()) !== 'Pause everything'; presses++)
      await page.keyboard.press('Tab');
    expect(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle)).toBe('solid');
    await page.keyboard.press('Enter');
    await see('Everything has been paused by hand.');
    expect((await service.overview()).controls.paused).toBe(true);
    expect(await focused()).toBe('Resume everything');

    await page.reload();
    await button('Resume everything').waitFor();
    expect([await page.context().cookies(), await page.evaluate(() => localStorage.length)]).toEqual([[], 0]);
    await button('Sign out').click();
    await field('API key').waitFor();
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
    expect(problems).toEqual([expect.stringContaining('401'), expect.stringContaining('403')]);
  });

  test('uploads, plans and sends once, then gives the results and the dead tokens', async (context) => {
    const titles = new Set();
    const hook = ({ message }) => void titles.add(message.notification.title);
    const { page, emulator, service, problems, field, button, see, go, download } = await open(context, {
      fcm: { hook },
    });
    expect(page.url()).not.toContain('key');
    const tokens = makeTokens(200);
    const rows = [...tokens, tokens[0], 'dead-1', 'dead-2'].map((token) => `${token},Ada`);
    await go('Send');
    await field('Audience files').setInputFiles(csv(`${markup}.csv`, ['token,name', ...rows]));
    await field('Title').fill('A first draft');
    await button('Preview the plan').click();
    await button('Send to 202 recipients').waitFor();
    await see('Skipped: duplicate');

    await field('Title').fill('Hello {{ name }}');
    await button('Send to 202 recipients').waitFor({ state: 'detached' });
    await button('Preview the plan').click();
    await see('"title": "Hello Ada"');
    expect(titles.size).toBe(0);
    await button('Send to 202 recipients').evaluate((send) => [send.click(), send.click()]);
    await see(/^Finished$/);
    expect([lost(emulator, tokens), emulator.ledger.duplicates, [...titles]]).toEqual([[], 0, ['Hello Ada']]);
    expect(await service.campaigns()).toHaveLength(1);

    expect(await download()).toHaveLength(1 + rows.length);
    await field('Outcome').selectOption('dead');
    await field('Format').selectOption('ndjson');
    expect((await download()).map((line) => JSON.parse(line).target)).toEqual(['dead-1', 'dead-2']);
    await field('Token or other target').fill('dead-2');
    await button('Look up').click();
    await see('UNREGISTERED');
    await see(`${markup}.csv, row`);

    await go('Dead tokens');
    await see('Known to be dead');
    expect(await download()).toHaveLength(3);
    await field('Tokens, one on each line').fill('dead-1');
    await button('Clear these').click();
    await see('Cleared 1 token.');
    await button('Clear all').click();
    await button('Forget them all').click();
    await page.getByRole('definition').getByText('0', { exact: true }).waitFor();
    expect(problems).toEqual([]);
  });

  test('says what is wrong with a message, and sends JSON to a saved audience', async (context) => {
    const { service, emulator, field, button, see, go } = await open(context);
    const tokens = makeTokens(5);
    await service.addAudience('testers', { rows: tokens });
    await go('Send');
    await field('Saved').check();
    await field('Saved audience').selectOption('testers');
    await field('JSON').check();
    await field('Message JSON').fill('{ "data": ');
    await button('Preview the plan').click();
    await see('The message is not valid JSON');
    await field('Message JSON').fill('{ "data": { "a": "{{ nickname }}" } }');
    await button('Preview the plan').click();
    await see(/nickname.*(Skip incomplete rows|column)/);
    await field('Message JSON').fill('{ "data": { "a": "b" } }');
    await button('Preview the plan').click();
    await button('Send to 5 recipients').dblclick();
    await see(/^Finished$/);
    expect(tokens.map((token) => emulator.ledger.deliveriesTo(token))).toEqual([1, 1, 1, 1, 1]);
  });

  test('pauses, resumes, slows and cancels a campaign', async (context) => {
    const { page, emulator, service, problems, launch, field, button, see, go } = await open(context);
    const tokens = makeTokens(5000);
    const arrived = () => tokens.length - lost(emulator, tokens).length;
    await launch(tokens, { id: 'sale 50% & more+', rate: 30 });
    await go('sale 50% & more+');
    await button('Pause').dblclick();
    await see(/^Paused$/);
    await until(async () => {
      const before = arrived();
      await sleep(700);
      return arrived() === before;
    });
    const whilePaused = arrived();
    await button('Resume').click();
    await until(() => arrived() > whilePaused);

    await field('New rate, a second').fill('12');
    await button('Set rate').click();
    await see('It is capped at 12/s.');
    await button('Cancel').click();
    await page.keyboard.press('Escape');
    expect(await service.status('sale 50% & more+')).toMatchObject({ state: 'running', rate: 12 });
    await button('Cancel').click();
    await button('Cancel the campaign').click();
    const ended = await service.wait('sale 50% & more+');
    expect(ended).toMatchObject({ state: 'cancelled', accepted: arrived(), cancelled: 5000 - arrived() });
    expect(problems).toEqual([]);
  });

  test('shows markup as text, fits a phone on every page, and forces a halted campaign on', async (context) => {
    const message = `${markup}${'x'.repeat(60)}`;
    const details = [
      { '@type': 'type.googleapis.com/google.firebase.fcm.v1.FcmError', errorCode: 'SENDER_ID_MISMATCH' },
    ];
    const body = JSON.stringify({ error: { code: 403, status: 'PERMISSION_DENIED', message, details } });
    const { page, service, problems, launch, button, field, see, go } = await open(context, {
      fcm: { faults: [{ answer: 'sender-id-mismatch', body }] },
      browser: { viewport: { width: 375, height: 700 }, colorScheme: 'dark' },
    });
    const id = `a${markup}${'y'.repeat(100)}`;
    const tokens = makeTokens(80);
    await launch(tokens, { id });
    await service.setControls({ blackouts: [{ name: markup, from: '2099-01-01T00:00Z', to: '2099-01-02T00:00Z' }] });
    await service.startRollout(
      { use: 'adopt', targetRps: 500_000, steps: [{ percent: 100, rampHours: 1, soakHours: 24 }] },
      { allowUnsafe: true },
    );
    const check = async (text) => {
      await see(text);
      expect(await page.locator('img').count()).toBe(0);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(375);
    };
    await check(id);
    const pages = {
      Send: '3. Options',
      Rollout: 'p95 latency',
      'Dead tokens': 'Known to be dead',
      Settings: markup,
      Campaigns: id,
    };
    for (const [name, text] of Object.entries(pages)) {
      await page.getByRole('navigation').getByText(name).click();
      await check(text);
    }
    await go(id);
    await check(`(${message})`);
    await button('Force on').click();
    await button('Send anyway').click();
    await see(/^Finished$/);
    await field('Token or other target').fill(tokens[0]);
    await button('Look up').click();
    await check(message);
    expect(problems).toEqual([]);
  });

  test("changes the chosen project's settings and rollout, and no other's", async (context) => {
    const { server, page, problems, field, button, see, go } = await open(context, {
      projects: ['shop', 'news'],
      browser: { timezoneId: 'Asia/Tokyo' },
    });
    const [shop, news] = server.services;
    await field('Project').selectOption('news');
    await go('Settings');
    await field('New quota, a minute').fill('12000');
    await page.waitForResponse(/api\/overview/);
    await page.keyboard.press('Enter');
    await see('12,000 a minute');
    await field('Name').fill('Cup final');
    await field('From').fill('2099-06-01T09:00');
    await field('To').fill('2099-06-01T11:00');
    await field('Bulk may use, %').fill('25');
    await button('Add blackout').click();
    await see('25% of the ceiling');
    expect((await news.overview()).controls).toMatchObject({
      quotaPerMinute: 12_000,
      blackouts: [{ name: 'Cup final', fromMs: Date.parse('2099-06-01T00:00Z'), share: 0.25 }],
    });
    await button('Remove Cup final').click();
    await see('No blackout is set.');

    await go('Rollout');
    await field('Target, requests a second').fill('500000');
    await button('Preview the rollout').click();
    await see('375,000/s');
    await button('Start the rollout').click();
    await button('Pause').click();
    await see(/^Paused at/);
    await button('Advance').click();
    await button('Advance now').click();
    await see(/^2 of 7$/);
    await button('Abort').click();
    await button('Abort the rollout').click();
    await see(/^Aborted/);
    expect((await news.rollout()).history.map(({ type }) => type)).toEqual([
      'started',
      'paused',
      'advanced',
      'aborted',
    ]);
    await button('Clear').click();
    await button('Clear the rollout').click();
    await see('Start a rollout');
    expect(await shop.overview()).toMatchObject({ controls: { quotaPerMinute: null }, rollout: undefined });
    expect(problems).toEqual([]);
  });

  test('stops polling in a hidden tab, and says when the connection is lost', async (context) => {
    const { page, see } = await open(context);
    const setHidden = (value) =>
      page.evaluate((hidden) => {
        Object.defineProperty(document, 'hidden', { value: hidden, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'));
      }, value);
    await see('No campaign is under way.');
    await setHidden(true);
    await sleep(300);
    const asked = [];
    page.on('request', (request) => asked.push(request.url()));
    await sleep(2200);
    expect(asked).toEqual([]);

    await page.context().setOffline(true);
    await setHidden(false);
    await see('Connection lost.');
    await see('Nothing is waiting to be sent.');
    await page.context().setOffline(false);
    await page.getByText('Connection lost.').waitFor({ state: 'detached' });
  });
});
