// Four worker processes on a real PostgreSQL, judged at the emulator. About eight minutes at full size.
// Usage: node bench/checks/fleet.js [quota a second = 3000] [ramp in seconds = 60] [share|faults|cancel]
import { cancelEverywhere, shareOneQuota, surviveFaults } from '../../test/fleet/scenarios.js';
import { startPostgres } from '../postgres.js';

const [perSecond = 3000, rampSeconds = 60] = process.argv.slice(2, 4).map(Number);
const only = process.argv[4];
if (!(perSecond >= 100 && rampSeconds >= 2)) throw new Error('Give a quota of at least 100, and a ramp of at least 2');

const whole = (got) => ({
  'nothing lost': got.lost === 0 && got.accepted === got.recipients,
  'no 429': got.refusals === 0,
  'never over the quota in any 10 s': got.peakUse <= 1,
});

const checks = {
  share: {
    run: shareOneQuota,
    size: { seconds: Math.max(20, 1.5 * rampSeconds) },
    judge: (got) => ({
      ...whole(got),
      'no duplicates': got.duplicates === 0,
      'at least 90% of the quota used': got.plateauUse >= 0.9,
      'one ramp': got.earlyUse <= 0.3 && got.lowestUse >= 0.75,
    }),
  },
  faults: {
    run: surviveFaults,
    size: { seconds: Math.max(30, 1.5 * rampSeconds), downSeconds: 8 },
    judge: (got) => ({
      ...whole(got),
      'duplicates within the bound, and marked': got.duplicates <= got.maxDuplicates && got.unmarkedDuplicates === 0,
      "a dead worker's chunks move within 15 s": got.orphanedChunks > 0 && got.orphansResumedMs <= 15_000,
    }),
  },
  cancel: {
    run: cancelEverywhere,
    size: { rampSeconds: Math.min(10, rampSeconds) },
    judge: (got) => ({
      'stopped within 2 s': got.stoppedAfterMs <= 2000,
      'the counts agree': got.accepted === got.deliveries && got.accepted + got.cancelled === got.total,
    }),
  },
};
if (only && !checks[only]) throw new Error(`The checks are ${Object.keys(checks).join(', ')}`);

for (const [name, { run, size, judge }] of Object.entries(checks)) {
  if (only && name !== only) continue;
  const postgres = await startPostgres();
  const undo = [() => postgres.stop()];
  try {
    const store = await postgres.createDatabase();
    const figures = await run((step) => undo.unshift(step), { postgres, store, perSecond, rampSeconds, ...size });
    console.log(name, figures);
    for (const [claim, holds] of Object.entries(judge(figures))) {
      console.log(`  ${holds ? 'ok  ' : 'MISS'} ${claim}`);
      if (!holds) process.exitCode = 1;
    }
  } finally {
    for (const step of undo) await step();
  }
}
