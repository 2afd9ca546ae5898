// Starting campaigns: new ones, the same command again, and resends of an earlier one's rows.
import {
  drawListFile,
  drawNamesFormat,
  exercisesOf,
  fileExercises,
  type ListFile,
  type NamesFormat,
  targetsAlone,
} from '../files/lists.js';
import type { Launch } from '../judge/evidence.js';
import type { CampaignOrder, List, Names, Outcome } from '../judge/orders.js';
import { earlierLocalRuns, mayBecomeDueAt } from '../judge/schedule.js';
import type { Order } from '../orders.js';
import { drawNaming, namesOf, peopleIn, type Range } from '../people.js';
import type { Process } from '../process.js';
import type { Stage } from '../stage.js';
import { saveAudience } from './audiences.js';
import { fcmFault } from './fcm.js';
import { operation, type Sketch } from './operation.js';
import { trap } from './processes.js';

/**
 * A worker by its number, or a process of its own. That exits when the campaign ends, as `pushpace send` does, or at
 * once, as it does with `--detach`.
 */
type Caller = number | 'send' | 'detach';

export interface CampaignArgs
  extends Omit<
    CampaignOrder,
    'to' | 'atMs' | 'atLocalMinute' | 'atLocalDay' | 'night' | 'exclude' | 'excludeCampaigns'
  > {
  by: Caller;
  to: Range | { saved: string };
  /** Without it, the list is given as rows. */
  file?: ListFile;
  /** The file has targets alone. */
  userIds?: List['userIds'];
  exclude?: Range & { namedBy: Names['by']; format: NamesFormat };
  /** A message, whose latest campaign it excludes. */
  excludeCampaignOf?: string;
  /** Its first row is there twice. */
  duplicateRow?: boolean;
  startsInMs?: number;
  /** Both are counted from the next whole minute in UTC. */
  localStartInMinutes?: number;
  nightMinutes?: number;
  /** The local start has a date, which the zone east of UTC may have missed. */
  dated?: boolean;
}

const minuteMs = 60_000;
const minutesInDay = 1440;
const optionNames = [
  'id',
  'rate',
  'spreadMs',
  'atMs',
  'atLocalMinute',
  'atLocalDay',
  'night',
  'expiresMs',
  'ttlMs',
  'keepResultsMs',
  'atMostOnce',
  'dryRun',
  'onlyPlan',
  'personal',
  'exclude',
  'excludeCampaigns',
  'category',
  'replaceKey',
  'tagged',
] as const;

const drawCaller = (sketch: Sketch): Caller =>
  sketch.sometimes(
    'send',
    sketch.dice.pick<Caller>(['send', 'send', 'detach']),
    sketch.setup.through === 'cli' ? 2 : 0.25,
  ) ?? sketch.process();

function drawAudience(sketch: Sketch): CampaignArgs['to'] {
  const { dice, setup } = sketch;
  // Over 1,000 is three blocks, and is held by quiet windows. It costs as much as several histories.
  if (setup.quotaPerMinute > 6000 && dice.chance(0.04)) return { first: 0, count: dice.between(1001, 1100) };
  const people = sketch.people(dice.pick([8, 40, 40, 150]));
  if (!sketch.sometimes('saved', true, 0.35)) return people;
  const name = sketch.someEarlier(saveAudience)?.name ?? 'everyone';
  if (sketch.earlier(saveAudience).length === 0) {
    sketch.plan(0, saveAudience, { by: 0, name, people, file: setup.population && drawListFile(dice) });
    sketch.atMs += 300;
  }
  const replacement = { by: sketch.process(), name, people: sketch.people(40) };
  if (dice.chance(0.4)) sketch.plan(dice.between(-12, 2) * setup.maxStoreLatencyMs, saveAudience, replacement);
  else if (setup.processes > 1) {
    // Its reader stops part-way, for as long as another process takes to replace it.
    sketch.plan(0, trap, { mishap: 'freeze', forMs: 1000, point: 'read', skip: dice.between(1, 5) });
    sketch.plan(200, saveAudience, replacement);
  }
  return { saved: name };
}

function drawFiles(sketch: Sketch): Pick<CampaignArgs, 'file' | 'userIds' | 'exclude'> {
  const { dice, setup } = sketch;
  if (!setup.population) return {};
  const excluded = { first: dice.pick([0, 2, 3, 20]), count: dice.between(1, 14) };
  return {
    file: drawListFile(dice),
    userIds: sketch.sometimes('targets alone', dice.pick(['absent', 'absent', 'none']), 0.2),
    exclude: sketch.sometimes(
      'exclude',
      { ...excluded, namedBy: drawNaming(dice, setup), format: drawNamesFormat(dice) },
      0.7,
    ),
  };
}

