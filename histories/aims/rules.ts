// The rules that are aimed at rows, and how to tell that one has met a row.
import { kindOf } from '../judge/answers.js';
import type { Call } from '../judge/evidence.js';
import type { Facts, Row } from '../judge/facts.js';
import { isNameOf } from '../judge/lists.js';
import { minuteMs, morningMs } from '../judge/schedule.js';
import { rerun, resend } from '../operations/campaigns.js';
import { changeCap } from '../operations/caps.js';
import { blackout, pauseAll } from '../operations/controls.js';
import { erase } from '../operations/erasure.js';
import { fcmFault, sickToken } from '../operations/fcm.js';
import { followUp } from '../operations/follow-ups.js';
import { amend, suppress } from '../operations/on-call.js';
import type { Sketch } from '../operations/operation.js';
import { plan } from '../operations/plans.js';
import { mishap } from '../operations/processes.js';
import { lookup } from '../operations/questions.js';
import { newerMessage } from '../operations/replacing.js';
import { startRollout } from '../operations/rollouts.js';
import { abort, singles } from '../operations/singles.js';
import { cancel, pause, setRate } from '../operations/steering.js';
import { failover } from '../operations/store.js';
import { sleep } from '../operations/time.js';
import type { Rule, Work } from './aim.js';
import { states } from './states.js';

/** A quiet window begins then, and so do the night hours of a campaign that is launched in the minute before. */
export const quietFromMs = Date.parse('2027-03-01T10:13:00Z');

const allBut = (only: string) => states.map(({ name }) => name).filter((name) => name !== only);
const timesOf = (changes: { call: Call }[]) => changes.flatMap(({ call }) => (call.answer ? call.fromMs : []));
const isAbout = ({ campaign }: Row, id: string) => id === campaign?.status.id || id === campaign?.status.corrects;

const steered =
  (action: string): Rule['moments'] =>
  (row, _, { evidence }) =>
    timesOf(evidence.steerings.filter((one) => one.action === action && isAbout(row, one.campaign)));

const amended =
  (replaceSent: boolean): Rule['moments'] =>
  (row, _, { evidence }) =>
    timesOf(evidence.amendments.filter((one) => one.replaceSent === replaceSent && isAbout(row, one.campaign)));

function blackoutsFor({ priority }: Row, { evidence }: Facts, isTotal: boolean): number[] {
  if (priority !== 'bulk') return [];
  const all = evidence.controls.flatMap(({ change, call }) => (call.answer ? (change.blackouts ?? []) : []));
  return all.filter(({ share }) => (share === 0) === isTotal).map(({ fromMs }) => fromMs);
}

function beginQuietAt({ setup, atMs }: Sketch, _: Work, afterMs: number): void {
  setup.start = new Date(quietFromMs - atMs - afterMs).toISOString();
}

const inBulkLane = (_: Sketch, work: Work) => void Object.assign(work, { priority: 'bulk' });

