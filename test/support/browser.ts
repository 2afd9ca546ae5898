import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { afterAll } from 'vitest';

/** The headless shell comes first, because the tests take a quarter less CPU time in it. */
const executablePath = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome']
  .flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name)))
  .find(existsSync);

/** For `skipIf`. It says so when Chromium is missing, and throws instead when REQUIRE_SYSTEM_TOOLS=1. */
export function hasChromium() {
  if (executablePath) return true;
  if (process.env.REQUIRE_SYSTEM_TOOLS === '1') throw new Error('Chromium is not on the PATH, and is required');
  console.warn('Chromium is not on the PATH, so the browser tests are skipped');
  return false;
}

const args = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  // Otherwise each page load starts a process, and a spare one for the next.
  '--renderer-process-limit=1',
  '--disable-site-isolation-trials',
  // Whatever the browser or a page tries, nothing but loopback resolves.
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

/** Far from UTC, so that a time shown in the wrong zone is noticed. */
export const timezoneId = 'Asia/Tokyo';

/** One browser for a test file, started at first use and closed after its last test. Call it at the top of the file. */
export function sharedBrowser() {
  let starting: Promise<Browser> | undefined;
  afterAll(async () => (await starting)?.close());
  /** A window costs more to open than most tests do to run, so each is used again. */
  const idle = [];

  async function openWindow(options = {}) {
    starting ??= chromium.launch({ executablePath, args });
    const context = await (await starting).newContext({ timezoneId, reducedMotion: 'reduce', ...options });
    return context.newPage();
  }

  async function release(page) {
    for (const event of ['console', 'pageerror', 'request', 'response']) page.removeAllListeners(event);
    await page.unrouteAll({ behavior: 'ignoreErrors' });
    await page.evaluate(() => sessionStorage.clear());
    await page.goto('about:blank');
    idle.push(page);
  }

  /**
   * `problems` collects console errors (content-policy ones too), uncaught errors and requests that leave `origin`. A test
   * that changes its window, as by setting its clock, gives `ownWindow`, which holds Playwright's options for it.
   */
  return async function newPage({ onTestFinished, task }, origin, ownWindow = undefined) {
    const page = ownWindow ? await openWindow(ownWindow) : (idle.pop() ?? (await openWindow()));
    onTestFinished(() => (ownWindow || task.result.state === 'fail' ? page.context().close() : release(page)));
    const problems = [];
    page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
    page.on('pageerror', (error) => problems.push(String(error)));
    page.on('request', (request) => {
      if (!request.url().startsWith(`${origin}/`)) problems.push(`A request to ${request.url()}`);
    });
    return { page, problems };
  };
}
