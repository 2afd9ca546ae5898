// A throwaway PostgreSQL from the system's binaries, on loopback, for the tests and the benchmarks.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { globSync } from 'tinyglobby';

const startWithinMs = 45_000;

const quitAtExit = new Set();
process.on('exit', () => {
  for (const quit of quitAtExit) quit();
});

function findProgram(name, ...folders) {
  const paths = [...folders, ...(process.env.PATH ?? '').split(delimiter)].map((folder) => join(folder, name));
  return paths.find(existsSync);
}

// Debian keeps the server's programs off the PATH.
const debianFolders = globSync('*/bin', { cwd: '/usr/lib/postgresql', absolute: true, onlyDirectories: true });

/** Where each program is, or `undefined` if it is not installed. */
export const programs = {
  postgres: findProgram('postgres', ...debianFolders.sort().reverse()),
  pgbouncer: findProgram('pgbouncer', '/usr/sbin'),
  haproxy: findProgram('haproxy', '/usr/sbin'),
  prometheus: findProgram('prometheus'),
  promtool: findProgram('promtool'),
};

/** Neither program will run as root. */
function account() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Runs one statement on a connection of its own, and returns the rows. */
export async function query(url, text, values) {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 10_000 }).on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Resolves, once `url` answers, with a function that ends the server by a signal. */
async function serve(program, args, options, url, quitSignal) {
  let log = '';
  for (const giveUpAt = Date.now() + startWithinMs; Date.now() < giveUpAt; ) {
    const child = spawn(program, args, { ...options, stdio: ['ignore', 'ignore', 'pipe'] });
    child.stderr.on('data', (text) => {
      log = (log + text).slice(-4000);
    });
    const quit = () => child.kill(quitSignal);
    quitAtExit.add(quit);
    const exited = once(child, 'exit').then(() => quitAtExit.delete(quit));
    const end = async (signal = quitSignal) => {
      child.kill(signal);
      await exited;
    };
    // After a kill, a new server exits at once until the old one's last process has gone.
    while (child.exitCode === null && Date.now() < giveUpAt) {
      await sleep(50);
      if (await query(url, 'select 1').catch(() => false)) return end;
    }
    await end();
  }
  throw new Error(`${program} did not start:\n${log}`);
}

/** `settings` are the server's own, such as `{ fsync: 'off' }`. All others are PostgreSQL's defaults. */
export async function startPostgres(settings = {}) {
  if (!programs.postgres) throw new Error('PostgreSQL is not installed (on Debian: apt-get install postgresql)');
  const folder = mkdtempSync(join(tmpdir(), 'pushpace-postgres-'));
  const options = { ...account(), cwd: folder };
  if (options.uid) chownSync(folder, options.uid, options.gid);
  const data = join(folder, 'data');
  const initdb = join(dirname(programs.postgres), 'initdb');
  await promisify(execFile)(initdb, ['-N', '-Atrust', '-Uowner', '-EUTF8', '--locale=C', data], options);

  const port = await freePort();
  const url = `postgres://owner@127.0.0.1:${port}/postgres`;
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...settings };
  const args = ['-D', data, ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)];
  const start = () => serve(programs.postgres, args, options, url, 'SIGQUIT');
  let end = await start();
  const poolers = [];
  let databases = 0;

  return {
    url,
    port,
    /** Makes an empty database, and returns its URL. */
    async createDatabase() {
      const name = `store${++databases}`;
      await query(url, `create database ${name}`);
      return new URL(name, url).href;
    },
    /** Starts a pgbouncer in transaction mode, and returns the URL of that database through it. */
    async pooled(databaseUrl, poolSize = 3) {
      const through = new URL(databaseUrl);
      through.port = await freePort();
      const config = join(folder, `pgbouncer-${through.port}.ini`);
      writeFileSync(
        config,
        `[databases]\n* = host=127.0.0.1 port=${port} user=owner\n[pgbouncer]\nlisten_addr = 127.0.0.1\n` +
          `listen_port = ${through.port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n` +
          `default_pool_size = ${poolSize}\nmax_client_conn = 500\n`,
      );
      poolers.push(await serve(programs.pgbouncer, [config], options, through.href, 'SIGKILL'));
      return through.href;
    },
    /** A crash: `restart` must then recover from the write-ahead log. */
    kill: () => end('SIGKILL'),
    async restart() {
      end = await start();
    },
    async stop() {
      await Promise.all([end, ...poolers].map((stop) => stop()));
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