export const rules: Rule[] = [
  {
    name: 'opt-out',
    misses: ['sent'],
    operations: [suppress, plan],
    features: ['category'],
    moments: ({ recipient }, _, { evidence }) =>
      timesOf(
        evidence.suppressions.filter(
          ({ names, suppressed }) => suppressed && names.some((name) => isNameOf(recipient, name)),
        ),
      ),
  },
  {
    name: 'erasure',
    disturbs: true,
    operations: [erase],
    moments: ({ recipient }, _, { evidence }) =>
      timesOf(evidence.erasures.filter(({ names }) => names.some((name) => isNameOf(recipient, name)))),
  },
  {
    name: 'frequency cap',
    disturbs: true,
    operations: [changeCap],
    prepare(sketch, work) {
      Object.assign(work, { category: 'offers' });
      // Half of the rows get into their state under a cap, and the others are met there by a new one.
      if (sketch.dice.chance(0.5)) sketch.plan(-sketch.atMs, changeCap, { by: 0, perMs: 60 * minuteMs, max: 2 });
    },
    moments: (_, __, { evidence }) => timesOf(evidence.capChanges.filter(({ max }) => max !== undefined)),
  },
  {
    name: 'night hours',
    disturbs: true,
    only: 'campaign',
    misses: ['sent'],
    features: ['night'],
    schedule: beginQuietAt,
    moments({ order, offsetMinutes, campaign }) {
      const fromMs = Math.ceil((campaign?.launch.call.fromMs ?? 0) / minuteMs) * minuteMs;
      return morningMs(order.night, offsetMinutes, fromMs) === undefined ? [] : [fromMs];
    },
  },
  {
    name: 'quiet window',
    isCostly: true,
    only: 'campaign',
    misses: ['sent'],
    prepare(sketch, work) {
      Object.assign(sketch.setup, { quotaPerMinute: 600_000, badTokens: false });
      Object.assign(work, {
        priority: 'bulk',
        onlyPlan: undefined,
        exclude: undefined,
        rate: undefined,
        spreadMs: undefined,
      });
      work.to.count = sketch.dice.between(1060, 1100);
    },
    features: ['retries'],
    schedule: beginQuietAt,
    moments: ({ campaign, priority }) =>
      priority === 'bulk' && ((campaign?.corrects ?? campaign)?.status.total ?? 0) > 1000 ? [quietFromMs] : [],
  },
  {
    name: 'blackout',
    disturbs: true,
    misses: ['sent'],
    prepare: inBulkLane,
    schedule: (sketch, _, afterMs) =>
      sketch.plan(0, blackout, { by: 0, inMs: afterMs, forMs: sketch.dice.pick([30_000, 1_800_000]), share: 0 }),
    moments: (row, _, facts) => blackoutsFor(row, facts, true),
  },
  {
    name: "blackout's share",
    misses: ['sent'],
    prepare(sketch, work) {
      sketch.setup.quotaPerMinute = 1200;
      inBulkLane(sketch, work);
    },
    schedule: (sketch, _, afterMs) => sketch.plan(0, blackout, { by: 0, inMs: afterMs, forMs: 60_000, share: 0.05 }),
    moments: (row, _, facts) => blackoutsFor(row, facts, false),
  },
  {
    name: 'ramp',
    only: 'campaign',
    misses: allBut('paused'),
    prepare(sketch, work) {
      Object.assign(sketch.setup, { quotaPerMinute: 1200, rampMs: 5000, slowdown: 1 });
      Object.assign(work, { rate: undefined, spreadMs: undefined, to: { first: 0, count: 120 } });
    },
    moments: (row, delivery, facts) =>
      facts.evidence.terms.rampMs === 0
        ? []
        : [
            ...steered('resume')(row, delivery, facts),
            ...timesOf(facts.evidence.controls.filter(({ change }) => change.paused === false)),
          ],
  },
  {
    name: "one token's 403",
    only: 'campaign',
    misses: allBut('waiting'),
    prepare: (sketch) => sketch.plan(-sketch.atMs, sickToken, { person: 1, answer: 'permission-denied' }),
    moments: (_, __, { evidence }) =>
      evidence.requests.filter((one) => kindOf(one) === 'denied').map(({ atMs }) => atMs),
  },
  {
    name: 'failing new route',
    only: 'campaign',
    misses: allBut('waiting'),
    isCostly: true,
    prepare(sketch, work) {
      // Only after many cuts would it show that one route slows the other.
      Object.assign(sketch.setup, { quotaPerMinute: 6000, calmAfterMs: 120_000 });
      work.to.count = 500;
      sketch.plan(0, fcmFault, { answer: 'unavailable', on: 'the new route', forMs: 600_000 });
      sketch.plan(0, startRollout, { by: 0, use: 'move', percent: 50, targetRps: 400 });
    },
    moments: (_, __, { evidence }) =>
      evidence.requests
        .filter(({ route, status }) => route === 'new' && status !== 200)
        .slice(0, 1)
        .map(({ atMs }) => atMs),
  },
  {
    name: 'deadline',
    disturbs: true,
    misses: ['sent', 'scheduled'],
    schedule: (_, work, afterMs) => void Object.assign(work, { expiresMs: afterMs }),
    // A row whose retry would come too late ends before its deadline.
    moments: ({ order: { expiresMs }, start, result, settledByMs }) =>
      expiresMs === undefined
        ? []
        : [Math.min(start.fromMs + expiresMs, result?.outcome === 'expired' ? settledByMs - 1 : Number.MAX_VALUE)],
  },
  {
    name: 'pause',
    disturbs: true,
    only: 'campaign',
    misses: ['sent', 'paused'],
    operations: [pause],
    moments: steered('pause'),
  },
  {
    name: 'pause all',
    disturbs: true,
    misses: ['sent', 'paused'],
    operations: [pauseAll],
    moments: (_, __, { evidence }) => timesOf(evidence.controls.filter(({ change }) => change.paused)),
  },
  { name: 'cancel', disturbs: true, only: 'campaign', operations: [cancel], moments: steered('cancel') },
  { name: 'rate', only: 'campaign', misses: ['sent'], operations: [setRate], moments: steered('rate') },
  { name: 'amendment', only: 'campaign', operations: [amend], features: ['plain amendment'], moments: amended(false) },
  {
    name: 'correction',
    only: 'campaign',
    operations: [amend],
    features: ['correction'],
    moments: amended(true),
  },
  {
    name: 'rerun',
    only: 'campaign',
    operations: [rerun],
    moments: ({ campaign }, { message }, { evidence }) =>
      evidence.launches
        .filter((one) => campaign && one !== campaign.launch && one.order.message === message)
        .flatMap(({ order, call }) => ('campaign' in order.to ? [] : call.fromMs)),
  },
  {
    name: 'resend',
    only: 'campaign',
    operations: [resend],
    moments: (row, _, { evidence }) =>
      evidence.launches.flatMap(({ order: { to }, call }) =>
        'campaign' in to && isAbout(row, to.campaign) ? call.fromMs : [],
      ),
  },
  {
    name: 'excluded campaign',
    only: 'campaign',
    operations: [followUp],
    moments: (row, _, { evidence }) =>
      timesOf(evidence.launches.filter(({ order }) => order.excludeCampaigns?.some((id) => isAbout(row, id)))),
  },
  {
    name: 'abort',
    disturbs: true,
    only: 'singles',
    misses: ['in doubt'],
    operations: [abort],
    moments: ({ submission }, _, { evidence }) =>
      timesOf(evidence.aborts.filter((one) => one.submission === submission)),
  },
  {
    name: 'replace key',
    disturbs: true,
    only: 'singles',
    operations: [singles],
    features: ['replace key'],
    moments: ({ submission }, { target }, { evidence }) =>
      timesOf(
        evidence.submissions.filter(
          ({ order }) =>
            order.target === target && order.replaceKey && order.replaceKey === submission?.order.replaceKey,
        ),
      ),
  },
  {
    name: 'newer message',
    disturbs: true,
    only: 'campaign',
    operations: [newerMessage],
    moments: ({ campaign }, { message, target }, { deliveries }) => {
      const { replaceKey, tagged } = campaign?.launch.order ?? {};
      const others = [...deliveries].filter((other) => other.target === target && other.message !== message);
      const calls = others.flatMap(({ rows }) => rows.flatMap((row) => row.submission ?? row.campaign?.launch ?? []));
      return timesOf(
        calls.filter(({ order }) => (replaceKey && order.replaceKey) || (tagged && 'tagged' in order && order.tagged)),
      );
    },
  },
  {
    name: 'lookup',
    operations: [lookup],
    moments: ({ recipient }, _, { evidence }) =>
      timesOf(evidence.lookups.filter(({ who }) => isNameOf(recipient, who))),
  },
  {
    name: 'crash',
    disturbs: true,
    misses: ['sent'],
    operations: [mishap],
    features: ['crash'],
    moments: (_, __, { evidence }) =>
      evidence.silences.flatMap(({ fromMs, toMs }) => (toMs === Number.POSITIVE_INFINITY ? fromMs - 1 : [])),
  },
  {
    name: 'failover',
    disturbs: true,
    operations: [failover],
    moments: (_, __, { evidence }) => evidence.forgotten.map(({ fromMs }) => fromMs),
  },
  {
    name: 'sleep',
    disturbs: true,
    operations: [sleep],
    moments: (_, __, { evidence }) =>
      evidence.silences.flatMap(({ fromMs, toMs }) =>
        Number.isFinite(toMs) && toMs - fromMs > 10 * minuteMs ? fromMs : [],
      ),
  },
];
