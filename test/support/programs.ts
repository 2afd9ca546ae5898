// HAProxy and Prometheus on loopback, each with the configuration that deploy/ ships.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, programs } from '../../bench/postgres.js';
import { tempFolder, until } from './harness.js';
import { installed } from './postgres.js';

export { freePort, programs };

export const hasHaproxy = () => installed('haproxy');
export const hasPrometheus = () => installed('prometheus') && installed('promtool');

/** A file of the repository, with each `[pattern, replacement]` applied. One that matches nothing is an error. */
export function shipped(path, ...changes) {
  let text = readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
  for (const [pattern, replacement] of changes) {
    if (text.search(pattern) < 0) throw new Error(`${path} has no ${pattern}`);
    text = text.replace(pattern, replacement);
  }
  return text;
}

/** Runs it until the test ends, and resolves once `readyUrl` answers. Returns a function that gives its output so far. */
export async function runProgram({ onTestFinished }, name, args, readyUrl) {
  const child = spawn(programs[name], args, { stdio: ['ignore', 'pipe', 'pipe'] });
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  onTestFinished(() => child.kill('SIGKILL') && closed);
  await until(async () => {
    if (child.exitCode !== null) throw new Error(`${name} did not start:\n${output}`);
    return (await fetch(readyUrl).catch(() => undefined))?.ok;
  });
  return () => output;
}

/** Round-robin over the servers on these two ports. It tries nothing again, so it hides no refusal. */
export async function haproxyFor(context, ports, { tls = false } = {}) {
  const [path, port] = [join(tempFolder(context), 'haproxy.cfg'), await freePort()];
  const config = shipped(
    'deploy/haproxy.cfg',
    [/bind .*/, `bind 127.0.0.1:${port}`],
    [/maxconn \d+/, 'maxconn 200\n    nbthread 1'],
    [/retries \d+/, 'retries 0'],
    ['rise 2', `rise 1 downinter 200ms${tls ? ' ssl verify none' : ''}`],
    ['10.0.0.11:8080', `127.0.0.1:${ports[0]}`],
    ['10.0.0.12:8080', `127.0.0.1:${ports[1]}`],
  );
  writeFileSync(path, config);
  const url = `http://127.0.0.1:${port}`;
  const log = await runProgram(context, 'haproxy', ['-db', '-f', path], `${url}/readyz`);
  const stateOf = (place) =>
    log()
      .match(new RegExp(`(?<=servers/${['one', 'two'][place]} is )\\w+`, 'g'))
      ?.at(-1) ?? 'UP';
  /** `sees` resolves once the server at this place is, to HAProxy, `UP` or `DOWN`. */
  return { url, log, sees: (place, state) => until(() => stateOf(place) === state) };
}
