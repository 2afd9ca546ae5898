// Runs pushpace as its users do: the command, the library in a program, and the server.
import assert from 'node:assert/strict';
import { namesOf, settingTable } from '../../dist/contract/settings.js';
import { startCli, startProgram } from './processes.js';
import { messages, writeAudience } from './workload.js';

export const lifted = { quotaPerMinute: 1_000_000_000, ramp: '0s' };
export const apiKey = 'a-key-for-the-benchmark-alone';

export async function startStore(scope, kind) {
  if (kind !== 'postgres') return scope.path('store.db');
  const { startPostgres } = await import('../postgres.js');
  const postgres = await startPostgres();
  scope.defer(() => postgres.stop());
  return postgres.url;
}

/** Settings for sending to a sink or an emulator, with a new store on disk. */
export async function settingsFor(scope, { access }, { store, ...rest } = {}) {
  return { ...access, store: await startStore(scope, store), quietWindows: false, ...rest };
}

const variablesOf = (settings) =>
  Object.fromEntries(Object.entries(settings).map(([key, value]) => [namesOf(settingTable[key].flag).variable, value]));

export const command = (scope, settings, ...args) =>
  startCli(scope, [...args, '--json'], { ...variablesOf(settings), PUSHPACE_API_KEY: apiKey });

export const messageFile = (scope, kind = 'plain') => scope.write('message.json', messages[kind]);

/** The arguments that `send` and `plan` share. */
export async function campaignFiles(scope, size, kind) {
  return [messageFile(scope, kind), '--to', await writeAudience(scope, size, { wide: kind === 'personalised' })];
}

/** A whole `send` in which every recipient must be accepted. */
export async function sendAll(scope, settings, args, size) {
  const sent = await command(scope, settings, 'send', ...args, '--yes').finish();
  assert.equal(sent.output.accepted, size, `send reported ${JSON.stringify(sent.output)}`);
  return sent;
}

/** Runs one of bench/programs to its end. Its own figures, which leave out start-up, replace the process's. */
export async function runProgram(scope, name, job) {
  const { output, ...usage } = await startProgram(scope, name, job).finish();
  return { ...usage, ...output };
}

/** Starts `pushpace serve`. `api` makes one call, and throws unless it succeeds. */
export async function startServer(scope, settings) {
  const server = command(scope, settings, 'serve', '--port', '0');
  const url = await server.until('the server', () => /"url":\s*"([^"]+)"/.exec(server.stdout)?.[1]);
  const request = (path, body) =>
    fetch(new URL(path, url), {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${apiKey}`, ...(body && { 'content-type': body.type ?? 'application/json' }) },
      body: body instanceof Blob ? body : JSON.stringify(body),
    });
  async function api(path, body) {
    const response = await request(path, body);
    if (!response.ok) assert.fail(`${path} answered ${response.status}: ${await response.text()}`);
    return response.json();
  }
  const drained = () =>
    server.until(
      'an empty backlog',
      async () => Object.values((await api('/api/overview')).backlog).every((waiting) => waiting === 0),
      { seconds: 900, everyMs: 200 },
    );
  const finished = (id) =>
    server.until(`campaign ${id}`, () => api(`/api/campaigns/${id}`).then((status) => status.pending === 0 && status), {
      seconds: 900,
      everyMs: 200,
    });
  return { pid: server.pid, url, request, api, drained, finished };
}
