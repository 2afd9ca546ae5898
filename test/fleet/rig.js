// Real worker processes on one store, an emulator, and a service that steers and watches but sends nothing.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { resolveSettings } from '../../dist/contract/settings.js';
import { makeTokens, startEmulator } from '../../dist/emulator/index.js';
import { openService } from '../../dist/service/index.js';

const cli = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const skewClock = new URL('skew-clock.js', import.meta.url).href;

export const latencyMs = 30;

/** `onEnd` is given whatever must be undone. `perSecond` is the quota, and `windowMs` the time between its refills. */
export async function openRig(onEnd, { store, perSecond, rampSeconds, windowMs = 60_000 }) {
  const quotaPerMinute = perSecond * 60;
  const addEmulator = async () => {
    const started = await startEmulator({ latencyMs, quotaPerMinute, quotaWindowMs: windowMs, quotaPhaseMs: windowMs });
    onEnd(() => started.close());
    return started;
  };
  const emulator = await addEmulator();
  const shared = { projectId: 'demo', destination: 'fleet', ramp: `${rampSeconds}s`, quotaPerMinute };
  const options = { ...shared, store, endpoint: emulator.url, quietWindows: false };
  const service = await openService(resolveSettings({ options }));
  onEnd(() => service.close());
  const [workers, campaigns] = [[], []];

  /** Resolves with the first truthy value. A check that throws, as while the store is away, is tried again. */
  async function until(check, timeoutMs = 150_000) {
    let failure;
    for (const giveUpAt = Date.now() + timeoutMs; Date.now() < giveUpAt; await sleep(250)) {
      try {
        const value = await check();
        if (value) return value;
      } catch (error) {
        failure = error;
      }
    }
    const logs = workers.map(({ log }) => log).join('\n');
    throw new Error(`Still not so after ${timeoutMs} ms: ${check}\n${logs}`, { cause: failure });
  }

  /** Resolves once it holds a lease. */
  async function startWorker({ skewMs = 0, region, store: through = store, endpoint = emulator.url } = {}) {
    const flags = {
      project: shared.projectId,
      destination: shared.destination,
      ramp: shared.ramp,
      quota: quotaPerMinute,
    };
    const args = Object.entries({ ...flags, store: through, endpoint, threads: 0, ...(region && { region }) });
    const child = spawn(
      process.execPath,
      [
        '--import',
        skewClock,
        cli,
        'worker',
        '--no-quiet-windows',
        ...args.map(([name, value]) => `--${name}=${value}`),
      ],
      {
        cwd: tmpdir(),
        env: { CLOCK_SKEW_MS: skewMs, METADATA_SERVER_DETECTION: 'none' },
        stdio: ['ignore', 'ignore', 'pipe'],
      },
    );
    const exited = once(child, 'exit');
    const worker = {
      log: '',
      signal: (name) => child.kill(name),
      async kill() {
        child.kill('SIGKILL');
        await exited;
      },
      /** Its live lease, as `status` shows it. */
      lease: async () => (await service.overview()).workers.find(({ pid }) => pid === child.pid),
    };
    child.stderr.on('data', (text) => {
      worker.log = (worker.log + text).slice(-2000);
    });
    onEnd(worker.kill);
    workers.push(worker);
    await until(worker.lease);
    return worker;
  }

  async function launch(count) {
    const tokens = makeTokens(count, campaigns.length + 1);
    const { draft } = await service.prepare({ message: { notification: { title: 'Hello' } }, to: { rows: tokens } });
    const campaign = { id: (await service.launch(draft)).status.id, tokens };
    campaigns.push(campaign);
    return campaign;
  }

  /** Waits for nothing to be pending in a campaign, and returns its status. */
  const settled = ({ id }, timeoutMs) =>
    until(async () => {
      const status = await service.status(id);
      return status.pending === 0 && status;
    }, timeoutMs);

  /** Waits for every campaign, and sets the store's account of each recipient beside the emulators'. */
  async function audit(emulators = [emulator], timeoutMs = undefined) {
    const figures = { recipients: 0, accepted: 0, lost: 0, duplicates: 0, unmarkedDuplicates: 0, refusals: 0 };
    for (const campaign of campaigns) {
      figures.recipients += campaign.tokens.length;
      figures.accepted += (await settled(campaign, timeoutMs)).accepted;
      const marked = new Set();
      for await (const page of service.results(campaign.id))
        for (const { target, maybeSent } of page) if (maybeSent) marked.add(target);
      for (const token of campaign.tokens) {
        const deliveries = emulators.reduce((sum, { ledger }) => sum + ledger.deliveriesTo(token), 0);
        if (deliveries === 0) figures.lost++;
        if (deliveries > 1) figures.duplicates += deliveries - 1;
        if (deliveries > 1 && !marked.has(token)) figures.unmarkedDuplicates++;
      }
    }
    for (const { ledger } of emulators) figures.refusals += ledger.count(429);
    return figures;
  }

  return { emulator, addEmulator, service, campaigns, until, startWorker, launch, settled, audit };
}
