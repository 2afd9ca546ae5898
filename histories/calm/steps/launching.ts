// New campaigns, the same command again with small changes, resends, and the plans of all these.
import type { CampaignRequest } from '../../../src/contract/drafts.js';
import type { Setup } from '../../history.js';
import type { Names, Outcome } from '../../judge/orders.js';
import { minuteMs } from '../../judge/schedule.js';
import * as launching from '../../model/launching.js';
import { isDue, retryAfterMs } from '../../model/sending.js';
import {
  type Campaign,
  hasEnded,
  isPending,
  isRetried,
  type Model,
  type Order,
  Refusal,
  type Row,
  Unsure,
} from '../../model/state.js';
import { cancel } from '../../model/steering.js';
import { exitCodeOf } from '../../model/views.js';
import { campaignRequest, messageOf } from '../../orders.js';
import { drawNaming, namesOf, peopleIn, type Range } from '../../people.js';
import { type Desk, type Drawing, step } from '../step.js';
import {
  lifetimesMs,
  localStart,
  minuteOfDay,
  nightMinutes,
  nightsAfterMinutes,
  roundStartMs,
  startsAfterMs,
} from '../time.js';

interface Command extends Omit<Order, 'to' | 'exclude' | 'atMs'> {
  startsAtMs?: number;
  to: Range | { saved: string } | { campaign: string; outcomes: Outcome[] };
  exclude?: Range & { namedBy: Names['by'] };
}

interface LaunchArgs extends Command {
  name: string;
  /** `send` is a process of its own, which stays if it need not wait. `one request` has its id in an `Idempotency-Key`. */
  as?: 'send' | 'one request';
  /** The workers die while its requests are in flight. */
  crash?: boolean;
}

/** The last two devices' owner has no nickname. */
export const listOf = (range: Range, setup: Setup) =>
  peopleIn(range, setup).map((row) => (row.nickname === 'Fan11' ? { ...row, nickname: '' } : row));

function orderOf({ name: _, as, crash, to, exclude, startsAtMs, ...options }: LaunchArgs, setup: Setup): Order {
  const excluded = exclude && namesOf(exclude, exclude.namedBy, setup);
  return {
    ...options,
    atMs: options.atLocalMinute === undefined ? startsAtMs : undefined,
    to: 'count' in to ? { people: listOf(to, setup) } : to,
    exclude: excluded?.names.length ? excluded : undefined,
  };
}

function requestOf({ idOf, stage }: Desk, args: LaunchArgs): CampaignRequest {
  const order = orderOf(args, stage.setup);
  const { to, excludeCampaigns, includeMaybeSent, skipMissing, version } = order;
  const resent = 'campaign' in to ? { ...to, campaign: idOf(to.campaign), includeMaybeSent } : undefined;
  const request = campaignRequest({ ...order, to: resent ?? to, excludeCampaigns: excludeCampaigns?.map(idOf) });
  return { ...request, message: messageOf(order, version), skipMissing };
}

/** The steps whose `send` stays. The others have `--detach`. */
const staying = new WeakSet<LaunchArgs>();
/** The commands that launched the model's campaigns. */
const commands = new WeakMap<Campaign, LaunchArgs>();

function drawOptions(drawing: Drawing) {
  const { dice, model, setup } = drawing;
  const excluded = drawing.focus;
  return {
    priority: drawing.maybe(0.15, dice.pick(['urgent', 'normal'])),
    rate: drawing.maybe(0.3, dice.pick([400, 500])),
    startsAtMs: drawing.sometimes('schedules', roundStartMs(model) + dice.pick(startsAfterMs)),
    expiresMs: drawing.sometimes('deadlines', dice.pick(lifetimesMs)),
    atMostOnce: drawing.sometimes('at most once', true),
    dryRun: drawing.maybe(0.06, true),
    exclude: drawing.sometimes('exclusions', { ...drawing.someone(), namedBy: drawNaming(dice, setup) }, 0.4),
    excludeCampaigns:
      excluded && !excluded.corrects ? drawing.sometimes<string[]>('exclusions', [excluded.name], 0.4) : undefined,
    category: drawing.sometimes('categories', drawing.category(), 0.85),
    replaceKey: drawing.sometimes('replace keys', dice.pick(['score', 'score', 'score', 'story']), 0.85),
  };
}

function drawCaller(drawing: Drawing): Pick<LaunchArgs, 'name' | 'as'> {
  const as = drawing.setup.through === 'cli' ? drawing.maybe(0.8, 'send') : undefined;
  return { name: drawing.newName('c'), as };
}

