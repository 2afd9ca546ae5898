// The whole store is moved to another database and back, or is replaced by a backup.
import { sql } from 'kysely';
import { copyStore } from '../../src/service/store/copy.js';
import { markStoreRestored } from '../../src/service/store/restored.js';
import { ProcessClock } from '../../src/simulator/clock.js';
import type { Dialect } from '../../src/store/database.js';
import { tables } from '../../src/store/schema.js';
import { skipTime } from '../rest.js';
import type { Stage } from '../stage.js';
import { type Backend, spareBackend } from '../store/backend.js';
import { SharedStore } from '../store/shared-store.js';
import { operation } from './operation.js';

/** As a command reaches it that no fault touches. It has a lock of its own, so its caller keeps the processes out. */
function reach(stage: Stage, backend: Backend): Dialect {
  return new SharedStore(backend, stage.clock).dialectFor({
    clock: new ProcessClock(stage.clock),
    canBeTrapped: false,
    cutOff: false,
    gone: false,
    latencyMs: () => 0,
    committed() {},
    stalledStore() {},
  });
}

/** Stands for deleting a store that has been moved. Its counters go too, so only the copy can bring them back. */
function empty(dialect: Dialect): Promise<void> {
  return dialect.sql.transaction().execute(async (trx) => {
    await dialect.tables.allowWrites(
      trx,
      tables.filter((table) => table !== 'moves'),
    );
    for (const table of tables)
      if (table !== 'pushpace_format') await sql`delete from ${sql.table(table)}`.execute(trx);
    for (const table of (await dialect.tables.lastIds(trx)).keys()) await dialect.tables.setLastId(trx, table, 1);
  });
}

/** Every process is frozen until its lease has run out, and wakes on the copy. No promise may notice more than that. */
export const moveStore = operation({
  name: 'move the store',
  kind: 'fault',
  exercises: ['move the store'],
  blocking: true,
  draw: () => ({}),
  async run(stage) {
    const other = await spareBackend();
    await other.reset();
    await skipTime(stage, 2 * stage.evidence.terms.leaseMs, async () => {
      const unlock = await stage.store.lock();
      const [here, there] = [() => reach(stage, stage.store.backend), () => reach(stage, other)];
      await copyStore(here(), there(), {}, stage.clock);
      await empty(here());
      await copyStore(there(), here(), {}, stage.clock);
      unlock();
      stage.exercised.push('move the store');
    });
  },
});

/** A backup is taken now. After `ageMs` every process is killed, and the backup is restored. */
export const restoreBackup = operation<{ ageMs: number }>({
  name: 'restore a backup',
  kind: 'fault',
  exercises: ['restore a backup', 'restore a backup with unfinished work'],
  draw(sketch) {
    // Soon after some work was taken, the backup has it and the original goes on to send it.
    const afterMs = sketch.someWorkAtMs() - sketch.atMs + sketch.dice.between(20, 400);
    sketch.plan(afterMs, restoreBackup, { ageMs: sketch.faultMs() });
    return undefined;
  },
  async run(stage, { ageMs }) {
    const { store, evidence } = stage;
    while (stage.skipping) await stage.skipping;
    if (!store.backend.mark || stage.lagging) return;
    stage.lagging = true;
    const span = { fromMs: stage.now(), toMs: Number.POSITIVE_INFINITY };
    evidence.forgotten.push(span);
    let unlock = await store.lock();
    const forget = await store.backend.mark();
    const takenAtMs = stage.now();
    unlock();
    await stage.wait(ageMs);

    let letProcessesStart = () => {};
    stage.skipping = new Promise((resolve) => {
      letProcessesStart = resolve;
    });
    for (const process of stage.processes) process.crash();
    unlock = await store.lock();
    await forget();
    span.toMs = stage.now();
    const { campaigns, singleSends } = await markStoreRestored(reach(stage, store.backend), {}, stage.clock);
    const paused = campaigns.filter(({ state }) => state === 'paused').map(({ id }) => id);
    evidence.restores.push({ fromMs: takenAtMs, toMs: stage.now(), paused });
    unlock();
    stage.note('the backup is restored');
    stage.exercised.push('restore a backup');
    if (campaigns.length + singleSends.length > 0) stage.exercised.push('restore a backup with unfinished work');
    stage.lagging = false;
    stage.skipping = undefined;
    letProcessesStart();
    for (let left = stage.setup.processes; left > 0; left--) void stage.startWorker();
  },
});
