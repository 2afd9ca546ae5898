// A thin client, as a server's service sees it: numbered sends that are offered until some server has answered.
import type { Call, Submission } from '../judge/evidence.js';
import type { SingleOrder } from '../judge/orders.js';
import type { Receipt } from '../judge/readings.js';
import type { Stage } from '../stage.js';
import { operation } from './operation.js';
import { drawSingles, ordersOf, type SinglesArgs } from './singles.js';

interface Args extends SinglesArgs {
  /** How many of the servers' answers never reach it. */
  lostAnswers: number;
  /** How long it waits for its first answer. If that is short, two servers have the offer at once. */
  firstWaitMs: number;
  /** This long after a receipt it asks a server for the result, as it does when its session has been lost. */
  followAfterMs?: number;
}

/** As docs/library.md says. */
const giveUpAfterMs = 60_000;
const laterWaitMs = 3000;
const betweenOffersMs = 200;

const leavesDoubt = ({ answer, error }: Call) => !answer && (!error || error === 'store-failed' || error === 'closed');

/** Each offer goes to the next server. The submission's call lasts from the first offer to the answer that is heard. */
async function offerUntilAnswered(stage: Stage, order: SingleOrder, args: Args): Promise<Submission> {
  const offers: Call<Receipt>[] = [];
  const call: Call<Receipt> = { process: -1, fromMs: stage.now(), toMs: Number.POSITIVE_INFINITY };
  const submission = { order, call, offers };
  stage.evidence.submissions.push(submission);
  stage.openCalls.add(call);
  let heard: Call<Receipt> | undefined;
  for (let toLose = args.lostAnswers; !heard && stage.now() - call.fromMs < giveUpAfterMs; ) {
    const offer = stage.worker(args.by + offers.length)?.call((product) => product.submit(order));
    if (offer) {
      offers.push(offer.call);
      await Promise.race([offer.ended, stage.wait(offers.length === 1 ? args.firstWaitMs : laterWaitMs)]);
      if (!leavesDoubt(offer.call) && toLose-- <= 0) heard = offer.call;
    }
    if (!heard) await stage.wait(stage.dice.between(0, betweenOffersMs));
  }
  // Unless it has a receipt, a server that has yet to answer may still take the send.
  const isOpen = (offer: Call) => stage.openCalls.has(offer);
  const inDoubt = !heard || (!heard.answer && offers.some(isOpen));
  while (inDoubt && offers.some(isOpen)) await (stage.skipping ?? stage.wait(betweenOffersMs));
  Object.assign(call, inDoubt ? { error: 'store-failed' } : heard, { fromMs: call.fromMs, toMs: stage.now() });
  stage.openCalls.delete(call);
  return submission;
}

function exercisesOf({ call, offers = [] }: Submission): string[] {
  if (!call.answer) return [];
  return offers.slice(0, -1).flatMap(({ answer, error, toMs }, index) => {
    if (toMs > (offers[index + 1] as Call).fromMs) return 'offer repeated while it is under way';
    if (answer) return 'offer repeated after a lost answer';
    return error ? 'offer repeated after a refusal' : 'offer repeated after a crash';
  });
}

async function follow(stage: Stage, by: number, id: string): Promise<void> {
  const process = stage.worker(by);
  if (!process || stage.faultsHaveStopped) return;
  const { call, ended } = process.call((product) => product.follow(id));
  stage.evidence.follows.push({ id, call });
  if ((await ended).answer) stage.exercised.push('result asked of another server');
}

export const thinClient = operation<Args>({
  name: 'thin client',
  kind: 'work',
  exercises: [
    'offer repeated after a lost answer',
    'offer repeated after a refusal',
    'offer repeated after a crash',
    'offer repeated while it is under way',
    'result asked of another server',
  ],
  draw: (sketch) => ({
    ...drawSingles(sketch),
    lostAnswers: sketch.dice.pick([0, 1, 1, 2]),
    firstWaitMs: sketch.dice.pick([1, 1000, laterWaitMs]),
    followAfterMs: sketch.sometimes('follow', sketch.gapMs(), 0.6),
  }),
  async run(stage, args) {
    const { lostAnswers: _, firstWaitMs: __, followAfterMs, ...singles } = args;
    await Promise.all(
      ordersOf(stage, singles).map(async (order, number) => {
        const submission = await offerUntilAnswered(
          stage,
          { ...order, origin: { client: args.message, number } },
          args,
        );
        stage.exercised.push(...exercisesOf(submission));
        const id = submission.call.answer?.id;
        if (id === undefined || followAfterMs === undefined) return;
        await stage.wait(followAfterMs);
        await follow(stage, args.by + 1, id);
      }),
    );
  },
});