export const campaign = operation<CampaignArgs>({
  name: 'campaign',
  kind: 'work',
  exercises: [
    'campaign',
    'campaign by send',
    'campaign detached',
    'campaign to a saved audience',
    ...fileExercises,
    ...optionNames.map((name) => `campaign with ${name}`),
  ],
  draw(sketch) {
    const { dice } = sketch;
    const to = drawAudience(sketch);
    const message = sketch.newName('campaign');
    const count = 'count' in to ? to.count : 40;
    const rate = sketch.sometimes('rate', Math.max(5, Math.round(count / dice.between(1, 4))), 0.4);
    // FCM refuses the whole campaign, which is large enough to halt.
    if (count >= 50 && sketch.sometimes('bad campaign', true, 0.4)) {
      const answer = dice.pick(['invalid-token', 'invalid-payload', 'sender-id-mismatch', 'not-found']);
      sketch.plan(0, fcmFault, { answer, on: { message }, forMs: 60_000 });
    }
    const dated = sketch.sometimes('local date', true, 0.15);
    return {
      by: drawCaller(sketch),
      dated,
      message,
      displayed: dice.chance(0.5),
      personal: sketch.sometimes('personal', true, 0.6),
      to,
      ...drawFiles(sketch),
      rate,
      id: sketch.sometimes('id', `id-${message}`),
      duplicateRow: sketch.sometimes('duplicate row', true, 0.1),
      priority: sketch.sometimes('priority', dice.pick(['urgent', 'normal'])),
      spreadMs: rate ? undefined : sketch.sometimes('spread', dice.between(2000, 6000), 0.15),
      startsInMs: dated ? undefined : sketch.sometimes('at', dice.pick([2000, 40_000, 7_200_000]), 0.15),
      localStartInMinutes: dated
        ? dice.pick([-70, -50, 0, 331])
        : sketch.sometimes('local time', dice.pick([-70, -50, 0, 90]), 0.1),
      nightMinutes: sketch.sometimes('night', dice.pick([1, 30, 480, 900]), 0.15),
      expiresMs: sketch.sometimes('expires', dice.pick([1500, 14_000, 600_000])),
      ttlMs: sketch.sometimes('own lifetime', dice.pick([8000, 25_000]), 0.15),
      keepResultsMs: sketch.sometimes('keep results', 7 * minutesInDay * minuteMs, 0.3),
      atMostOnce: sketch.sometimes('at most once', true, 0.4),
      dryRun: sketch.sometimes('dry run', true, 0.08),
      category: sketch.sometimes('category', dice.pick(['offers', 'news']), 0.4),
      onlyPlan: sketch.sometimes('filter', 'pro' as const, 'saved' in to ? 0.7 : 0.1),
    };
  },
  run: (stage, { by, ...args }) => launch(stage, by, orderOf(stage, args)),
});

type OrderArgs = Omit<CampaignArgs, 'by'>;

function listOf({ setup }: Stage, range: Range, { file, userIds, duplicateRow, ...args }: OrderArgs): Order['to'] {
  const rows = peopleIn(range, setup);
  const people = duplicateRow ? [...rows, ...rows.slice(0, 1)] : rows;
  const needsValues = [args.personal, args.onlyPlan, args.localStartInMinutes, args.nightMinutes].some(
    (one) => one !== undefined,
  );
  if (!userIds || needsValues) return { people, file };
  return { people: people.map((row) => ({ ...row, userId: undefined })), file: targetsAlone, userIds };
}

export function orderOf(stage: Stage, args: OrderArgs): Order {
  const { to, exclude, excludeCampaignOf, startsInMs, localStartInMinutes, nightMinutes, dated, ...rest } = args;
  const { file: _, userIds: __, duplicateRow: ___, ...options } = rest;
  const nextMinute = Math.ceil(stage.now() / minuteMs);
  const minuteOfDay = (later: number) => (nextMinute + later) % minutesInDay;
  const earlier = excludeCampaignOf && campaignOf(stage, excludeCampaignOf);
  const excluded = exclude && { ...namesOf(exclude, exclude.namedBy, stage.setup), format: exclude.format };
  return {
    ...options,
    to: 'saved' in to ? to : listOf(stage, to, args),
    exclude: excluded?.names.length ? excluded : undefined,
    excludeCampaigns: earlier ? [earlier] : undefined,
    atMs: startsInMs === undefined ? undefined : stage.now() + startsInMs,
    atLocalMinute: localStartInMinutes === undefined ? undefined : minuteOfDay(localStartInMinutes),
    atLocalDay:
      dated && localStartInMinutes !== undefined
        ? Math.floor((nextMinute + localStartInMinutes) / minutesInDay)
        : undefined,
    night: nightMinutes === undefined ? undefined : { fromMinute: minuteOfDay(0), toMinute: minuteOfDay(nightMinutes) },
  };
}