function drawLocalTimes(drawing: Drawing): Partial<Command> {
  const { dice, model, features } = drawing;
  if (features.has('night hours') && dice.chance(0.6)) {
    const fromMs = roundStartMs(model) + dice.pick(nightsAfterMinutes) * minuteMs;
    const night = { fromMinute: minuteOfDay(fromMs), toMinute: minuteOfDay(fromMs + nightMinutes * minuteMs) };
    return { night, expiresMs: undefined };
  }
  return features.has('local time') && dice.chance(0.6) ? localStart(model) : {};
}

function drawNew(drawing: Drawing): LaunchArgs {
  const { dice, model, setup } = drawing;
  const caller = drawCaller(drawing);
  const tagged = drawing.sometimes('stated tags', true, 0.8);
  const saved = model.saved.size > 0 ? drawing.sometimes('saved', { saved: 'everyone' }) : undefined;
  const options = drawOptions(drawing);
  const isOneRequest = setup.through === 'servers' && !options.exclude && !options.dryRun && dice.chance(0.3);
  return {
    ...caller,
    ...options,
    ...(isOneRequest && { as: 'one request' }),
    message: `m-${caller.name}`,
    displayed: tagged ?? dice.chance(0.75),
    tagged,
    personal: drawing.maybe(0.4, true),
    skipMissing: drawing.maybe(0.5, true),
    to: saved ?? drawing.list(),
    id: drawing.maybe(isOneRequest ? 1 : 0.6, `id-${caller.name}`),
    onlyPlan: drawing.sometimes('exclusions', 'pro', 0.4),
    ...drawLocalTimes(drawing),
  };
}

function drawRerun(drawing: Drawing, isChanged = true): LaunchArgs | undefined {
  const { dice, setup } = drawing;
  const earlier = drawing.focus;
  const command = earlier && commands.get(earlier);
  if (!command) return undefined;
  const { to, as } = command;
  const isResend = 'campaign' in to;
  const options = drawOptions(drawing);
  const change = dice.pick<Partial<LaunchArgs>>([
    ...[{}, { again: true }, { version: earlier.versions.at(-1) }],
    ...[{ id: undefined }, { id: drawing.newName('id') }, { message: drawing.newName('m') }, { dryRun: undefined }],
    { to: 'count' in to ? { ...to, count: Math.max(2, to.count + dice.pick([-1, 1, 1, -3])) } : to },
    { to: isResend ? to : drawing.list() },
    { exclude: { ...drawing.someone(), namedBy: drawNaming(dice, setup) } },
    { exclude: { ...drawing.someone(), namedBy: 'token' } },
    { onlyPlan: isResend ? undefined : 'pro' },
    { excludeCampaigns: [earlier.name], id: undefined, to: isResend ? to : { first: 0, count: 18 } },
    dice.pick([{ priority: 'urgent' }, { atMostOnce: true }, { category: 'surveys' }, { replaceKey: 'other' }]),
    dice.pick([{ expiresMs: dice.pick(lifetimesMs) }, { startsAtMs: options.startsAtMs }, { category: undefined }]),
  ]);
  const rate = drawing.maybe(0.3, { rate: dice.pick([400, 300]) });
  const args = { ...command, ...drawCaller(drawing), crash: undefined, ...rate, ...(isChanged && change) };
  const staysOneRequest = as === 'one request' && args.id !== undefined && !args.exclude && !args.again;
  return staysOneRequest ? { ...args, as } : args;
}

function drawResend(drawing: Drawing): LaunchArgs | undefined {
  const { dice } = drawing;
  const first = drawing.focus;
  if (!first) return undefined;
  const caller = drawCaller(drawing);
  const { message, displayed, tagged, personal } = first.order;
  const same = { message, displayed, tagged, personal, version: dice.pick([first.versions.at(-1), ...first.versions]) };
  const outcomes = dice.pick<Outcome[]>([
    ['failed', 'expired', 'cancelled', 'unknown'],
    ['failed', 'expired', 'cancelled', 'unknown', 'skipped', 'dead'],
    ['accepted', 'unknown', 'cancelled'],
  ]);
  return {
    ...caller,
    ...(dice.chance(0.25) && drawOptions(drawing)),
    ...(dice.chance(0.75) ? same : { message: `m-${caller.name}`, displayed: true }),
    to: { campaign: first.name, outcomes },
    includeMaybeSent: drawing.maybe(0.3, true),
    again: drawing.maybe(0.2, true),
  };
}

