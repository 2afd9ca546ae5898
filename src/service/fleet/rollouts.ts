import { readOptions } from '../../contract/declare.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import type { RolloutPlan } from '../../contract/rollout-plan.js';
import type { RolloutEvent } from '../../contract/rollout-status.js';
import { type RolloutView, recentDays, type SteeringOptions, steeringOptions } from '../../contract/rollouts.js';
import type { Settings } from '../../contract/settings.js';
import { canSend } from '../../engine/lease/lease.js';
import { ceilingOf, moveOf, type Rollout } from '../../engine/lease/rollout.js';
import {
  eventsSince,
  isActive,
  onNewPath,
  previewsOf,
  type RolloutCommand,
  shareOf,
  statusOf,
  transition,
} from '../../policy/rollout/index.js';
import { sentBetween } from '../../policy/send-history.js';
import { totalsOf } from '../../policy/usage.js';
import { readUsage } from '../../store/fleet/usage.js';
import { addRolloutEvents } from '../../store/fleet/webhook-outbox.js';
import { changeDocument, readDocuments } from '../../store/scope.js';
import { hasLogin, knownProxy } from '../connect.js';
import type { Change, Context } from '../context.js';
import { type FleetState, readFleetState } from './fleet-state.js';

/** A grant is recent enough to answer from for as long as a change may take to reach a worker. */
const grantLifeMs = 2000;
const minuteMs = 60_000;
const dayMs = 24 * 60 * minuteMs;

/** The region that a move sends to, if none of its workers can send. The other regions then take every row. */
function emptyRegionOf(rollout: Rollout, workers: FleetState['workers']): string | undefined {
  const region = moveOf(rollout)?.route.region;
  return workers.some(({ report }) => report.region === region && canSend(report)) ? undefined : region;
}

export function rolloutView(rollout: Rollout, workers: FleetState['workers']): RolloutView {
  const { state, plan } = rollout;
  const view = { ...statusOf(state, plan), plan: withoutProxyLogin(plan), previews: previewsOf(state, plan) };
  const emptyRegion = emptyRegionOf(rollout, workers);
  if (emptyRegion === undefined) return view;
  const description = `No worker in the region "${emptyRegion}" can send, so no traffic is on the new route. ${view.description}`;
  return { ...view, emptyRegion, description };
}

/** A plan passes through this on its way into the store, and on its way to a caller. */
function withoutProxyLogin(plan: RolloutPlan): RolloutPlan {
  return plan.route?.proxy ? { ...plan, route: { ...plan.route, proxy: new URL(plan.route.proxy).origin } } : plan;
}

/** A login is a secret, so it never goes in the store. Each process takes it from its own settings. */
function checkProxyLogin({ route }: RolloutPlan, settings: Settings): void {
  if (!route?.proxy || !hasLogin(route.proxy) || knownProxy(settings, route.proxy)) return;
  throw invalid(
    "The store keeps no proxy's password. Give every process the proxy's whole URL in PUSHPACE_ROUTE_PROXIES (the setting routeProxies), and name only its address in the plan",
  );
}

/** A command to move one step is relative, so two people who both give it would move two. */
function checkStep({ state, plan }: Rollout, fromStep: number | undefined): void {
  const { step, description } = statusOf(state, plan);
  if (fromStep === undefined || fromStep === step) return;
  throw new PushpaceError(
    'conflict',
    `The rollout is no longer at step ${fromStep}, so nothing was changed. ${description}`,
  );
}

/** Where going back lands depends on how far a rise has come, which moves while a person reads the preview. */
function checkLanding({ state, plan }: Rollout, toStep: number | undefined): void {
  const { step } = statusOf(state, plan);
  if (toStep === undefined || toStep === step) return;
  throw new PushpaceError('conflict', `That would now land on step ${step} and not ${toStep}, so nothing was changed`);
}

/** Only `clear` lifts the limit of an aborted rollout. Another `grow` puts its own in place of it. */
function checkLimitStays(before: Rollout | undefined, plan: RolloutPlan): void {
  if (ceilingOf(before) === undefined || plan.use === 'grow') return;
  throw new PushpaceError(
    'conflict',
    'The aborted rollout still limits the rate, and this one would lift that. Clear it first',
  );
}

