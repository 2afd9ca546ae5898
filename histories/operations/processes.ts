// Processes come, go, stop and misread the time: at a moment, or at a chosen await of the store's.
import { Process } from '../process.js';
import type { Role } from '../product.js';
import type { Stage } from '../stage.js';
import { points, type Trap } from '../store/shared-store.js';
import { operation, type Sketch } from './operation.js';

const mishaps = ['crash', 'freeze', 'exit'] as const;
/** A trap that names one of these waits for a claim, a commit, a launch and so on, and passes over most renewals. */
const tables = ['results', 'results', 'results', 'blocks', 'blocks', 'chunks', 'campaigns', 'audiences', 'audit'];

interface Mishap {
  mishap: (typeof mishaps)[number];
  /** How long it is frozen, or how long until another is started in its place. */
  forMs: number;
}

const drawMishap = (sketch: Sketch): Mishap => ({
  mishap: sketch.stresses('crash') ? 'crash' : sketch.dice.pick([...mishaps, 'crash']),
  forMs: sketch.faultMs(),
});

function befall(stage: Stage, process: Process, { mishap, forMs }: Mishap): void {
  stage.note(`${mishap} of process ${process.id}`);
  if (mishap === 'freeze') return stage.endFaultAfter(forMs, process.freeze());
  if (mishap === 'crash') process.crash();
  else void process.exit();
  if (process.isWorker) stage.endFaultAfter(forMs, () => void stage.startWorker());
}

export const mishap = operation<Mishap & { process: number }>({
  name: 'mishap',
  kind: 'fault',
  exercises: mishaps,
  draw(sketch) {
    const args = { process: sketch.process(), ...drawMishap(sketch) };
    if (sketch.stresses('crash') || sketch.dice.chance(0.3)) return args;
    // Just after some work was taken, its requests are in flight and their answers are unrecorded.
    sketch.plan(sketch.someWorkAtMs() - sketch.atMs + sketch.dice.between(50, 400), mishap, args);
    return undefined;
  },
  run(stage, args) {
    const present = stage.processes.filter(({ gone }) => !gone);
    const process = present[args.process % present.length];
    if (!process) return;
    befall(stage, process, args);
    stage.exercised.push(args.mishap);
  },
});

export type Place = Omit<Trap, 'spring'>;

/** Most traps are laid before an earlier step, to catch the calls that it makes. */
export function drawPlace(sketch: Sketch): { place: Place; afterMs: number } {
  const { dice } = sketch;
  // The commit that ends a campaign comes once, and much follows from it.
  if (dice.chance(0.25))
    return { place: { point: 'after-commit', campaignEnds: true, skip: 0 }, afterMs: -sketch.atMs };
  const point = dice.pick(points);
  const table = point !== 'read' && dice.chance(0.8) ? dice.pick(tables) : undefined;
  const afterMs = dice.chance(0.7) ? sketch.someWorkAtMs() - sketch.atMs : 0;
  return { place: { point, table, skip: dice.between(0, point.endsWith('commit') ? 1 : 8) }, afterMs };
}

export const trap = operation<Mishap & Place>({
  name: 'trap',
  kind: 'fault',
  exercises: mishaps.flatMap((mishap) => points.map((point) => `${mishap} at ${point}`)),
  draw(sketch) {
    const { place, afterMs } = drawPlace(sketch);
    sketch.plan(afterMs, trap, { ...drawMishap(sketch), ...place });
    return undefined;
  },
  run(stage, { mishap, forMs, ...place }) {
    stage.store.traps.add({
      ...place,
      spring(client) {
        if (client instanceof Process) befall(stage, client, { mishap, forMs });
        stage.exercised.push(`${mishap} at ${place.point}`);
        return undefined;
      },
    });
  },
});

/** A commit never lands, and its process runs on without the store for a moment before it dies. */
export const lastCommit = operation<{ skip: number; crashAfterMs: number; forMs: number }>({
  name: 'crash after a lost commit',
  kind: 'fault',
  exercises: ['crash after a lost commit'],
  draw(sketch) {
    const { dice } = sketch;
    const args = { skip: dice.between(0, 4), crashAfterMs: dice.between(50, 500), forMs: sketch.faultMs() };
    sketch.plan(sketch.someWorkAtMs() - sketch.atMs, lastCommit, args);
    return undefined;
  },
  run(stage, { skip, crashAfterMs, forMs }) {
    function cutOffAndCrash(process: Process): void {
      stage.note(`process ${process.id} loses the store in a commit`);
      const reconnect = process.cutOffFromStore();
      stage.endFaultAfter(crashAfterMs, () => {
        reconnect();
        if (process.gone) return;
        befall(stage, process, { mishap: 'crash', forMs });
        stage.exercised.push('crash after a lost commit');
      });
    }
    stage.store.traps.add({
      point: 'before-commit',
      table: 'chunks',
      skip,
      spring(client) {
        if (client instanceof Process) cutOffAndCrash(client);
        return 'fail the call';
      },
    });
  },
});

interface OwnSettings extends Pick<Role, 'rampMs' | 'fanoutsPerSecond' | 'quietWindows' | 'region'> {
  /** It states neither a quota nor a ramp. */
  onDefaults?: boolean;
  quotaPerMinute?: number;
  /** Counted from when the worker starts. */
  blackouts?: { inMs: number; forMs: number; share: number }[];
}

export const join = operation<OwnSettings>({
  name: 'worker joins',
  kind: 'action',
  exercises: ['worker joins'],
  draw: () => ({}),
  async run(stage, { onDefaults, ...own }) {
    const blackouts = own.blackouts?.map(({ inMs, forMs, share }) => {
      const fromMs = stage.now() + inMs;
      stage.appointments.push(() => fromMs + forMs);
      return { fromMs, toMs: fromMs + forMs, share };
    });
    const unstated = onDefaults && { quotaPerMinute: undefined, rampMs: null };
    if (await stage.startWorker({ ...stage.workerRole(), ...own, ...unstated, blackouts }))
      stage.exercised.push('worker joins');
  },
});

export const skew = operation<{ process: number; byMs: number }>({
  name: 'skew clock',
  kind: 'action',
  exercises: ['skew clock'],
  draw: (sketch) => ({
    process: sketch.process(),
    byMs: sketch.dice.pick([-1, 1]) * sketch.dice.pick([7000, 150_000, 90_000_000]),
  }),
  run(stage, { process: number, byMs }) {
    const process = stage.worker(number);
    if (!process) return;
    process.clock.skewMs = byMs;
    stage.exercised.push('skew clock');
  },
});
