import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { checkSingle, SingleSends } from '../../src/client/singles.js';
import { resolveSettings } from '../../src/contract/settings.js';
import { startEmulator } from '../../src/emulator/index.js';
import { connect } from '../../src/service/connect.js';
import { openService } from '../../src/service/index.js';

// Each helper takes the test's own context, so that concurrent tests clean up after themselves.

export function tempFolder({ onTestFinished }) {
  const folder = mkdtempSync(join(tmpdir(), 'pushpace-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Resolves with the first truthy value. */
export async function until(check, timeoutMs = 120_000) {
  for (const giveUpAt = Date.now() + timeoutMs; Date.now() < giveUpAt; await sleep(20)) {
    const value = await check();
    if (value) return value;
  }
  throw new Error(`Still not so after ${timeoutMs} ms: ${check}`);
}

export async function emulatorFor({ onTestFinished }, options = {}) {
  const emulator = await startEmulator(options);
  onTestFinished(() => emulator.close());
  return emulator;
}

export const hello = { notification: { title: 'Hello', body: 'There' } };

/** A sending service in this process, with no ramp and no quiet windows unless asked. `world` may give it a clock and a store. */
export async function serviceFor({ onTestFinished }, emulator, options = {}, { start = true, world = undefined } = {}) {
  const defaults = { endpoint: emulator.url, ca: emulator.ca, ramp: '0s', quietWindows: false, threads: 0 };
  const settings = resolveSettings({ options: { ...defaults, ...options } });
  const service = await openService(settings, {
    world: world && { connect: () => connect(settings), random: Math.random, ...world },
  });
  onTestFinished(() => service.close());
  const events = [];
  service.listen((event) => events.push(event));
  const singles = new SingleSends(service);
  if (start) await service.start();

  const launch = async (rows, request = {}) => {
    const { draft } = await service.prepare({ message: hello, to: Array.isArray(rows) ? { rows } : rows, ...request });
    return (await service.launch(draft)).status.id;
  };
  const results = async (id) => {
    const all = [];
    for await (const page of service.results(id)) all.push(...page);
    return all;
  };
  return {
    service,
    events,
    launch,
    results,
    /** Sends a campaign to its end. */
    async run(rows, request = {}) {
      const status = await service.wait(await launch(rows, request));
      return { ...status, results: await results(status.id) };
    },
    send: (message, sendOptions = {}, stored = () => {}) =>
      new Promise((resolve, reject) => {
        const number = singles.add(checkSingle(message, sendOptions), 'settled', ({ kind, result, error }) =>
          kind === 'settled' ? resolve(result) : reject(error),
        );
        service.listen(({ type, numbers }) => type === 'singles-stored' && numbers.includes(number) && stored());
      }),
  };
}

/** The tokens that the emulator would accept and never got. */
export const lost = (emulator, tokens) =>
  tokens.filter((token) => emulator.isLive(token) && emulator.ledger.deliveriesTo(token) === 0);
