// Starts the processes of a run and collects what they print and use.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { fileURLToPath } from 'node:url';
import { until } from './scope.js';

const pathTo = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const keptErrorCharacters = 1500;

/** The process sees none of the user's settings, credentials or proxies. NODE_OPTIONS is passed on, for profiling. */
export function start(scope, command, args, env = {}) {
  const startedAt = Date.now();
  const child = spawn(command, args, {
    cwd: scope.folder,
    env: { PATH: process.env.PATH, NODE_OPTIONS: process.env.NODE_OPTIONS, HOME: scope.folder, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const started = { pid: child.pid, startedAt, stdout: '', stderr: '', kill: (signal) => child.kill(signal) };
  child.stdout.setEncoding('utf8').on('data', (text) => {
    started.stdout += text;
  });
  child.stderr.setEncoding('utf8').on('data', (text) => {
    started.stderr = (started.stderr + text).slice(-keptErrorCharacters);
  });
  started.exited = once(child, 'close').then(([code, signal]) => {
    started.ended = code ?? signal;
    started.wallMs = Date.now() - startedAt;
  });
  started.failure = () => new Error(`It ended with ${started.ended}: ${started.stdout.slice(-500)}${started.stderr}`);
  /** Like `until`, but gives up when the process ends. */
  started.until = (what, probe, options) =>
    until(what, () => (started.ended === undefined ? probe() : Promise.reject(started.failure())), options);
  scope.defer(() => child.kill('SIGKILL') && started.exited);
  return started;
}

/** `finish` waits for one of the expected exit codes, and gives the process's times, usage and JSON output. */
export function startNode(scope, args, env) {
  const usageFile = scope.path('usage.json');
  const started = start(scope, process.execPath, ['--require', pathTo('preload.cjs'), ...args], {
    BENCH_USAGE_FILE: usageFile,
    ...env,
  });
  started.finish = async (codes = [0]) => {
    await started.exited;
    if (!codes.includes(started.ended)) throw started.failure();
    const { startedAt, wallMs, stdout } = started;
    const output = /^[[{]/.test(stdout) ? JSON.parse(stdout) : stdout;
    return { startedAt, wallMs, output, ...JSON.parse(readFileSync(usageFile, 'utf8')) };
  };
  return started;
}

export const startCli = (scope, args, env) => startNode(scope, [pathTo('../../dist/cli/main.js'), ...args], env);

/** One of bench/programs, which takes its job as JSON and prints its result as JSON. */
export const startProgram = (scope, name, job) =>
  startNode(scope, [pathTo(`../programs/${name}.js`), JSON.stringify(job)]);

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
