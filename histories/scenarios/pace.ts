// Ramps, quiet windows, the fleet's settings, and lanes across workers and rows.
import { saveAudience } from '../operations/audiences.js';
import { blackout, pauseAll, readPace, setQuota } from '../operations/controls.js';
import { fcmFault, fcmQuota } from '../operations/fcm.js';
import { join, mishap } from '../operations/processes.js';
import { setRate } from '../operations/steering.js';
import { sleep } from '../operations/time.js';
import type { Range } from '../people.js';
import { type Scenario, send, sendSingles } from './scenario.js';

export const theRampRisesAndRestarts: Scenario = {
  setup: { slowdown: 1, quotaPerMinute: 3000, rampMs: 10_000, calmAfterMs: 4000 },
  draw(sketch) {
    const message = send(sketch, 0, 400);
    const pause = (afterMs: number, forMs: number) => {
      sketch.plan(afterMs, pauseAll, { by: 0, paused: true });
      sketch.plan(afterMs + forMs, pauseAll, { by: 0, paused: false });
    };
    pause(7000, 700);
    sketch.plan(11_000, setRate, { by: 0, message, rate: 3 });
    sketch.plan(20_000, setRate, { by: 0, message, rate: null });
    pause(23_000, 8000);
  },
};

export const aSpreadAllowsForTheRamp: Scenario = {
  setup: { slowdown: 1, quotaPerMinute: 2400, rampMs: 10_000, calmAfterMs: 12_000 },
  draw: (sketch) => void send(sketch, 0, 170, { spreadMs: 10_000 }),
};

export const settingsComeAndGo: Scenario = {
  setup: { slowdown: 1, quotaPerMinute: 2400, rampMs: 2000 },
  draw(sketch) {
    const changes = [
      (afterMs: number) => sketch.plan(afterMs, join, { onDefaults: true }),
      (afterMs: number) => sketch.plan(afterMs, join, { quotaPerMinute: 1800, rampMs: 3000 }),
      (afterMs: number) => sketch.plan(afterMs, setQuota, { by: 1, quotaPerMinute: 3600 }),
      (afterMs: number) => sketch.plan(afterMs, pauseAll, { by: 0, paused: false }),
      (afterMs: number) => sketch.plan(afterMs, setQuota, { by: 0, quotaPerMinute: null }),
      (afterMs: number) => sketch.plan(afterMs, mishap, { process: 2, mishap: 'exit', forMs: 600_000 }),
      (afterMs: number) => sketch.plan(afterMs, mishap, { process: 0, mishap: 'exit', forMs: 600_000 }),
      (afterMs: number) => sketch.plan(afterMs, setQuota, { by: 0, quotaPerMinute: 1200 }),
      (afterMs: number) => sketch.plan(afterMs, mishap, { process: 0, mishap: 'exit', forMs: 100 }),
    ];
    for (const [turn, change] of changes.entries()) {
      change(1600 * turn);
      sketch.plan(1600 * turn + 1500, readPace, { by: turn });
    }
    // Another sender uses the quota, and later FCM states a lower one.
    for (const [afterMs, rest] of [
      [15_000, '11 minutes'],
      [23_000, '2 hours'],
    ] as const) {
      const message = send(sketch, afterMs, 1);
      sketch.plan(afterMs - 10, fcmFault, { answer: 'project-quota', retryAfter: 2, on: { message }, forMs: 1200 });
      sketch.plan(afterMs + 2000, readPace, { by: 0 });
      sketch.plan(afterMs + 2100, sleep, { for: rest });
      sketch.plan(afterMs + 4000, readPace, { by: 0 });
      sketch.plan(afterMs + 4100, sleep, { for: '11 hours' });
      sketch.plan(afterMs + 6000, readPace, { by: 0 });
    }
    sketch.plan(22_000, fcmQuota, { quotaPerMinute: 900 });
  },
};

/** They share the rate evenly, then by their lanes, and then a 429 for the quota holds both. */
export const twoWorkersShareTheQuota: Scenario = {
  setup: { slowdown: 1, processes: 2, calmAfterMs: 3000 },
  draw(sketch) {
    send(sketch, 0, 130);
    send(sketch, 300, 70, { by: 1 });
    sendSingles(sketch, 7500, 90, { by: 1 });
    const message = send(sketch, 17_000, 3);
    const retryAfter = sketch.dice.pick([undefined, 25]);
    sketch.plan(16_990, fcmFault, { answer: 'project-quota', retryAfter, on: { message }, forMs: 1000 });
    sendSingles(sketch, 19_500, 3, { by: 1, priority: 'urgent' });
  },
};

const lanes: Range['lanes'] = ['bulk', 'normal', '', 'urgent'];

export const rowsHaveTheirOwnLanes: Scenario = {
  setup: { slowdown: 1, quotaPerMinute: 6000, calmAfterMs: 9000 },
  draw(sketch) {
    sketch.plan(0, blackout, { by: 0, inMs: 0, forMs: 9000, share: 0 });
    sketch.plan(0, saveAudience, { by: 0, name: 'laned', people: { first: 0, count: 12, lanes } });
    for (const priority of [undefined, 'normal'] as const)
      for (const to of [{ first: 0, count: 12, lanes }, { saved: 'laned' }])
        send(sketch, 1500, 0, { to, priority, priorityColumn: 'lane' });
    sendSingles(sketch, 1500, 2, { priority: 'bulk' });
    sketch.plan(9500, blackout, { by: 0, inMs: 0, forMs: 6000, share: 0.1 });
    send(sketch, 10_700, 60);
  },
};

/** Most rows expire unsent, which costs less. */
export const aQuietWindowComes = (turnedOff: boolean): Scenario => ({
  setup: { slowdown: 1, processes: 0, start: '2027-03-01T10:27:57Z', calmAfterMs: 17_000 },
  draw(sketch) {
    sketch.plan(0, join, turnedOff ? { quietWindows: false } : {});
    const to: Range = { first: 0, count: 1010, lanes: ['', '', '', '', '', '', '', 'normal'] };
    const message = send(sketch, 300, 0, { to, priorityColumn: 'lane', expiresMs: turnedOff ? 11_000 : 16_000 });
    // Neither dead tokens nor a 429 for one device slows anything.
    if (turnedOff) sketch.plan(0, fcmFault, { answer: 'unregistered', on: { message }, sparesEvery: 2, forMs: 11_000 });
    else sketch.plan(0, fcmFault, { answer: 'device-rate', retryAfter: 1, on: { message }, forMs: 2500 });
  },
});

export const topicsHaveTheirOwnRate: Scenario = {
  setup: { slowdown: 1, processes: 0, quotaPerMinute: 60_000, calmAfterMs: 6000 },
  draw(sketch) {
    sketch.plan(0, join, { fanoutsPerSecond: 40 });
    sendSingles(sketch, 300, 1, { to: 'topic:news', copies: 300 });
  },
};
