import { decodeJwt, SignJWT, UnsecuredJWT } from 'jose';
import { describe, test } from 'vitest';
import { signInConfig } from '../../src/server/access/sign-in-config.js';
import { hello } from '../support/harness.js';
import { providerFor } from '../support/openid.js';
import { adminKey, callerOf, sendKey, sendPath, serverFor } from './support.js';

const allow = [
  { email: 'Lead@example.com', scope: 'admin' },
  { group: 'chat-marketing', scope: 'campaigns', projects: ['chat'] },
  { domain: 'example.com', scope: 'read' },
];

async function signInFor(context, more = () => ({})) {
  const provider = await providerFor(context, {
    'editor@example.com': { groups: ['staff', 'chat-marketing'] },
    'unverified@example.com': { email_verified: false },
  });
  const signIn = signInConfig.parse({ issuer: provider.issuer, audience: 'pushpace', allow, ...more(provider) });
  const rig = await serverFor(context, { signIn, projects: [{}, { projectId: 'chat' }] });
  const as = async (email) => callerOf(rig.server.url, await provider.signIn(email));
  return { ...rig, provider, as };
}

describe.concurrent('signing in through a proxy', () => {
  test('the first rule that fits gives the scope, and the audit log names the person', async (context) => {
    const { expect } = context;
    const { as, call } = await signInFor(context);
    const [lead, editor, support] = [
      await as('lead@example.com'),
      await as('editor@example.com'),
      await as('support@example.com'),
    ];
    expect((await lead('GET', '/api/whoami')).json).toMatchObject({ name: 'lead@example.com', scope: 'admin' });
    const campaign = { id: 'a', message: hello, to: { rows: ['abc'] } };
    expect((await editor('POST', '/api/campaigns', campaign)).status).toBe(201);
    expect((await call('GET', '/api/audit?project=chat')).json.entries).toMatchObject([
      { actor: 'editor@example.com', action: 'launch' },
    ]);
    expect((await support('GET', '/api/campaigns/a?project=chat')).status).toBe(200);
    for (const [person, ...request] of [
      [editor, 'POST', '/api/campaigns?project=demo-project', campaign],
      [editor, 'GET', '/api/lookup?who=abc'],
      [support, 'POST', '/api/campaigns', campaign],
      // The proxy's cookie would go with a request that another site makes.
      [lead, 'PATCH', '/api/settings', { paused: true }, { 'sec-fetch-site': 'same-site' }],
    ])
      expect((await person(...request)).status, request[1]).toBe(403);
    expect((await lead('POST', sendPath, { message: { token: 'a' } })).status).toBe(401);
    expect((await call('GET', '/metrics')).text).not.toContain('example.com');
  });

  test('expired, foreign, unsigned and altered tokens are refused, and recorded', async (context) => {
    const { expect } = context;
    const { provider, server, call } = await signInFor(context);
    const stranger = await providerFor(context);
    const good = await provider.signIn('lead@example.com');
    const claims = decodeJwt(good);
    const [header, , signature] = (await provider.signIn('support@example.com')).split('.');
    const publicKeys = new TextEncoder().encode(await (await fetch(`${provider.issuer}/jwks`)).text());
    const refused = [
      ['expired-token', await provider.sign({ ...claims, exp: claims.iat - 60 })],
      ['bad-times', await provider.sign({ ...claims, exp: undefined })],
      ['bad-times', await provider.sign({ ...claims, nbf: claims.exp })],
      ['other-audience', await provider.signIn('lead@example.com', 'wiki')],
      ['other-issuer', await provider.sign({ ...claims, iss: stranger.issuer })],
      ['bad-signature', await stranger.signIn('lead@example.com')],
      ['bad-signature', await stranger.sign(claims)],
      ['bad-signature', new UnsecuredJWT(claims).encode()],
      ['bad-signature', await new SignJWT(claims).setProtectedHeader({ alg: 'HS256' }).sign(publicKeys)],
      ['bad-signature', [header, good.split('.')[1], signature].join('.')],
      ['no-email', await provider.sign({ ...claims, email: 'admin key' })],
      ['unverified-email', await provider.signIn('unverified@example.com')],
      ['no-rule', await provider.signIn('lead@example.com.elsewhere.example'), 403],
    ];
    for (const [index, [reason, token, status = 401]] of refused.entries()) {
      const forwardedFor = `203.0.113.${index}`;
      const reply = await callerOf(server.url, token)('GET', '/api/whoami', undefined, {
        'x-forwarded-for': forwardedFor,
      });
      expect(reply.status, reason).toBe(status);
      await expect
        .poll(async () => (await call('GET', '/api/audit?limit=1')).json.entries[0])
        .toMatchObject({ action: 'failedSignIn', details: { reason, address: '127.0.0.1', forwardedFor } });
    }
    expect((await callerOf(server.url, good)('GET', '/api/whoami')).status).toBe(200);
  });

  test("a token may come in a header of the proxy's own, where a key beside it still counts", async (context) => {
    const { expect } = context;
    const header = 'X-Goog-IAP-JWT-Assertion';
    const { provider, call } = await signInFor(context, ({ issuer }) => ({ header, jwksUrl: `${issuer}/jwks` }));
    const token = await provider.signIn('lead@example.com');
    const statusWith = async (authorization, assertion) =>
      (await call('GET', '/api/keys', undefined, { authorization, [header]: assertion })).status;
    expect(await statusWith(null, token)).toBe(200);
    expect(await statusWith(`Bearer ${token}`, null)).toBe(401);
    expect(await statusWith(`Bearer ${sendKey}`, token)).toBe(403);
    expect(await statusWith('Bearer revoked', token)).toBe(401);
  });

  test('a provider that is down stops only people, and only until it is back', async (context) => {
    const { expect } = context;
    const { provider, as, call } = await signInFor(context);
    const lead = await as('lead@example.com');
    provider.state.isDown = true;
    expect(await lead('GET', '/api/whoami')).toMatchObject({ status: 503, json: { error: { code: 'unavailable' } } });
    expect((await call('GET', '/api/audit')).json.entries).toEqual([]);
    provider.state.isDown = false;
    expect((await lead('GET', '/api/whoami')).status).toBe(200);
  });

  test('a reload changes the rules, and keeps them if the new ones are bad', async (context) => {
    const { provider, server, as } = await signInFor(context);
    const lead = await as('lead@example.com');
    async function scopeAfter(rule) {
      const signIn = { issuer: provider.issuer, audience: 'pushpace', allow: [{ domain: 'example.com', ...rule }] };
      await server.reload({ settings: [], apiKey: adminKey, signIn });
      return (await lead('GET', '/api/whoami')).json.scope;
    }
    context.expect(await scopeAfter({ scope: 'read' })).toBe('read');
    context.expect(await scopeAfter({ scope: 'admin', projects: ['typo'] })).toBe('read');
  });

  test('a config that would let the wrong people in, or nobody, is refused', async (context) => {
    const good = { issuer: 'https://login.example.com', audience: 'pushpace', allow };
    for (const bad of [
      { issuer: 'http://login.example.com' },
      { audience: undefined },
      { allow: [{ scope: 'admin' }] },
      { allow: [{ email: '*@example.com', scope: 'read' }] },
      { allow: [{ domain: 'example.com', group: 'staff', scope: 'read' }] },
    ])
      context.expect(signInConfig.safeParse({ ...good, ...bad }).success, JSON.stringify(bad)).toBe(false);
    await context
      .expect(serverFor(context, { signIn: signInConfig.parse(good) }))
      .rejects.toThrow('the project "chat"');
  });
});
