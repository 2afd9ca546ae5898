// Two real servers on PostgreSQL behind a round-robin HAProxy that tries nothing again.
import { createHmac, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import { test, vi } from 'vitest';
import { makeCertificate } from '../../src/emulator/credentials.js';
import { makeTokens } from '../../src/emulator/index.js';
import { createSender } from '../../src/library/index.js';
import { callerOf, receiverFor, sendPath } from '../server/support.js';
import { runCli, startCli } from '../support/cli.js';
import { emulatorFor, hello, serviceFor, tempFolder, until } from '../support/harness.js';
import { hasPostgres, query, sharedPostgres } from '../support/postgres.js';
import { freePort, haproxyFor, hasHaproxy } from '../support/programs.js';
import { replaceFile, tokenEndpointFor } from '../support/token-endpoint.js';

const postgres = sharedPostgres();

/** Every secret is in a file, by the name that `write` takes. */
async function fleetFor(context, emulator, hookUrl, files) {
  const folder = tempFolder(context);
  const write = (some) => {
    for (const [name, content] of Object.entries(some)) replaceFile(join(folder, name), content);
  };
  const webhooks = [{ url: hookUrl, secretFile: 'hookSecrets', events: ['campaign'] }];
  const config = {
    endpoint: emulator.url,
    ramp: '0s',
    quietWindows: false,
    threads: 0,
    server: { webhooks, tlsKey: 'key', tlsCert: 'cert' },
  };
  write({ ...files, store: await postgres.newStore(), 'config.json': JSON.stringify(config) });
  const env = {
    PUSHPACE_STORE_FILE: 'store',
    PUSHPACE_CREDENTIALS_FILE: 'account',
    PUSHPACE_API_KEY_FILE: 'adminKeys',
    PUSHPACE_SEND_KEYS_FILE: 'sendKeys',
  };
  async function start(port) {
    const args = ['serve', '--config', 'config.json', '--port', port, '--drain-delay', '6s'];
    const server = startCli(context, args, { cwd: folder, env });
    await server.printed(/"listening"/);
    return server;
  }
  const ports = [await freePort(), await freePort()];
  const servers = await Promise.all(ports.map(start));
  const balancer = await haproxyFor(context, ports, { tls: true });
  const count = (text, part) => text.split(part).length;
  return {
    url: balancer.url,
    logs: () =>
      [balancer.log(), ...servers.map(({ output }) => output.stderr.replace(/.*"level":"info".*\n/g, ''))].join('\n'),
    ports,
    write,
    async restartEach() {
      for (const [place, port] of ports.entries()) {
        context.expect((await servers[place].stop()).code).toBe(0);
        await balancer.sees(place, 'DOWN');
        servers[place] = await start(port);
        await balancer.sees(place, 'UP');
      }
    },
    async reload(changed) {
      write(changed);
      for (const { child, output } of servers) {
        const before = count(output.stderr, 'reloaded"}');
        child.kill('SIGHUP');
        await until(() => count(output.stderr, 'reloaded"}') > before);
        context.expect(output.stderr).not.toMatch(/not (all )?reloaded/);
      }
    },
  };
}

/** Runs each kind of request again and again. What one throws is kept in `failures`. */
function keepAsking(context, kinds) {
  const failures = [];
  const rounds = Object.fromEntries(Object.keys(kinds).map((name) => [name, 0]));
  let isOver = false;
  const loops = Object.entries(kinds).map(async ([name, { ask, restMs }]) => {
    for (; !isOver; await sleep(restMs)) {
      await ask().catch((error) => failures.push(`${name}: ${error.message}`));
      rounds[name]++;
    }
  });
  const stop = () => {
    isOver = true;
    return Promise.all(loops);
  };
  context.onTestFinished(stop);
  /** Resolves once every kind has been asked from start to end since now. */
  async function goRound() {
    const before = { ...rounds };
    await until(() => Object.keys(rounds).every((name) => rounds[name] > before[name] + 1));
  }
  return { failures, rounds, goRound, stop };
}

async function certificateAt(port) {
  const socket = tls.connect(port, '127.0.0.1', { rejectUnauthorized: false });
  await once(socket, 'secureConnect');
  const { fingerprint } = socket.getPeerCertificate();
  socket.destroy();
  return fingerprint;
}

test.skipIf(!hasPostgres() || !hasHaproxy())(
  'no request is lost or refused through a rolling restart and each rotation',
  async (context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context, { requireBearer: true, latencyMs: 20 });
    const google = await tokenEndpointFor(context, emulator);
    const hook = await receiverFor(context);
    const [oldPair, newPair] = [await makeCertificate(), await makeCertificate()];
    const old = {
      sendKeys: 'the-old-send-key-of-the-shop',
      adminKeys: 'the-old-admin-key-of-the-fleet',
      hookSecrets: 'the-old-secret-of-the-hook',
    };
    const fresh = Object.fromEntries(Object.entries(old).map(([name, secret]) => [name, secret.replace('old', 'new')]));
    const both = Object.fromEntries(Object.keys(old).map((name) => [name, `${old[name]}\n${fresh[name]}`]));
    const fleet = await fleetFor(context, emulator, hook.url, { ...old, ...oldPair, account: google.key('old') });
    const { url } = fleet;

    let inUse = old;
    let hookCallsBeforeChange = Number.POSITIVE_INFINITY;
    const [unused, sent] = [makeTokens(20_000), []];
    const take = (count) => {
      const some = unused.splice(0, count);
      sent.push(...some);
      return some;
    };
    async function call(key, ...request) {
      const reply = await callerOf(url, key)(...request);
      if (reply.status >= 300) throw new Error(`${reply.status} ${reply.text}`);
      return reply;
    }
    async function withThinClient(use) {
      const sender = await createSender({ server: url, apiKey: inUse.adminKeys });
      await use(sender).finally(() => sender.close());
    }
    const traffic = keepAsking(context, {
      compatible: { restMs: 60, ask: () => call(inUse.sendKeys, 'POST', sendPath, { message: { token: take(1)[0] } }) },
      rest: {
        restMs: 150,
        ask: () => call(inUse.sendKeys, 'POST', '/api/messages', { message: { token: take(1)[0] } }),
      },
      thin: {
        restMs: 500,
        ask: () =>
          withThinClient(async (sender) => expect((await sender.send({ token: take(1)[0] })).outcome).toBe('accepted')),
      },
      // An upload, a draft, its launch and a download, each of which may go to the other server.
      campaign: {
        restMs: 500,
        async ask() {
          const key = inUse.adminKeys;
          const upload = await call(key, 'POST', '/api/uploads', take(5).join('\n'));
          const { draft } = (
            await call(key, 'POST', '/api/drafts', { message: hello, to: { uploads: [upload.json.id] } })
          ).json;
          const { status } = (await call(key, 'POST', `/api/drafts/${draft}/launch`)).json;
          const download = await call(key, 'POST', '/api/downloads', { path: `/api/campaigns/${status.id}/results` });
          const { text } = await call(key, 'GET', download.json.url, undefined, { authorization: null });
          expect(text.trim().split('\n')).toHaveLength(5);
        },
      },
    });

    await traffic.goRound();
    await fleet.restartEach();

    // The account's key is first replaced with no reload, and then with one.
    fleet.write({ account: google.key('second') });
    google.deleteKey('old');
    emulator.revokeAccessToken();
    await until(() => google.signIns.includes('second'));
    await fleet.reload({ ...both, ...newPair, account: google.key('third') });
    google.deleteKey('second');
    inUse = fresh;
    await traffic.goRound();
    hookCallsBeforeChange = hook.calls.length;
    await until(() => hook.calls.length > hookCallsBeforeChange);
    await fleet.reload(fresh);
    await traffic.goRound();
    await traffic.stop();

    expect([...new Set(traffic.failures)], fleet.logs()).toEqual([]);
    await until(() => hook.events().length >= traffic.rounds.campaign && emulator.ledger.deliveries >= sent.length);
    expect(sent.filter((token) => emulator.ledger.deliveriesTo(token) !== 1)).toEqual([]);
    const isSignedWith = (secret, { signature, body }) =>
      signature.includes(
        createHmac('sha256', secret)
          .update(`${/\d+/.exec(signature)}.${body}`)
          .digest('hex'),
      );
    const secretAt = (place) => (place < hookCallsBeforeChange ? old : fresh).hookSecrets;
    expect(hook.calls.filter((one, place) => !isSignedWith(secretAt(place), one))).toEqual([]);

    const cwd = tempFolder(context);
    writeFileSync(join(cwd, 'message.json'), JSON.stringify(hello));
    writeFileSync(join(cwd, 'tokens.txt'), take(5).join('\n'));
    writeFileSync(join(cwd, 'key'), fresh.adminKeys);
    const command = ['send', 'message.json', '--to', 'tokens.txt', '--results', 'out.csv', '--server', url, '--json'];
    const { code, json } = await runCli(context, command, { cwd, env: { PUSHPACE_API_KEY_FILE: 'key' } });
    expect([code, json.accepted]).toEqual([0, 5]);

    expect(google.signIns.at(-1)).toBe('third');
    for (const port of fleet.ports) {
      expect(await certificateAt(port)).toBe(new X509Certificate(newPair.cert).fingerprint);
      for (const key of [old.adminKeys, old.sendKeys])
        await expect(call(key, 'GET', '/api/projects')).rejects.toThrow('401');
    }
  },
);

test.skipIf(!hasPostgres())("PostgreSQL's password is read from its file for each new connection", async (context) => {
  const url = new URL(await postgres.newStore());
  const asOwner = (statement) => query(url.href, statement);
  const [{ hba_file: rules }] = await asOwner('show hba_file');
  writeFileSync(rules, `host all rotated 127.0.0.1/32 scram-sha-256\n${readFileSync(rules, 'utf8')}`);
  await asOwner('select pg_reload_conf()');
  await asOwner("create role rotated superuser login password 'old'");
  const store = url.href.replace('owner', 'rotated');
  await until(() =>
    query(store, 'select 1').then(
      () => false,
      () => true,
    ),
  );

  const file = join(tempFolder(context), 'password');
  replaceFile(file, 'old\n');
  vi.stubEnv('PGPASSWORD_FILE', file);
  context.onTestFinished(() => vi.unstubAllEnvs());
  const { service } = await serviceFor(context, await emulatorFor(context), { store }, { start: false });
  replaceFile(file, 'new\n');
  await asOwner("alter role rotated password 'new'");
  await asOwner("select pg_terminate_backend(pid, 60000) from pg_stat_activity where usename = 'rotated'");
  await context.expect.poll(() => service.countDeadTokens()).toBe(0);
});