export const rerun = operation<{
  by: Caller;
  message: string;
  audience: 'same' | 'one more row' | 'other people';
  again?: boolean;
  /** In place of the first run's. */
  rate?: number;
}>({
  name: 'rerun',
  kind: 'action',
  exercises: [
    'rerun resumed',
    'rerun refused',
    'rerun started anew',
    'rerun with one more row',
    'rerun with other people',
  ],
  draw(sketch) {
    const earlier = sketch.someEarlier(campaign);
    const audience = sketch.dice.pick(['same', 'same', 'one more row', 'one more row', 'other people']);
    return (
      earlier && { by: drawCaller(sketch), message: earlier.message, audience, again: sketch.sometimes('again', true) }
    );
  },
  async run(stage, { by, message, audience, again, rate }) {
    const order = stage.evidence.launches.find((launch) => launch.order.message === message)?.order;
    if (!order) return;
    let { to } = order;
    if ('people' in to && audience !== 'same') {
      const count = audience === 'one more row' ? 1 : to.people.length;
      const hasIds = !to.userIds;
      const others = peopleIn({ first: 9001, count }, stage.setup).map((row) =>
        hasIds ? row : { ...row, userId: undefined },
      );
      to = { ...to, people: audience === 'one more row' ? [...to.people, ...others] : others };
      stage.exercised.push(`rerun with ${audience}`);
    }
    const repeated = { ...order, to, again: order.id ? undefined : again, rate: rate ?? order.rate };
    await launch(stage, by, repeated, ({ answer, error }) => {
      if (answer) stage.exercised.push(answer.resumed ? 'rerun resumed' : 'rerun started anew');
      if (error === 'barred') stage.exercised.push('rerun refused');
    });
  },
});

export const resend = operation<{ by: Caller; message: string; rowsOf: string; outcomes: Outcome[] }>({
  name: 'resend',
  kind: 'action',
  exercises: ['resend', 'resend of the same message'],
  draw(sketch) {
    const earlier = sketch.someEarlier(campaign);
    const outcomes = sketch.dice.pick<Outcome[]>([['accepted'], ['failed', 'expired', 'cancelled', 'unknown']]);
    if (!earlier) return undefined;
    const message = sketch.dice.chance(0.5) ? earlier.message : sketch.newName('resend');
    return { by: drawCaller(sketch), message, rowsOf: earlier.message, outcomes };
  },
  async run(stage, { by, message, rowsOf, outcomes }) {
    const id = campaignOf(stage, rowsOf);
    if (id === undefined) return;
    const {
      displayed = true,
      tagged,
      personal,
      ttlMs,
    } = stage.evidence.launches.find(({ order }) => order.message === message)?.order ?? {};
    await launch(
      stage,
      by,
      { message, displayed, tagged, personal, ttlMs, to: { campaign: id, outcomes } },
      ({ answer }) => {
        if (answer) stage.exercised.push(message === rowsOf ? 'resend of the same message' : 'resend');
      },
    );
  },
});

/** The id that the latest launch of this message answered with. */
export function campaignOf({ evidence }: Stage, message: string): string | undefined {
  return evidence.launches.findLast(({ order, call }) => order.message === message && call.answer)?.call.answer?.id;
}

async function launch(stage: Stage, by: Caller, order: Order, count?: (call: Launch['call']) => void): Promise<void> {
  const process =
    typeof by === 'number'
      ? stage.worker(by)
      : await stage.openProcess({ ...stage.workerRole(), takes: 'one campaign', attends: by === 'send' });
  if (!process) return;
  const { call, ended } = process.call((product) => product.launch(order));
  stage.evidence.launches.push({ order, call });
  stage.appointments.push((nowMs) => {
    const launchedMs = Math.min(call.toMs, nowMs);
    return mayBecomeDueAt(order, launchedMs, nowMs, earlierLocalRuns(order, stage.evidence.launches, launchedMs));
  });
  await ended;
  count?.(call);
  if (call.answer) {
    stage.note(`${order.message} ${call.answer.resumed ? 'resumes' : 'starts'} as "${call.answer.id}"`);
    stage.exercised.push(
      'campaign',
      ...optionNames.filter((name) => order[name] !== undefined).map((name) => `campaign with ${name}`),
    );
    if (by === 'detach') stage.exercised.push('campaign detached');
    if ('file' in order.to && order.to.file) stage.exercised.push(...exercisesOf(order.to.file));
    if ('saved' in order.to) stage.exercised.push('campaign to a saved audience');
  }
  if (typeof by !== 'number') await sendAndExit(stage, process, by === 'send' ? call.answer?.id : undefined);
}

async function sendAndExit(stage: Stage, process: Process, id: string | undefined): Promise<void> {
  if (id !== undefined && process.alive && (await process.start(id))) {
    stage.exercised.push('campaign by send');
    await process.call((product) => product.waitFor(id)).ended;
  }
  await process.exit();
}
