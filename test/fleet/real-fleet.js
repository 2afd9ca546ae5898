// Worker processes and emulators on sockets, in real time.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { resolveSettings } from '../../dist/contract/settings.js';
import { startEmulator } from '../../dist/emulator/index.js';
import { openService } from '../../dist/service/index.js';
import { startCable } from './cable.js';

const cli = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const skewClock = new URL('skew-clock.js', import.meta.url).href;

export async function realFleet(onEnd, { store, shared, fcmOptions }) {
  const [emulator, otherEmulator] = await Promise.all([startEmulator(fcmOptions), startEmulator(fcmOptions)]);
  onEnd(() => Promise.all([emulator.close(), otherEmulator.close()]));
  const options = { ...shared, store, endpoint: emulator.url };
  const service = await openService(resolveSettings({ options }));
  onEnd(() => service.close());

  async function startWorker({ skewMs = 0, region, fcm = emulator, onCable = false }) {
    const cable = onCable ? await startCable(store) : undefined;
    if (cable) onEnd(cable.close);
    const flags = {
      project: shared.projectId,
      destination: shared.destination,
      ramp: shared.ramp,
      quota: shared.quotaPerMinute,
    };
    const args = Object.entries({
      ...flags,
      store: cable?.url ?? store,
      endpoint: fcm.url,
      threads: 0,
      ...(region && { region }),
    });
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
      freeze: () => child.kill('SIGSTOP'),
      wake: () => child.kill('SIGCONT'),
      cutOff: () => cable.pull(),
      reconnect: () => cable.plugIn(),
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
    return worker;
  }

  return { emulator, otherEmulator, service, startWorker, now: () => Date.now(), sleep };
}