/** A `send` would stay through a wait for a retry or a start. */
function endsAtOnce(model: Model, campaign: Campaign): boolean {
  const isLastTry = (row: Row, trouble = model.troubles.get(row.recipient.target)) =>
    !isRetried(trouble) ||
    row.deadlineMs < model.nowMs + retryAfterMs ||
    (trouble === 'unclear' && campaign.order.atMostOnce);
  const isSoonOver = (row: Row) => isDue(model, row) && isLastTry(row);
  return campaign.state !== 'running' || campaign.rows.filter(isPending).every(isSoonOver);
}

/** An id that is given in the header is another than the same id in the body. */
function modelOrderOf(args: LaunchArgs, setup: Setup): Order {
  const order = orderOf(args, setup);
  return args.as === 'one request' ? { ...order, id: `key ${order.id}` } : order;
}

function expect(model: Model, args: LaunchArgs, setup: Setup) {
  const order = modelOrderOf(args, setup);
  // A repeated request must not be told "not found", since its campaign has been started.
  const isRepeated = args.as === 'one request' && model.campaigns.some((one) => one.order.id === order.id);
  if (isRepeated && 'saved' in order.to && !model.saved.has(order.to.saved)) throw new Refusal('conflict');
  const { campaign, resumed, difference } = launching.launch(model, args.name, order);
  // For another process, the new worker would be its sender.
  const mayBeKilled = resumed && campaign.createdAtMs < model.startedAtMs;
  const stays = args.as === 'send' && !args.crash && !mayBeKilled && endsAtOnce(model, campaign);
  if (stays) staying.add(args);
  if (!resumed) commands.set(campaign, args);
  model.lastLaunch = { campaign, resumed };
  const id = () => (args.id === undefined || args.dryRun || args.as === 'one request' ? campaign.id : args.id);
  return { id, resumed, difference, ...(stays && { exitCode: () => exitCodeOf(campaign) }) };
}

async function send(desk: Desk, request: CampaignRequest) {
  const { stage } = desk;
  const process = await stage.openProcess({ ...stage.workerRole(), takes: 'one campaign', attends: true });
  if (!process) throw new Error('A command could not open the store');
  try {
    const launched = await process.product.launchRequest(request);
    await process.start(launched.id);
    await process.product.waitFor(launched.id);
    return { ...launched, exitCode: stage.evidence.exits.at(-1)?.code };
  } finally {
    await process.exit();
  }
}

async function call(desk: Desk, args: LaunchArgs) {
  const request = requestOf(desk, args);
  if (staying.has(args)) return send(desk, request);
  const controller = new AbortController();
  const manner = { signal: controller.signal, inOneRequest: args.as === 'one request' };
  const launched = await desk.product.launchRequest(request, manner);
  desk.signals.set('launch', controller);
  return launched;
}

export const launch = step<LaunchArgs>({ name: 'launch', draw: drawNew, expect, call });
export const rerun = step<LaunchArgs>({ name: 'rerun', draw: drawRerun, expect, call });
export const sameAgain = step<LaunchArgs>({
  name: 'same again',
  draw: (drawing) => drawRerun(drawing, false),
  expect,
  call,
});
export const resend = step<LaunchArgs>({ name: 'resend', draw: drawResend, expect, call });

const planOf = (name: string, draw: (drawing: Drawing) => LaunchArgs | undefined) =>
  step<LaunchArgs>({
    name,
    isQuestion: true,
    draw(drawing) {
      const args = draw(drawing);
      return args && { ...args, as: undefined };
    },
    expect: (model, args, setup) => launching.plan(model, orderOf(args, setup)),
    call: (desk, args) => desk.calls.plan(requestOf(desk, args)),
  });

export const plans = [planOf('plan', drawNew), planOf('plan a rerun', drawRerun), planOf('plan a resend', drawResend)];

/** The library's `signal` cancels a campaign that its call started. */
export const abortLaunch = step({
  name: 'abort a launch',
  draw: ({ setup }) => (setup.through === 'library' ? {} : undefined),
  expect(model, _, { through }) {
    const { campaign, resumed } = model.lastLaunch ?? {};
    if (through !== 'library' || !campaign || campaign.deleted || campaign.takenUpAtMs < model.startedAtMs)
      throw new Unsure();
    if (!resumed && hasEnded(campaign) && model.correctionsOf(campaign).length > 0) throw new Unsure();
    if (!resumed) cancel(model, campaign.name);
    model.lastLaunch = undefined;
  },
  call: async ({ signals }) => signals.get('launch')?.abort(),
});
