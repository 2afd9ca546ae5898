// Opt-outs and corrections.
import { drawNamesFormat, type NamesFormat } from '../files/lists.js';
import type { Names } from '../judge/orders.js';
import { drawNaming, namesOf, type Range } from '../people.js';
import { type CampaignArgs, campaign, campaignOf, rerun } from './campaigns.js';
import { fcmFault } from './fcm.js';
import { operation, type Sketch } from './operation.js';

interface SuppressArgs {
  by: number;
  who: Range;
  namedBy: Names['by'];
  /** Where the interface takes a file. */
  format?: NamesFormat;
  category?: string;
  suppressed: boolean;
}

export const suppress = operation<SuppressArgs>({
  name: 'suppress',
  kind: 'action',
  exercises: ['suppress', 'unsuppress'],
  draw(sketch) {
    const { dice } = sketch;
    const who = {
      first: dice.pick(sketch.target ? [0, 3] : [0, 3, 20]),
      count: dice.between(sketch.target ? 5 : 1, 40),
    };
    const args = {
      by: sketch.process(),
      who,
      namedBy: drawNaming(dice, sketch.setup),
      format: sketch.setup.population && drawNamesFormat(dice),
      category: dice.chance(0.5) ? ((sketch.target?.category as string | undefined) ?? 'offers') : undefined,
    };
    // Taking back the opt-out of another category leaves this one standing.
    const category = dice.chance(0.7) ? args.category : dice.pick([undefined, 'offers', 'news']);
    const removal = { ...args, category, by: sketch.process(), suppressed: false };
    if (dice.chance(0.5)) sketch.plan(sketch.faultMs(), suppress, removal);
    return { ...args, suppressed: true };
  },
  async run(stage, { by, who, namedBy, format, category, suppressed }) {
    const process = stage.worker(by);
    const names = namesOf(who, namedBy, stage.setup);
    if (!process || names.names.length === 0) return;
    if (suppressed) {
      const { call } = process.call((product) => product.planOptOuts(names.names, category));
      stage.evidence.optOutPlans.push({ ...names, category, call });
    }
    const { call, ended } = process.call((product) =>
      product.setSuppressed({ ...names, format }, category, suppressed),
    );
    stage.evidence.suppressions.push({ ...names, category, suppressed, call });
    if ((await ended).answer) stage.exercised.push(suppressed ? 'suppress' : 'unsuppress');
  },
});

/** Gives a correction people who have opted out since, and people who only may have got the old message. */
export function complicateCorrection(sketch: Sketch, earlier: CampaignArgs, mayStopRetries: boolean): void {
  const { dice } = sketch;
  if (dice.chance(0.5)) {
    earlier.category ??= 'offers';
    const who = { first: 'saved' in earlier.to ? 0 : earlier.to.first, count: 4 };
    const { category } = earlier;
    sketch.plan(-dice.between(0, 2000), suppress, { by: 0, who, namedBy: 'token', category, suppressed: true });
  }
  if (mayStopRetries && dice.chance(0.5)) {
    earlier.atMostOnce = true;
    const on = { message: earlier.message };
    sketch.plan(-sketch.atMs, fcmFault, { answer: 'internal', deliver: true, on, share: 0.3, forMs: sketch.atMs });
  }
}

export const amend = operation<{ by: number; message: string; version: string; replaceSent: boolean }>({
  name: 'amend',
  kind: 'action',
  exercises: ['amend', 'amend with a correction', 'amend repeated'],
  draw(sketch) {
    const { dice } = sketch;
    const earlier = sketch.someEarlier(campaign);
    if (!earlier) return undefined;
    const args = {
      by: sketch.process(),
      message: earlier.message,
      version: sketch.newName('v'),
      replaceSent: sketch.stresses('correction') || (!sketch.stresses('plain amendment') && dice.chance(0.7)),
    };
    if (args.replaceSent) complicateCorrection(sketch, earlier, !sketch.target);
    if (dice.chance(0.4)) sketch.plan(sketch.gapMs(), amend, { ...args, by: sketch.process(), replaceSent: true });
    else if (dice.chance(0.5)) {
      // A slow correction to another version is taken back while it runs.
      if (!sketch.target && !earlier.spreadMs) earlier.rate ??= 4;
      const afterMs = dice.between(4000, 9000);
      sketch.plan(afterMs, amend, { ...args, version: sketch.newName('v'), replaceSent: true });
      sketch.plan(afterMs + dice.between(300, 3000), amend, { ...args, by: sketch.process(), replaceSent: true });
    }
    if (dice.chance(0.2))
      sketch.plan(sketch.gapMs(), rerun, { by: sketch.process(), message: args.message, audience: 'same' });
    return args;
  },
  async run(stage, { by, message, version, replaceSent }) {
    const { launches, amendments, deletions } = stage.evidence;
    const process = stage.worker(by);
    const id = campaignOf(stage, message);
    const order = launches.find((launch) => launch.order.message === message)?.order;
    // The judge could never learn of a correction that started just before its campaign was deleted.
    const isBeingDeleted = deletions.some(({ status, call }) => status.id === id && stage.openCalls.has(call));
    if (!process || id === undefined || !order || isBeingDeleted) return;
    const isRepeat = amendments.some((earlier) => earlier.version === version);
    const { call, ended } = process.call((product) => product.amend(id, order, version, { replaceSent }));
    amendments.push({ campaign: id, version, replaceSent, call });
    const { answer } = await ended;
    if (!answer) return;
    stage.note(
      `"${id}" is amended to ${version}${answer.correction ? `, and corrected by "${answer.correction}"` : ''}`,
    );
    stage.exercised.push(isRepeat ? 'amend repeated' : 'amend');
    if (answer.correction) stage.exercised.push('amend with a correction');
  },
});
