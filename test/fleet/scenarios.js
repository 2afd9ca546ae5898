// What a fleet must come through. Each returns figures from the emulator's ledger: the tests run them small, mostly in
// virtual time, and bench/checks/fleet.js runs them at full size in real time.
import { query } from '../../bench/postgres.js';
import { rowsOf } from '../../dist/store/audiences/blocks.js';
import { latencyMs, openRig } from './rig.js';

const sum = (counts) => counts.reduce((total, count) => total + count, 0);
const fourWorkers = (rig) => rig.startWorkers([{}, {}, {}, {}]);

/** The most of the quota that was used in any span of so many seconds. */
function peakUse({ perSecond: counts }, seconds, quotaPerSecond) {
  return Math.max(...counts.map((_, from) => sum(counts.slice(from, from + seconds)))) / (seconds * quotaPerSecond);
}

/** Four workers send one campaign, which lasts for the ramp and then `seconds` at the full rate. */
export async function shareOneQuota(onEnd, size) {
  const { perSecond, rampSeconds, seconds } = size;
  const rig = await openRig(onEnd, size);
  const workers = await fourWorkers(rig);
  await rig.launch(Math.round(perSecond * (seconds + rampSeconds / 2)));
  const sent = new Set();
  await rig.until(async () => {
    for (const worker of workers) if ((await worker.lease())?.sentPerSecond > 0) sent.add(worker);
    return sent.size === workers.length;
  });
  const figures = await rig.audit(undefined, (rampSeconds + seconds + 150) * 1000);
  const counts = [...rig.emulator.ledger.perSecond];
  const plateau = counts.slice(rampSeconds + 3, -3);
  const half = Math.floor(rampSeconds / 2);
  return {
    ...figures,
    peakUse: peakUse(rig.emulator.ledger, 10, perSecond),
    plateauUse: sum(plateau) / plateau.length / perSecond,
    /** A straight ramp gives 0.25, and one for each worker would give nearly 1. */
    earlyUse: sum(counts.slice(0, half)) / half / perSecond,
    /** The lowest three seconds after the ramp. A second ramp would show here. */
    lowestUse: Math.min(...plateau.slice(2).map((_, from) => sum(plateau.slice(from, from + 3)))) / 3 / perSecond,
  };
}

/** The targets that a worker holds and has not settled, by chunk. */
async function heldBy(store, lease) {
  const chunks = await query(
    store,
    'select marks, size as "heldSize", payload, targets from pushpace.chunks join pushpace.blocks on blocks.id = block where holder = $1',
    [lease.id],
  );
  return chunks.map(({ marks, ...block }) =>
    rowsOf({ ...block, view: null }).flatMap(({ target }, index) => (marks[index] === 'x' ? [] : target)),
  );
}

/** Workers whose clocks are five minutes apart are killed, frozen, cut off and added, and then `postgres` is killed. */
export async function surviveFaults(onEnd, { postgres, ...size }) {
  const { store, perSecond, seconds } = size;
  const rig = await openRig(onEnd, size);
  const { ledger } = rig.emulator;
  const [killed, frozen, cutOff] = await rig.startWorkers([
    {},
    { skewMs: 300_000 },
    { skewMs: -300_000, onCable: true },
    { skewMs: 300_000 },
  ]);
  /** Adds work until each has been seen sending, however long that takes, and returns their leases. */
  async function sending(workers) {
    const leases = [];
    await rig.until(async () => {
      if ((await rig.service.overview()).backlog.bulk < 1000) await rig.launch(2000);
      for (const [index, worker] of workers.entries()) {
        const lease = await worker.lease();
        if (lease?.sentPerSecond > 0) leases[index] = lease;
      }
      return workers.every((_, index) => leases[index]);
    });
    return leases;
  }
  const reaped = ({ id }) =>
    rig.until(async () => (await query(store, 'select from pushpace.workers where id = $1', [id])).length === 0);
  const first = await rig.launch(perSecond * seconds);
  await rig.sleep(size.rampSeconds * 1000);

  const leases = await sending([killed, frozen, cutOff]);
  await killed.kill();
  const killedAt = rig.now();
  frozen.freeze();
  cutOff.cutOff();
  await rig.sleep(500);
  const orphans = await heldBy(store, leases[0]);
  const added = await rig.startWorker({ skewMs: -300_000 });
  for (const lease of leases) await reaped(lease);
  frozen.wake();
  cutOff.reconnect();
  const resumedAt = (targets) =>
    Math.min(
      ...targets.flatMap((target) => ledger.attempts(target).map(({ at }) => at)).filter((at) => at > killedAt + 2000),
    );
  await rig.until(() => orphans.every((targets) => Number.isFinite(resumedAt(targets))));
  const { pending: pendingWhenResumed } = await rig.service.status(first.id);

  // Enough chunks for every worker to take one, however far the first campaign has come.
  await rig.launch(Math.max(2000, (perSecond * seconds) / 3));
  await sending([frozen, cutOff, added]);
  await postgres.kill();
  const { requests: beforeCrash } = ledger;
  await rig.sleep(size.downSeconds * 1000);
  const sentWithoutStore = ledger.requests - beforeCrash;
  await postgres.restart();

  return {
    ...(await rig.audit(undefined, (2 * seconds + 90) * 1000)),
    // Unrecorded results and requests in flight, at the whole fleet's rate, for the workers' faults and for the store's.
    maxDuplicates: Math.ceil((2 * perSecond * (250 + latencyMs)) / 1000),
    peakUse: peakUse(ledger, 10, perSecond),
    sentWithoutStore,
    orphanedChunks: orphans.length,
    orphansResumedMs: Math.round(Math.max(...orphans.map(resumedAt)) - killedAt),
    pendingWhenResumed,
  };
}

export async function cancelEverywhere(onEnd, size) {
  const rig = await openRig(onEnd, size);
  const { ledger } = rig.emulator;
  await fourWorkers(rig);
  const campaign = await rig.launch(size.perSecond * (size.rampSeconds + 60));
  await rig.sleep(size.rampSeconds * 1000);
  await rig.until(async () => (await rig.service.overview()).workers.every(({ sentPerSecond }) => sentPerSecond > 0));
  const askedAt = rig.now();
  await rig.service.cancel(campaign.id);
  const { total, accepted, cancelled } = await rig.settled(campaign);
  await rig.sleep(2000);
  return {
    total,
    accepted,
    cancelled,
    deliveries: ledger.deliveries,
    stoppedAfterMs: Math.round(ledger.lastAt - askedAt),
  };
}
