// Crashes, lost commits and restored backups.
import { unreachable } from '../operations/fcm.js';
import { join, type Place, trap } from '../operations/processes.js';
import { failCall } from '../operations/store.js';
import { restoreBackup } from '../operations/whole-store.js';
import { type Scenario, send } from './scenario.js';

/** Whatever is done just after a commit, and not in it, is then lost. The fleet stays awake for the last takeover. */
export const workersDieAtCommits: Scenario = {
  setup: { slowdown: 1, webhooks: true, badTokens: true, calmAfterMs: 12_000 },
  draw(sketch) {
    const places: Place[] = [
      { point: 'after-commit', campaignEnds: true, skip: 0 },
      { point: 'after-commit', table: 'audit', skip: 0 },
      { point: 'after-commit', table: 'results', skip: 0 },
      { point: 'before-commit', table: 'results', skip: 0 },
    ];
    for (const [turn, place] of places.entries()) {
      sketch.plan(2000 * turn, trap, { ...place, mishap: 'crash', forMs: 100 });
      send(sketch, 2000 * turn + 10, 4, { to: { first: 7 * turn, count: 4 } });
    }
  },
};

export const aBackupIsRestored: Scenario = {
  draw(sketch) {
    for (const atMostOnce of [undefined, true]) send(sketch, 0, 12, { rate: 2, atMostOnce });
    sketch.plan(1000, restoreBackup, { ageMs: 3000 });
  },
};

export const commitsGoUnanswered: Scenario = {
  setup: { through: 'library' },
  draw(sketch) {
    for (const turn of [0, 1]) {
      sketch.plan(2000 * turn, failCall, { point: 'after-commit', table: 'audit', skip: 0 });
      send(sketch, 2000 * turn + 10, 3);
    }
  },
};

/** For a worker that it has answered, and for one that it has not. */
export const fcmIsOutOfReach: Scenario = {
  setup: { calmAfterMs: 45_000 },
  draw(sketch) {
    send(sketch, 0, 2);
    sketch.plan(1000, unreachable, { forMs: 40_000 });
    sketch.plan(1500, join, {});
    send(sketch, 2000, 4);
  },
};
