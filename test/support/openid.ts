// A real OpenID provider on loopback, and a proxy that adds its tokens to requests as oauth2-proxy does.
import { once } from 'node:events';
import http from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import Provider from 'oidc-provider';

const callback = 'http://127.0.0.1/oauth2/callback';
const secret = 'the-secret-of-each-client';

async function listening({ onTestFinished }, handler) {
  const server = http.createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => new Promise((resolve) => server.close(resolve).closeAllConnections()));
  return `http://127.0.0.1:${server.address().port}`;
}

/** `claims` has more claims for some addresses. Whoever a login hints at is signed in, with no password. */
export async function providerFor(context, claims = {}) {
  const state = { isDown: false };
  const issuer = await listening(context, async (request, response) => {
    if (state.isDown) return response.writeHead(502).end();
    if (!request.url.startsWith('/interaction/')) return provider.callback()(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: params.login_hint, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    const result = { login: { accountId: params.login_hint }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  });
  const { privateKey } = await generateKeyPair('ES256', { extractable: true });
  const header = { alg: 'ES256', kid: 'first' };
  const provider = new Provider(issuer, {
    jwks: { keys: [{ ...(await exportJWK(privateKey)), ...header }] },
    clients: ['pushpace', 'wiki'].map((client_id) => ({ client_id, client_secret: secret, redirect_uris: [callback] })),
    clientDefaults: { id_token_signed_response_alg: 'ES256' },
    claims: { email: ['email', 'email_verified', 'groups'] },
    conformIdTokenClaims: false,
    cookies: { keys: [secret] },
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, email) => ({
      accountId: email,
      claims: () => ({ sub: email, email, email_verified: true, ...claims[email] }),
    }),
  });

  /** An ID token, by the authorization code flow. */
  async function signIn(email, client = 'pushpace') {
    const asked = { client_id: client, response_type: 'code', scope: 'openid email', login_hint: email };
    let url = new URL(`/auth?${new URLSearchParams({ ...asked, redirect_uri: callback })}`, issuer);
    const cookies = [];
    while (url.origin === issuer) {
      const response = await fetch(url, { redirect: 'manual', headers: { cookie: cookies.join('; ') } });
      cookies.unshift(...response.headers.getSetCookie().map((cookie) => cookie.split(';')[0]));
      const page = await response.text();
      if (!response.headers.has('location')) throw new Error(page);
      url = new URL(response.headers.get('location'), issuer);
    }
    const code = url.searchParams.get('code');
    const response = await fetch(`${issuer}/token`, {
      method: 'POST',
      headers: { authorization: `Basic ${btoa(`${client}:${secret}`)}` },
      body: new URLSearchParams({ grant_type: 'authorization_code', code, redirect_uri: callback }),
    });
    return (await response.json()).id_token;
  }

  /** For a token that the provider would have issued at another time, or never would. */
  const sign = (payload) => new SignJWT(payload).setProtectedHeader(header).sign(privateKey);
  return { issuer, state, signIn, sign };
}

/** While `session.token` is set, each request gets it. While it is not, each is sent off to sign in. */
export async function proxyFor(context, target) {
  const session = { token: undefined };
  const url = await listening(context, (request, response) => {
    if (!session.token) return response.writeHead(302, { location: callback }).end();
    const headers = { ...request.headers, authorization: `Bearer ${session.token}`, 'x-forwarded-for': '203.0.113.7' };
    const onward = http.request(target + request.url, { method: request.method, headers, agent: false }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(onward.on('error', () => response.destroy()));
  });
  return { url, session };
}
