import { describe, test } from 'vitest';
import { hasPostgres, sharedPostgres, startPostgres } from '../support/postgres.js';
import { openRig } from './rig.js';
import { cancelEverywhere, shareOneQuota, surviveFaults } from './scenarios.js';

const { newStore } = sharedPostgres();
const hours = (seconds) => seconds / 3600;

describe.skipIf(!hasPostgres()).concurrent('worker processes on one PostgreSQL', { timeout: 400_000 }, () => {
  test('lose nothing to kills, freezes, wrong clocks, a cut cable and a database crash', async ({
    expect,
    onTestFinished,
  }) => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    const size = { perSecond: 300, rampSeconds: 2, seconds: 24, downSeconds: 2, windowMs: 30_000 };
    const figures = await surviveFaults(onTestFinished, { ...size, postgres, store: await postgres.createDatabase() });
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
    const size = { perSecond: 200, rampSeconds: 8, seconds: 14, windowMs: 20_000 };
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
    'move traffic to a new %s, survive SIGKILL and roll back',
    async (kind, { expect, onTestFinished }) => {
      const rig = await openRig(onTestFinished, { store: await newStore(), perSecond: 400, rampSeconds: 0 });
      const { service, until } = rig;
      const [old, moved] = [rig.emulator, await rig.addEmulator()];
      const second = kind === 'region' ? { region: 'east', endpoint: moved.url } : {};
      const startWorkers = () => Promise.all([{}, second].map(rig.startWorker));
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
        // Latency is not judged, since a busy machine has its own.
        guards: { windowHours: hours(2), minRequests: 20, p95Ms: 10_000 },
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
