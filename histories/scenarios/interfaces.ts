// Whole visits to the library, the commands and the servers.
import type { Setup } from '../history.js';
import { type CampaignArgs, campaign, rerun } from '../operations/campaigns.js';
import { changeCap } from '../operations/caps.js';
import { deleteCampaign } from '../operations/deleting.js';
import { erase } from '../operations/erasure.js';
import { fcmFault, sickToken } from '../operations/fcm.js';
import { amend, suppress } from '../operations/on-call.js';
import { plan } from '../operations/plans.js';
import { join, mishap } from '../operations/processes.js';
import { exportResults, lookup } from '../operations/questions.js';
import { script } from '../operations/scripts.js';
import { drawSingles, singles } from '../operations/singles.js';
import { cancel, pause, setRate } from '../operations/steering.js';
import { type Scenario, send } from './scenario.js';

export const sendsEndEachWay: Scenario = {
  setup: { through: 'cli', quotaPerMinute: 60_000, calmAfterMs: 5000 },
  draw(sketch) {
    const troubles: [fault: 'bad-device-token' | 'unregistered' | 'internal' | undefined, Partial<CampaignArgs>][] = [
      ['unregistered', {}],
      ['bad-device-token', {}],
      ['internal', { atMostOnce: true }],
      ['internal', { expiresMs: 5000 }],
      [undefined, { onlyPlan: 'pro', to: { first: 3, count: 1 } }],
    ];
    for (const [place, [answer, options]] of troubles.entries()) {
      const first = 100 * (place + 1);
      if (answer) sketch.plan(0, sickToken, { person: first, answer });
      send(sketch, 2500 * place, 2, { by: 'send', to: { first, count: 2 }, ...options });
    }
  },
};

/** Every call with all its options, since an interface can drop any one of them. */
export const tour = (through: Setup['through']): Scenario => ({
  setup: {
    through,
    processes: through === 'servers' ? 2 : 1,
    population: 'names',
    quotaPerMinute: 6000,
    badTokens: true,
  },
  features: [
    'id',
    'priority',
    'category',
    'at most once',
    'personal',
    'exclude',
    'filter',
    'key',
    'replace key',
    'rate',
  ],
  draw(sketch) {
    for (const person of [1, 5])
      sketch.plan(0, fcmFault, { answer: 'internal', deliver: true, on: { person }, forMs: 3000 });
    const options = { expiresMs: 600_000, to: { first: 0, count: 8 } };
    for (const via of through === 'servers' ? ([undefined, 'batch', 'FCM-compatible'] as const) : [undefined]) {
      const args = { ...drawSingles(sketch), ...options, displayed: true, replaceKey: `score ${via}`, via };
      for (const afterMs of [10, 2000]) sketch.plan(afterMs, singles, args);
    }
    const atOnce = { dated: undefined, startsInMs: undefined, localStartInMinutes: undefined, nightMinutes: undefined };
    send(sketch, 10, 0, {
      ...campaign.draw(sketch),
      ...options,
      ...atOnce,
      to: { first: 0, count: 30 },
      rate: 3,
      by: 0,
      replaceKey: 'story',
      dryRun: undefined,
    });
    sketch.target = sketch.steps.at(-1);
    for (const operation of [
      suppress,
      plan,
      amend,
      setRate,
      exportResults,
      pause,
      rerun,
      changeCap,
      cancel,
      lookup,
      erase,
      deleteCampaign,
    ]) {
      sketch.atMs += 700;
      sketch.add(operation);
    }
    // The cancel may have come with a crash.
    if (sketch.earlier(mishap).length > 0) sketch.plan(300, join, {});
    // These options show only on a campaign that is part-way through, and on a correction that is.
    const message = send(sketch, 700, 0, { id: 'steered', to: { first: 200, count: 40 }, rate: 6 });
    sketch.plan(3200, rerun, { by: 0, message, audience: 'same', rate: 3 });
    sketch.plan(4700, amend, { by: 0, message, version: 'kept', replaceSent: true });
    sketch.plan(5000, cancel, { by: 0, message, keepCorrections: true });
    // A campaign that has finished is stopped for the sake of its correction.
    const finished = send(sketch, 700, 0, { id: 'finished', to: { first: 300, count: 24 }, rate: 3 });
    sketch.plan(11_000, amend, { by: 0, message: finished, version: 'stopped', replaceSent: true });
    sketch.plan(12_000, cancel, { by: 0, message: finished });
  },
});

export const scriptHelpsAndEnds: Scenario = {
  features: ['campaign beside a script'],
  draw(sketch) {
    for (const using of ['library', 'admin'] as const) {
      const args = script.draw(sketch);
      if (args) sketch.plan(0, script, { ...args, using, atMostOnce: undefined });
      sketch.atMs += 20_000;
    }
  },
};
