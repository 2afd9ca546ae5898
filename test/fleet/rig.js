// Workers on one store, two emulators, and a service that steers and watches but sends nothing.
import { makeTokens } from '../../dist/emulator/index.js';
import { realFleet } from './real-fleet.js';

export const latencyMs = 30;

/**
 * `onEnd` is given whatever must be undone. `perSecond` is the quota, and `windowMs` the time between its refills.
 * `fleet` makes the workers and keeps the time.
 */
export async function openRig(
  onEnd,
  { store, perSecond, rampSeconds, windowMs = 60_000, fleet: openFleet = realFleet },
) {
  const quotaPerMinute = perSecond * 60;
  const fleet = await openFleet(onEnd, {
    store,
    shared: {
      projectId: 'demo-project',
      destination: 'fleet',
      ramp: `${rampSeconds}s`,
      quotaPerMinute,
      quietWindows: false,
    },
    fcmOptions: { latencyMs, quotaPerMinute, quotaWindowMs: windowMs, quotaPhaseMs: windowMs, ledger: 'targets' },
  });
  const { emulator, service, now, sleep } = fleet;
  const workers = [];
  const campaigns = [];

  /** Resolves with the first truthy value. A check that throws, as while the store is away, is tried again. */
  async function until(check, timeoutMs = 150_000) {
    let failure;
    for (const giveUpAt = now() + timeoutMs; now() < giveUpAt; await sleep(250)) {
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
  async function startWorker(options = {}) {
    const worker = await fleet.startWorker(options);
    workers.push(worker);
    await until(worker.lease);
    return worker;
  }

  /** One after another, since only one caller at a time may let virtual time pass. */
  async function startWorkers(allOptions) {
    const started = [];
    for (const options of allOptions) started.push(await startWorker(options));
    return started;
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

  return { ...fleet, campaigns, until, startWorker, startWorkers, launch, settled, audit };
}
