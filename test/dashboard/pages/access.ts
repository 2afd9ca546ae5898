import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { signInConfig } from '../../../src/server/access/sign-in-config.js';
import { providerFor, proxyFor } from '../../support/openid.js';
import { seriousViolations } from '../axe.js';
import { markup, newPage, open } from '../rig.js';

const allow = [
  { email: 'lead@example.com', scope: 'admin' },
  { domain: 'example.com', scope: 'campaigns' },
];

/** Besides what `open` gives, `through(email)` opens a tab of that person's, behind a proxy of its own. */
async function openWithSignIn(context, options = {}) {
  const provider = await providerFor(context);
  const signIn = signInConfig.parse({ issuer: provider.issuer, audience: 'pushpace', allow });
  const rig = await open(context, { ...options, serverOptions: { signIn } });
  async function through(email, path = '') {
    const { url, session } = await proxyFor(context, rig.server.url);
    session.token = await provider.signIn(email);
    const { page, problems } = await newPage(context, url);
    await page.goto(`${url}/#/${path}`);
    const see = (text) => page.getByText(text).first().waitFor();
    return { page, problems, session, see, button: (name) => page.getByRole('button', { name, exact: true }) };
  }
  return { ...rig, through };
}

export function accessTests() {
  test('signs a person in through a proxy, shows only what they may use, and says when that ends', async (context) => {
    const { through, launch, service, go, row } = await openWithSignIn(context);
    await launch(['abc'], { id: 'sale', at: '2099-01-01T00:00Z' });
    const { page, problems, session, see, button } = await through('editor@example.com', 'campaigns/sale');
    await see('editor@example.com');
    const sections = await page.getByRole('navigation').getByRole('link').allTextContents();
    expect(['Send', 'Opt-outs', 'Audit log', 'Settings'].filter((name) => sections.includes(name))).toEqual(['Send']);
    await button('Pause').click();
    await button('Resume').waitFor();
    expect(await service.audit({ limit: 1 })).toMatchObject([{ actor: 'editor@example.com', action: 'pause' }]);
    const [file] = await Promise.all([page.waitForEvent('download'), button('Download').click()]);
    expect(await file.failure()).toBeNull();
    for (const [name, text] of [
      ['Overview', 'Unfinished campaigns'],
      ['Send', '4. Plan'],
    ]) {
      await page.getByRole('link', { name, exact: true }).click();
      await see(text);
    }
    expect(await button('Sign out').count()).toBe(0);
    expect([problems, await seriousViolations(page)]).toEqual([[], []]);
    session.token = undefined;
    await see('Your sign-in has ended.');

    await (await through('stranger@elsewhere.example')).see('no rule');
    await go('Audit log');
    await row('Failed to sign in').getByText('stranger@elsewhere.example').waitFor();
    expect(await row('Exported').textContent()).toMatch(/editor@example.com.*forwarded for: 203.0.113.7/);
  });

  test('a second person reads the plan and approves it, but not one that has changed meanwhile', async (context) => {
    const { through, service, emulator } = await openWithSignIn(context, {
      settings: { approveAbove: 2 },
      fcm: { ledger: 'full' },
    });
    await service.addAudience('fans', { rows: makeTokens(3).map((token) => ({ token, name: markup })) });
    const [editor, lead] = [await through('editor@example.com', 'send?saved=fans'), await through('lead@example.com')];
    await editor.page.getByLabel('Title', { exact: true }).fill('Half price, {{ name }}');
    await editor.button('Preview the plan').click();
    await editor.button('Ask for approval for 3 recipients').click();
    await editor.see('someone else must approve it');
    expect(await editor.button('Approve').or(editor.button('Resume')).count()).toBe(0);

    const [{ id }] = await service.campaigns();
    await lead.page.getByRole('link', { name: id }).click();
    const plan = lead.page.getByRole('region', { name: 'Awaiting approval' });
    await plan.getByText(`Half price, ${markup}`).first().waitFor();
    expect(await plan.textContent()).toMatch(/editor@example.com.*3 of 3 rows/);
    expect(await seriousViolations(lead.page)).toEqual([]);
    await service.amend(id, { notification: { title: 'All free' } });
    const approve = () =>
      lead
        .button('Approve')
        .click()
        .then(() => lead.button('Approve the campaign').click());
    await approve();
    await lead.see('no longer has that plan');
    await plan.getByText('All free').first().waitFor();
    expect(emulator.ledger.requests).toBe(0);
    await approve();
    await lead.see('Finished');
    expect(emulator.ledger.log.map(({ message }) => message.notification.title)).toEqual(Array(3).fill('All free'));
    expect(await service.audit({ limit: 1 })).toMatchObject([{ action: 'approve', actor: 'lead@example.com' }]);
  });

  test("copies a new key, and shows each key's expiry and last use", async (context) => {
    const ownWindow = { permissions: ['clipboard-read', 'clipboard-write'] };
    const { page, server, service, field, button, see, row, refresh } = await open(context, {
      ownWindow,
      at: 'settings',
    });
    await service.addKey('brief', { expires: '1s' });
    await field('Key name').fill('cms');
    await field('It may').selectOption('campaigns');
    await field('Expires').selectOption('90d');
    await button('Make key').click();
    await button('Copy').click();
    await see('It is on your clipboard.');
    const key = await page.evaluate(() => navigator.clipboard.readText());
    await row('cms').getByText('Not yet').waitFor();
    const reply = await fetch(`${server.url}/api/whoami`, { headers: { authorization: `Bearer ${key}` } });
    const { expiresAtMs } = await reply.json();
    expect(Math.round((expiresAtMs - Date.now()) / 86_400_000)).toBe(90);
    const cellsOf = (name) => refresh().then(() => row(name).getByRole('cell').allTextContents());
    const time = expect.stringMatching(/\d\d:\d\d$/);
    await context.expect.poll(async () => (await cellsOf('cms')).slice(-3, -1)).toEqual([time, time]);
    await context.expect.poll(() => cellsOf('brief')).toContain('Expired');

    await page.evaluate(() => Object.defineProperty(navigator, 'clipboard', { value: undefined }));
    await button('Copy').click();
    await see('The key is selected');
    expect(await page.evaluate(() => String(getSelection()).trim())).toBe(key);
  });
}
