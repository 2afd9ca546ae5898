// Single sends: new ones, the same ones again under their keys, and aborts.
import type { Submission } from '../judge/evidence.js';
import type { SingleOrder } from '../judge/orders.js';
import { dayMs } from '../judge/schedule.js';
import { eachDevice, type Range } from '../people.js';
import type { Process } from '../process.js';
import type { Stage } from '../stage.js';
import { fcmFault } from './fcm.js';
import { operation, type Sketch } from './operation.js';

export interface SinglesArgs extends Omit<SingleOrder, 'target' | 'userId' | 'key'> {
  by: number;
  /** People, or one target as it is written. */
  to: Range | string;
  keyed?: boolean;
  /** Each target gets this many different messages. */
  copies?: number;
}

export function drawSingles(sketch: Sketch): SinglesArgs {
  const { dice } = sketch;
  return {
    by: sketch.process(),
    message: sketch.newName('single'),
    // The emulator calls this token malformed, and a topic may have the same name.
    to:
      sketch.sometimes('topics', dice.pick(['malformed-news', 'topic:malformed-news']), 0.15) ??
      sketch.people(dice.pick([2, 12])),
    priority: dice.pick(['urgent', 'normal', 'bulk']),
    keyed: sketch.sometimes('key', true, 0.5),
    replaceKey: sketch.sometimes('replace key', 'score'),
    expiresMs: sketch.sometimes('expires', dice.pick([1500, 14_000, 600_000])),
    ttlMs: sketch.sometimes('own lifetime', dice.pick([8000, 25_000]), 0.15),
    displayed: dice.chance(0.5),
    via: sketch.setup.through === 'servers' ? dice.pick([undefined, 'batch', 'FCM-compatible']) : undefined,
    category: sketch.sometimes('category', dice.pick(['offers', 'news']), 0.4),
    atMostOnce: sketch.sometimes('at most once', true, 0.4),
  };
}

export function ordersOf({ setup }: Stage, { by: _, to, keyed, copies, ...options }: SinglesArgs): SingleOrder[] {
  const devices = typeof to === 'string' ? [{ target: to, userId: undefined }] : eachDevice(to, setup);
  const messages = copies
    ? Array.from({ length: copies }, (_, copy) => `${options.message}.${copy}`)
    : [options.message];
  return devices.flatMap(({ target, userId }) =>
    messages.map((message) => ({
      ...options,
      message,
      target,
      userId,
      key: keyed ? `${message} ${target}` : undefined,
    })),
  );
}

/** Resolves once each has been taken or refused. */
export function submitSingles(stage: Stage, process: Process, args: SinglesArgs): Promise<Submission[]> {
  return Promise.all(
    ordersOf(stage, args).map(async (order) => {
      const { call, ended } = process.call((product) => product.submit(order));
      const submission = { order, call };
      stage.evidence.submissions.push(submission);
      const { answer } = await ended;
      if (answer) stage.exercised.push(answer.repeat ? 'single repeated under its key' : 'single');
      if (answer && order.target.startsWith('topic:')) stage.exercised.push('single to a topic');
      if (answer && order.via && !order.origin) stage.exercised.push(`single by the ${order.via} route`);
      return submission;
    }),
  );
}

export const singles = operation<SinglesArgs>({
  name: 'singles',
  kind: 'work',
  exercises: [
    'single',
    'single to a topic',
    'single repeated under its key',
    'single by the batch route',
    'single by the FCM-compatible route',
  ],
  draw(sketch) {
    const args = drawSingles(sketch);
    const { dice } = sketch;
    if (args.keyed && dice.chance(0.6)) sketch.plan(sketch.gapMs(), singles, { ...args, by: sketch.process() });
    // These wait in the store for a retry, where an abort or a newer message must find them.
    const retried = sketch.sometimes('retried singles', true, 0.3);
    if (retried) sketch.plan(-1, fcmFault, { answer: 'unavailable', on: { message: args.message }, forMs: 5000 });
    const laterMs = () => sketch.gapMs() + (retried ? 2000 : 0);
    if (args.replaceKey && dice.chance(0.6))
      sketch.plan(laterMs(), singles, { ...args, by: sketch.process(), message: `${args.message}-newer` });
    if (sketch.sometimes('abort', true, 0.35)) sketch.plan(laterMs(), abort, { message: args.message });
    return args;
  },
  async run(stage, args) {
    const process = stage.worker(args.by);
    if (process) await submitSingles(stage, process, args);
  },
});

export const abort = operation<{ message: string }>({
  name: 'abort',
  kind: 'action',
  exercises: ['abort in time', 'abort too late'],
  draw(sketch) {
    const earlier = sketch.someEarlier(singles);
    return earlier && { message: earlier.message };
  },
  async run(stage, { message }) {
    const { submissions, aborts } = stage.evidence;
    const waiting = submissions.filter(
      (submission) => submission.order.message === message && !aborts.some((abort) => abort.submission === submission),
    );
    await Promise.all(
      waiting.map(async (submission) => {
        const { answer, process: id } = submission.call;
        const process = stage.processes[id];
        // Nobody can abort a message once its result has been removed.
        if (stage.now() - submission.call.fromMs >= dayMs) return;
        if (!answer || answer.repeat || !process?.ready) return;
        const { call, ended } = process.call((product) => product.abort(answer.id));
        aborts.push({ submission, call });
        await ended;
        if (call.answer) stage.exercised.push(call.answer.stopped ? 'abort in time' : 'abort too late');
      }),
    );
  },
});
