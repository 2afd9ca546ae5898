import { PushpaceError } from '../contract/errors.js';
import type { Rollout } from '../engine/lease.js';
import {
  eventsSince,
  isActive,
  onNewPath,
  type RolloutCommand,
  type RolloutEvent,
  type RolloutPlan,
  type RolloutStatus,
  shareOf,
  statusOf,
  transition,
} from '../policy/rollout/index.js';
import { changeDocument, readDocuments } from '../store/scope.js';
import { addRolloutEvents } from '../store/webhook-outbox.js';
import type { Context } from './context.js';

export interface RolloutView extends RolloutStatus {
  /** With any password in its route hidden. */
  plan: RolloutPlan;
}

export function rolloutView({ state, plan }: Rollout): RolloutView {
  const route = plan.route && { ...plan.route, proxy: plan.route.proxy && new URL(plan.route.proxy).origin };
  return { ...statusOf(state, plan), plan: { ...plan, route } };
}

export function rolloutOperations(context: Context) {
  const { scope } = context;
  const read = async () =>
    ((await readDocuments(scope.db.sql, scope)).rollout as Rollout | null | undefined) ?? undefined;

  async function change(next: (rollout: Rollout | undefined, nowMs: number) => Rollout): Promise<RolloutView> {
    let events: RolloutEvent[] = [];
    const rollout = await changeDocument<Rollout>(scope, 'rollout', async (before, nowMs, trx) => {
      const after = next(before ?? undefined, nowMs);
      events = eventsSince(after.state, before?.state.history.at(-1)?.seq ?? 0);
      await addRolloutEvents(trx, scope, events);
      return after;
    });
    context.engine?.wake();
    for (const event of events) context.emit({ type: 'rollout', event });
    return rolloutView(rollout);
  }

  return {
    async rollout(): Promise<RolloutView | undefined> {
      const rollout = await read();
      return rollout && rolloutView(rollout);
    },

    /** `plan` is a plan file's JSON. */
    async startRollout(plan: unknown, options: { allowUnsafe?: boolean } = {}): Promise<RolloutView> {
      const checked = (await import('../policy/rollout/plan.js')).checkPlan(plan, options);
      const salt = context.random().toString(36).slice(2);
      return change((before, nowMs) => ({
        plan: checked,
        salt,
        state: transition(before?.state, checked, 'start', nowMs),
      }));
    },

    steerRollout: (command: Exclude<RolloutCommand, 'start'>): Promise<RolloutView> =>
      change((before, nowMs) => {
        if (!before) throw new PushpaceError('not-found', 'There is no rollout. Start one first');
        return { ...before, state: transition(before.state, before.plan, command, nowMs) };
      }),

    /** Forgets a rollout that is done or aborted, and with it its route and its ceiling. */
    async clearRollout(): Promise<void> {
      await changeDocument<Rollout | null>(scope, 'rollout', (before) => {
        if (before && isActive(before.state))
          throw new PushpaceError('conflict', 'The rollout is under way. Abort it first');
        return null;
      });
      context.engine?.wake();
    },

    /** Whether each key (a token, or a user's id) is on the new path yet. With no rollout, none is. */
    async onNewPath(keys: string[]): Promise<boolean[]> {
      const grant = context.engine?.grant;
      const rollout = grant && scope.db.now() - grant.pace.atMs < 2000 ? grant.rollout : await read();
      const share = rollout ? shareOf(rollout.state, rollout.plan) : 0;
      return keys.map((key) => onNewPath(rollout?.salt ?? '', key, share));
    },
  };
}
