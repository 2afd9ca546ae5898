import { describe, test } from 'vitest';
import { hasPostgres, sharedPostgres, startPostgres } from '../support/postgres.js';
import { openRig } from './rig.js';
import { cancelEverywhere, shareOneQuota, surviveFaults } from './scenarios.js';
import { virtualFleet } from './virtual-fleet.js';

const { newStore } = sharedPostgres();
/** Commits a quarter as often, for tests that do not count a crash's duplicates. The database is most of their cost. */
const thriftyFleet = (onEnd, options) =>
  virtualFleet(onEnd, options, { flushMs: 600, intentMs: 800, maxUnrecordedMs: 1000 });
const hours = (seconds) => seconds / 3600;

async function throughFaults(onTestFinished, size) {
  const postgres = await startPostgres({ fsync: 'off' });
  onTestFinished(() => postgres.stop());
  const store = await postgres.createDatabase();
  return surviveFaults(onTestFinished, { ...size, rampSeconds: 2, downSeconds: 2, windowMs: 30_000, postgres, store });
}

describe.skipIf(!hasPostgres()).concurrent('workers on one PostgreSQL', { timeout: 400_000 }, () => {
  // The only one in real time. It judges nothing that depends on the machine's speed.
  test('as processes, lose nothing to kills, freezes, wrong clocks, a cut cable and a database crash', async (context) => {
    const figures = await throughFaults(context.onTestFinished, { perSecond: 500, seconds: 10 });
    context
      .expect(figures)
      .toMatchObject({ accepted: figures.recipients, lost: 0, unmarkedDuplicates: 0, refusals: 0 });
  });

  test('keep their bounds on duplicates, rate and delay through the same faults', async ({
    expect,
    onTestFinished,
  }) => {
    const size = { perSecond: 300, seconds: 24, fleet: virtualFleet };
    const figures = await throughFaults(onTestFinished, size);
    expect(figures).toMatchObject({ accepted: figures.recipients, lost: 0, unmarkedDuplicates: 0, refusals: 0 });
    expect(figures.duplicates).toBeLessThanOrEqual(figures.maxDuplicates);
    expect(figures.sentWithoutStore).toBeLessThan(size.perSecond);
    expect(figures.peakUse).toBeLessThan(1.1);
    // They wait as a retry would, and then go ahead of the rest of their campaign.
    expect(figures.orphanedChunks).toBeGreaterThan(0);
    expect(figures.orphansResumedMs).toBeGreaterThan(9000);
    expect(figures.pendingWhenResumed).toBeGreaterThan(500 * figures.orphanedChunks);
  });

  test('share one quota and one ramp, and stop together at a cancel', async ({ expect, onTestFinished }) => {
    const size = { perSecond: 200, rampSeconds: 8, seconds: 14, windowMs: 20_000, fleet: thriftyFleet };
    const shared = await shareOneQuota(onTestFinished, { ...size, store: await newStore() });
    expect(shared).toMatchObject({ accepted: shared.recipients, lost: 0, duplicates: 0, refusals: 0 });
    expect(shared.earlyUse).toBeLessThan(0.45);
    expect(shared.peakUse).toBeLessThan(1.1);

    const stopped = await cancelEverywhere(onTestFinished, { ...size, rampSeconds: 1, store: await newStore() });
    expect(stopped.accepted).toBe(stopped.deliveries);
    expect(stopped.accepted + stopped.cancelled).toBe(stopped.total);
    expect(stopped.cancelled).toBeGreaterThan(stopped.total / 2);
  });

  test.for(['endpoint', 'region'])(
    'move traffic to a new %s, survive being killed and roll back',
    async (kind, { expect, onTestFinished }) => {
      const rig = await openRig(onTestFinished, {
        store: await newStore(),
        perSecond: 400,
        rampSeconds: 0,
        fleet: thriftyFleet,
      });
      const { service, until, emulator: old, otherEmulator: moved } = rig;
      const second = kind === 'region' ? { region: 'east', fcm: moved } : {};
      const startWorkers = () => rig.startWorkers([{}, second]);
      const sendUntil = (check) =>
        until(async () => {
          if ((await service.overview()).backlog.bulk < 1000) await rig.launch(1000);
          return check(await service.rollout());
        });
      const shareMoved = async () => {
        const campaign = await rig.launch(1000);
        await rig.settled(campaign);
        return campaign.tokens.filter((token) => moved.ledger.deliveriesTo(token) > 0).length / 1000;
      };

      const workers = await startWorkers();
      await service.startRollout({
        use: 'move',
        targetRps: 400,
        route: kind === 'region' ? { region: 'east' } : { endpoint: moved.url },
        steps: [
          { percent: 25, rampHours: hours(1), soakHours: hours(2) },
          { percent: 70, rampHours: hours(1), soakHours: 1 },
          { percent: 100, rampHours: 1, soakHours: 1 },
        ],
        guards: { windowHours: hours(2), minRequests: 20 },
        allowUnsafe: true,
      });
      await sendUntil(({ phase, step }) => phase === 'soaking' && step === 2);
      const before = moved.ledger.requests;
      await sendUntil(() => moved.ledger.requests > before + 50);

      await Promise.all(workers.map((worker) => worker.kill()));
      await startWorkers();
      expect(await service.rollout()).toMatchObject({ phase: 'soaking', percent: 70 });
      expect(Math.abs((await shareMoved()) - 0.7)).toBeLessThan(0.08);

      moved.update({ faults: [{ answer: 'internal', probability: 0.06, firstAttempts: 1 }] });
      await sendUntil(({ phase }) => phase === 'rolled-back');
      moved.update({ faults: [] });
      await rig.audit([old, moved]);
      expect(await service.rollout()).toMatchObject({ phase: 'rolled-back', percent: 25 });
      expect(Math.abs((await shareMoved()) - 0.25)).toBeLessThan(0.08);

      const figures = await rig.audit([old, moved]);
      expect(figures).toMatchObject({ accepted: figures.recipients, lost: 0, unmarkedDuplicates: 0 });
      const onBoth = (token) => [old, moved].every(({ ledger }) => ledger.attempts(token).length > 0);
      expect(rig.campaigns.flatMap(({ tokens }) => tokens).filter(onBoth)).toHaveLength(0);
    },
  );
});
