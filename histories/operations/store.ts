// The store fails a call, is out of reach, or forgets its last commits.
import { Process } from '../process.js';
import { points } from '../store/shared-store.js';
import { fcmFault } from './fcm.js';
import { operation } from './operation.js';
import { drawPlace, type Place } from './processes.js';
import { drawSingles, singles } from './singles.js';

export const failCall = operation<Place>({
  name: 'store call fails',
  kind: 'fault',
  exercises: points.map((point) => `store call fails at ${point}`),
  draw(sketch) {
    const { place, afterMs } = drawPlace(sketch);
    // A submission or a claim whose answer is lost leaves its process with chunks that it does not know of.
    const lostClaim = { point: 'after-commit', table: 'blocks', skip: sketch.dice.between(0, 3) } as const;
    if (sketch.dice.chance(0.3)) sketch.plan(sketch.someWorkAtMs() - sketch.atMs, failCall, lostClaim);
    else sketch.plan(afterMs, failCall, place);
    return undefined;
  },
  run(stage, place) {
    const { point } = place;
    stage.store.traps.add({
      ...place,
      spring(client) {
        if (client instanceof Process) {
          stage.note(`a call of process ${client.id} fails at ${point}`);
          client.cutOffFromStore()();
        }
        stage.exercised.push(`store call fails at ${point}`);
        return 'fail the call';
      },
    });
  },
});

export const cutOff = operation<{ process: number | 'all'; forMs: number }>({
  name: 'store unreachable',
  kind: 'fault',
  exercises: ['store unreachable'],
  draw: (sketch) => ({ process: sketch.dice.chance(0.4) ? 'all' : sketch.process(), forMs: sketch.faultMs() }),
  run(stage, { process: number, forMs }) {
    const processes = number === 'all' ? stage.processes.filter(({ alive }) => alive) : [stage.worker(number)];
    for (const process of processes) {
      if (!process) continue;
      stage.endFaultAfter(forMs, process.cutOffFromStore());
      stage.exercised.push('store unreachable');
    }
  },
});

/** A replica falls behind now, and takes over after `lagMs`. */
export const failover = operation<{ lagMs: number }>({
  name: 'failover',
  kind: 'fault',
  exercises: ['failover'],
  draw(sketch) {
    const { dice } = sketch;
    const lagMs = dice.between(20, dice.pick([300, 1500]) * sketch.setup.slowdown);
    if (dice.chance(0.5)) return { lagMs };
    // These exist only in their process when the replica takes over, and have no answer yet.
    const sends = { ...drawSingles(sketch), to: { first: 300, count: 3 } };
    const slow = { answer: 'ok', latencyMs: 8000, on: { message: sends.message }, forMs: lagMs + 500 } as const;
    sketch.plan(0, fcmFault, slow);
    sketch.plan(60, singles, sends);
    return { lagMs: lagMs + 500 };
  },
  async run(stage, { lagMs }) {
    const { store } = stage;
    if (!store.backend.mark || stage.lagging) return;
    stage.lagging = true;
    const span = { fromMs: stage.now(), toMs: Number.POSITIVE_INFINITY };
    stage.evidence.forgotten.push(span);
    let unlock = await store.lock();
    const forget = await store.backend.mark();
    unlock();
    await stage.wait(lagMs);
    unlock = await store.lock();
    await forget();
    unlock();
    span.toMs = stage.now();
    stage.lagging = false;
    stage.note('the replica takes over');
    stage.exercised.push('failover');
  },
});
