// Nothing goes out early, late, or after someone has stopped it.

import { hasOldVersion } from './amendments.js';
import { wasKnownDead } from './dead.js';
import type { Change } from './doubts.js';
import type { Request, Steering } from './evidence.js';
import type { Campaign, Check, Facts, Row } from './facts.js';
import { rowsFor } from './facts.js';
import type { Blackout, Controls } from './orders.js';
import { dayMs, hasMissed, isQuiet, minuteMs, morningMs } from './schedule.js';
import { wasSuppressed } from './suppressions.js';

/** From its start. */
export function lifetimeMs({ order, submission, priority }: Row): number {
  if (order.expiresMs !== undefined) return order.expiresMs;
  if (!submission) return Number.POSITIVE_INFINITY;
  return priority === 'urgent' ? 5 * minuteMs : dayMs;
}

export function controlChanges<Key extends keyof Controls>({ evidence }: Facts, key: Key): Change<Controls[Key]>[] {
  return evidence.controls
    .filter(({ change }) => change[key] !== undefined)
    .map(({ change, call }) => ({ value: change[key], call }));
}

/** All that were ever set, for the fleet or in a worker's own settings. */
export const blackoutsIn = ({ evidence }: Facts): Blackout[] =>
  [...evidence.controls.map(({ change }) => change), ...evidence.lives].flatMap(({ blackouts }) => blackouts ?? []);

/** The most of the ceiling that blackouts can have left to the sender of this request. Infinity if there may be none. */
export function blackoutShareAt(request: Request, facts: Facts): number {
  const ofWorkers = facts.doubts.knownWorkers(request).flatMap(({ blackouts }) => blackouts ?? []);
  const shares = facts.doubts.possibleValues([], controlChanges(facts, 'blackouts'), request).map((ofFleet = []) => {
    const inForce = [...ofFleet, ...ofWorkers].filter(
      ({ fromMs, toMs }) => fromMs <= request.atMs && request.atMs < toMs,
    );
    return Math.min(...inForce.map(({ share }) => share));
  });
  return Math.max(...shares);
}

/** Whether the call was about the campaign that this correction corrects, and came when the correction was there. */
export const reachesCorrection = ({ campaign, call }: Steering, correction: string, { evidence, doubts }: Facts) =>
  evidence.amendments.some(
    (one) =>
      one.campaign === campaign &&
      one.call.answer?.correction === correction &&
      one.call.toMs < call.fromMs &&
      doubts.tookEffect(one.call),
  );

/** Whether the campaign is paused by a person. */
export function pauseChanges(facts: Facts, campaign: string): Change<boolean>[] {
  const { evidence, last } = facts;
  const corrected = last.campaigns.find(({ status }) => status.id === campaign)?.status.corrects;
  return evidence.steerings.flatMap((steering) => {
    const { campaign: id, action, call } = steering;
    if (action !== 'pause' && action !== 'resume') return [];
    const isStopped = ['paused', 'awaiting-approval'].includes(call.answer?.state ?? 'paused');
    if (id === campaign) return { value: action === 'pause' && isStopped, call };
    if (action === 'pause' && reachesCorrection(steering, campaign, facts)) return { value: true, call };
    // Its answer does not say whether the correction was there yet, or whether a resume moved anything.
    return id === corrected ? { value: action === 'pause', call: { ...call, answer: undefined } } : [];
  });
}

/** Whether quiet windows can hold its bulk rows. */
export const keepsQuiet = ({ status, launch }: Campaign, { evidence }: Facts): boolean =>
  status.total > 1000 && evidence.lives[launch.call.process]?.quietWindows !== false;

type Forbids = (row: Row, request: Request, facts: Facts) => boolean;

