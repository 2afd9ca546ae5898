import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { seriousViolations } from '../axe.js';
import { apiKey, markup, open, sendKey } from '../rig.js';

export function shellTests() {
  test('signs in, works by keyboard, and keeps the key in the tab alone', async (context) => {
    const { page, service, problems, field, button, see } = await open(context, { signIn: false });
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    await field('API key').fill('not-the-key-of-this-server');
    await page.keyboard.press('Enter');
    await see('does not accept that key');
    expect(await seriousViolations(page)).toEqual([]);
    await field('API key').fill(sendKey);
    await page.keyboard.press('Enter');
    await page
      .getByRole('alert')
      .getByText(/scope .send/i)
      .waitFor();
    await field('API key').fill(apiKey);
    await page.keyboard.press('Enter');
    await see('Nothing is waiting to be sent.');

    for (let presses = 0; presses < 30 && (await focused()) !== 'Pause everything'; presses++)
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
    expect(problems).toEqual(['401', '401', '403'].map((status) => expect.stringContaining(status)));
  });

  test('shows markup as text, fits a phone and passes axe on every page, and forces a halted campaign on', async (context) => {
    const message = `${markup}${'x'.repeat(60)}`;
    const details = [
      { '@type': 'type.googleapis.com/google.firebase.fcm.v1.FcmError', errorCode: 'SENDER_ID_MISMATCH' },
    ];
    const body = JSON.stringify({ error: { code: 403, status: 'PERMISSION_DENIED', message, details } });
    const { page, service, problems, launch, button, field, see, go } = await open(context, {
      fcm: { faults: [{ answer: 'sender-id-mismatch', body }] },
      ownWindow: { viewport: { width: 375, height: 700 }, colorScheme: 'dark' },
    });
    const id = `a${markup}${'y'.repeat(100)}`;
    const tokens = makeTokens(80);
    await launch(tokens, { id });
    await service.setControls({ blackouts: [{ name: markup, from: '2099-01-01T00:00Z', to: '2099-01-02T00:00Z' }] });
    await service.startRollout(
      { use: 'adopt', targetRps: 500_000, steps: [{ percent: 100, rampHours: 1, soakHours: 24 }] },
      { allowUnsafe: true },
    );
    await service.suppress([markup]);
    await service.addKey('app');
    await service.addAudience('fans', { rows: [{ token: tokens[0], [markup]: 'a' }] });
    const check = async (text) => {
      await see(text);
      expect(await page.locator('img').count()).toBe(0);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(375);
      expect(await seriousViolations(page)).toEqual([]);
    };
    await check(id);
    const pages = {
      Send: '3. Options',
      Audiences: markup,
      Rollout: 'p95 latency',
      'Dead tokens': 'Known to be dead',
      'Opt-outs': markup,
      Usage: 'Few client errors',
      'Audit log': id,
      Settings: markup,
      Campaigns: id,
    };
    for (const [name, text] of Object.entries(pages)) {
      await page.getByRole('navigation').getByText(name).click();
      await check(text);
    }
    await page.goto(page.url().replace('campaigns', 'settings'));
    const { x, width } = await page.locator('nav [aria-current]', { hasText: 'Settings' }).boundingBox();
    expect(x + width).toBeLessThan(375);
    await page.goBack();
    await go(id);
    await check(`(${message})`);
    await button('Force on').click();
    await button('Send anyway').click();
    await see(/^Finished$/);
    await field('Token or user id').fill(tokens[0]);
    await button('Look up').click();
    await check(message);
    await page.emulateMedia({ colorScheme: 'light' });
    await check('Why some were not reached');
    await go('Every message to them');
    await check('They have opted out of nothing.');
    expect(problems).toEqual([]);
  });

  test('stops polling in a hidden tab, and says when the connection is lost', async (context) => {
    const { page, see } = await open(context, { ownWindow: {} });
    const setHidden = (value) =>
      page.evaluate((hidden) => {
        Object.defineProperty(document, 'hidden', { value: hidden, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'));
      }, value);
    await page.clock.install();
    await page.reload();
    await see('No campaign is under way.');
    await setHidden(true);
    await page.evaluate(() => {
      const { fetch } = window;
      window.asked = [];
      window.fetch = (url, init) => window.asked.push(url) && fetch(url, init);
    });
    await page.clock.runFor(10_000);
    expect(await page.evaluate(() => window.asked)).toEqual([]);

    await page.context().setOffline(true);
    await setHidden(false);
    await see('Connection lost.');
    await see('Nothing is waiting to be sent.');
    await page.context().setOffline(false);
    await page.getByText('Connection lost.').waitFor({ state: 'detached' });
  });
}
