import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { until } from './harness.js';

export const cliPath = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

const inherited = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(PUSHPACE_|GOOGLE_|GCLOUD_)|_proxy$/i.test(name)),
);

/**
 * Starts the built command, with a home of its own and none of the user's settings. It is killed when the test ends.
 * Options: `cwd`, `env`, and `input` for stdin.
 */
export function startCli({ onTestFinished }, args, { cwd = undefined, env = {}, input = '' } = {}) {
  const home = mkdtempSync(join(tmpdir(), 'pushpace-home-'));
  const child = spawn(process.execPath, [cliPath, ...args.map(String)], {
    cwd: cwd ?? home,
    env: { ...inherited, HOME: home, XDG_DATA_HOME: home, LOCALAPPDATA: home, ...env },
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  // A command that refuses its arguments never reads its input.
  child.stdin.on('error', () => {}).end(input);
  const done = new Promise((resolve) => child.on('close', (code, signal) => resolve({ code, signal }))).then((end) => ({
    ...end,
    ...output,
    get json() {
      return JSON.parse(output.stdout);
    },
  }));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await done;
    rmSync(home, { recursive: true, force: true });
  });
  return {
    child,
    home,
    /** What it has printed so far. */
    output,
    /** Resolves with `{ code, signal, stdout, stderr, json }`. */
    done,
    /** Resolves with the match, once stdout or stderr has one. */
    printed: (pattern) => until(() => pattern.exec(output.stderr) ?? pattern.exec(output.stdout)),
    /** Signals it and waits for its end. */
    stop(signal = 'SIGTERM') {
      child.kill(signal);
      return done;
    },
  };
}

export const runCli = (context, args, options = {}) => startCli(context, args, options).done;