const rules: Record<string, Forbids> = {
  'before its start': ({ start }, { atMs }, { evidence }) => atMs < start.fromMs - evidence.terms.storeTripMs,

  'to a zone that had missed its date': ({ campaign, offsetMinutes }) =>
    campaign !== undefined && hasMissed(campaign.launch.order, offsetMinutes, campaign.launch.call.fromMs),

  'after its deadline': (row, { atMs }, { evidence }) =>
    atMs > row.start.toMs + lifetimeMs(row) + evidence.terms.storeTripMs,

  "in its zone's night": ({ order, offsetMinutes }, { atMs }) =>
    morningMs(order.night, offsetMinutes, atMs) !== undefined,

  'in a quiet window'({ campaign, priority }, { atMs }, facts) {
    if (!campaign || priority !== 'bulk' || !keepsQuiet(campaign, facts) || !isQuiet(atMs)) return false;
    const { order, call } = campaign.launch;
    const recipients = campaign.results.filter(
      ({ outcome, target }) =>
        outcome !== 'skipped' &&
        !campaign.listed.get(target)?.some((one) => hasMissed(order, one.offsetMinutes, call.toMs)),
    );
    return recipients.length > 1000;
  },

  'in a blackout': ({ priority }, request, facts) => priority === 'bulk' && blackoutShareAt(request, facts) === 0,

  'while everything is paused': (_, request, facts) =>
    facts.doubts.possibleValues(false, controlChanges(facts, 'paused'), request).every(Boolean),

  'while its campaign is paused': ({ campaign }, request, facts) =>
    campaign !== undefined &&
    facts.doubts.possibleValues(false, pauseChanges(facts, campaign.status.id), request).every(Boolean),

  'after its campaign was cancelled': ({ campaign }, request, facts) =>
    campaign !== undefined &&
    facts.evidence.steerings.some(
      (one) =>
        one.action === 'cancel' &&
        (one.campaign === campaign.status.id ||
          (!one.keepCorrections && reachesCorrection(one, campaign.status.id, facts))) &&
        facts.doubts.tookEffect(one.call) &&
        request.atMs > one.call.toMs + facts.doubts.lagMs(request),
    ),

  'to a token that was known to be dead'({ campaign, start }, { target, atMs }, { evidence }) {
    return wasKnownDead(target, { fromMs: campaign?.launch.call.fromMs ?? start.fromMs, toMs: atMs }, evidence);
  },

  'to someone who has opted out': wasSuppressed,

  'with a message that has been amended': hasOldVersion,

  'after it was aborted': ({ submission }, request, { evidence, doubts }) =>
    evidence.aborts.some(({ call, submission: aborted }) => {
      if (aborted !== submission || !doubts.tookEffect(call) || !doubts.tookEffect(aborted.call)) return false;
      // One that was stopped in time has never reached its device either.
      if (call.answer?.stopped) return request.atMs > call.toMs || request.delivered;
      return aborted.order.key === undefined && request.atMs > call.toMs + doubts.lagMs(request);
    }),

  'by a process whose lease is about to end': (_, { atMs, lastCommitAtMs }, { evidence }) =>
    atMs - lastCommitAtMs > 0.8 * evidence.terms.leaseMs + evidence.terms.storeTripMs,

  'by a process that was started for other work': ({ campaign }, { process }, { evidence }) =>
    evidence.lives[process]?.takes === (campaign ? 'singles' : 'one campaign'),

  'for real in a dry run': ({ campaign }, { dryRun }) => campaign?.launch.order.dryRun === true && !dryRun,
};

/** A request breaks a rule if every row that it could be for forbids it. */
export const nothingGoesOutOfTurn: Check[] = Object.entries(rules).map(([when, forbids]) => ({
  promise: `Nothing is sent ${when}`,
  *breaches(facts) {
    for (const delivery of facts.deliveries)
      for (const request of delivery.requests) {
        const rows = rowsFor(delivery, request, facts.evidence.terms);
        if (rows.length > 0 && rows.every((row) => forbids(row, request, facts)))
          yield { detail: `${delivery.name} was sent at @${request.atMs}`, requests: delivery.allRequests };
      }
  },
}));