/** The history lags by some seconds, and a minute that has just begun looks quiet, so the live rates count too. */
async function readRecentRps(context: Context): Promise<number> {
  const { nowMs, workers, pace } = await readFleetState(context);
  const { peakPerMinute } = totalsOf(await readUsage(context.scope, nowMs - recentDays * dayMs, nowMs));
  const lastMinute = sentBetween(pace?.quota.history ?? [], nowMs - minuteMs, nowMs);
  const now = workers.reduce((sum, { report }) => sum + report.sentPerSecond, 0);
  return Math.max(now, lastMinute / 60, peakPerMinute / 60);
}

export function rolloutOperations(context: Context) {
  const { scope } = context;
  const read = async () =>
    ((await readDocuments(scope.db.sql, scope)).rollout as Rollout | null | undefined) ?? undefined;

  async function change(
    audited: Omit<Change, 'subject'>,
    next: (rollout: Rollout | undefined, nowMs: number) => Rollout,
  ): Promise<RolloutView> {
    let events: RolloutEvent[] = [];
    const rollout = await changeDocument<Rollout>(scope, 'rollout', async (before, nowMs, trx) => {
      const after = next(before ?? undefined, nowMs);
      events = eventsSince(after.state, before?.state.history.at(-1)?.seq ?? 0);
      await addRolloutEvents(trx, scope, events);
      await context.audit(trx, { ...audited, subject: context.project });
      return after;
    });
    context.engine?.wake();
    for (const event of events) context.emit({ type: 'rollout', event });
    return rolloutView(rollout, (await readFleetState(context)).workers);
  }

  async function previewRollout(plan: unknown, options: { allowUnsafe?: boolean } = {}): Promise<RolloutPlan> {
    const { checkPlan, startingFrom } = await import('../../policy/rollout/plan.js');
    const given = withoutProxyLogin(checkPlan(plan, options));
    return given.fromRps === undefined ? startingFrom(given, await readRecentRps(context)) : given;
  }

  return {
    previewRollout,

    async rollout(): Promise<RolloutView | undefined> {
      const { rollout, workers } = await readFleetState(context);
      return rollout && rolloutView(rollout, workers);
    },

    /** `plan` is a plan file's JSON. */
    async startRollout(plan: unknown, options: { allowUnsafe?: boolean } = {}): Promise<RolloutView> {
      const checked = await previewRollout(plan, options);
      checkProxyLogin(plan as RolloutPlan, context.settings);
      const salt = context.random().toString(36).slice(2);
      const details = { use: checked.use, targetRps: checked.targetRps };
      return change({ action: 'startRollout', details }, (before, nowMs) => {
        const state = transition(before?.state, checked, 'start', nowMs);
        checkLimitStays(before, checked);
        return { plan: checked, salt, state };
      });
    },

    async steerRollout(command: Exclude<RolloutCommand, 'start'>, options: SteeringOptions = {}): Promise<RolloutView> {
      const { fromStep, toStep } = readOptions('an option of a command to a rollout', steeringOptions, options);
      return change({ action: 'steerRollout', details: { command } }, (before, nowMs) => {
        if (!before) throw new PushpaceError('not-found', 'There is no rollout. Start one first');
        checkStep(before, fromStep);
        const after = { ...before, state: transition(before.state, before.plan, command, nowMs) };
        checkLanding(after, toStep);
        return after;
      });
    },

    /** Forgets a rollout that is done or aborted, and with it its route and its limit. */
    async clearRollout(): Promise<void> {
      await changeDocument<Rollout | null>(scope, 'rollout', async (before, _nowMs, trx) => {
        if (before && isActive(before.state))
          throw new PushpaceError('conflict', 'The rollout is under way. Abort it first');
        if (before) await context.audit(trx, { action: 'clearRollout', subject: context.project });
        return null;
      });
      context.engine?.wake();
    },

    /** Whether each key (a token, or a user's id) is on the new path yet. With no rollout, none is. */
    async onNewPath(keys: string[]): Promise<boolean[]> {
      const grant = context.engine?.grant;
      const rollout = grant && scope.db.now() - grant.pace.atMs < grantLifeMs ? grant.rollout : await read();
      const share = rollout ? shareOf(rollout.state, rollout.plan) : 0;
      return keys.map((key) => onNewPath(rollout?.salt ?? '', key, share));
    },
  };
}
