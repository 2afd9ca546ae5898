// The settings that change while the fleet runs: the pause, the quota and the blackouts.

import { isDeepStrictEqual } from 'node:util';
import type { ControlsChange, ControlsView } from '../../contract/overview.js';
import { readQuota } from '../../contract/settings.js';
import { type Blackout, blackouts, checkKeys, flag, optional } from '../../contract/values.js';
import { type Controls, changeDocument } from '../../store/scope.js';
import type { Context } from '../context.js';

const changeable = ['paused', 'quotaPerMinute', 'blackouts', 'addBlackouts', 'removeBlackouts'];

export const controlsView = ({ paused = false, quota, blackouts = [] }: Controls): ControlsView => ({
  paused,
  quotaPerMinute: quota?.perMinute ?? null,
  blackouts,
});

const without = (all: Blackout[], some: Blackout[]) =>
  all.filter((one) => !some.some((other) => isDeepStrictEqual(one, other)));

/** For the audit log: the new value of each setting that differs, and the blackouts that came or went. */
function changesBetween(before: ControlsView, after: ControlsView) {
  const added = without(after.blackouts, before.blackouts);
  const removed = without(before.blackouts, after.blackouts);
  return {
    paused: after.paused === before.paused ? undefined : after.paused,
    quotaPerMinute: after.quotaPerMinute === before.quotaPerMinute ? undefined : after.quotaPerMinute,
    addedBlackouts: added.length > 0 ? added : undefined,
    removedBlackouts: removed.length > 0 ? removed : undefined,
  };
}

/** Null unsets the quota, and `undefined` leaves it as it is. */
function quotaAfter(
  given: ControlsChange['quotaPerMinute'],
  before: Controls['quota'],
  nowMs: number,
): Controls['quota'] {
  if (given === null) return undefined;
  const perMinute = optional('quotaPerMinute', given, readQuota);
  return perMinute === undefined ? before : { perMinute, setAtMs: nowMs };
}

function blackoutsAfter(change: ControlsChange, before: Blackout[] = []): Blackout[] {
  const base = optional('blackouts', change.blackouts, blackouts) ?? before;
  const added = optional('addBlackouts', change.addBlackouts, blackouts) ?? [];
  const removed = optional('removeBlackouts', change.removeBlackouts, blackouts) ?? [];
  // One that is added again replaces itself, so a request can be repeated.
  return blackouts([...without(base, [...removed, ...added]), ...added]);
}

export function controlOperations(context: Context) {
  const { scope, project } = context;
  return {
    /** Every process on the store follows within two seconds. */
    async setControls(change: ControlsChange): Promise<ControlsView> {
      checkKeys('a setting that can change while running', change, changeable);
      const controls = await changeDocument<Controls>(scope, 'controls', async (before = {}, nowMs, trx) => {
        const after = {
          paused: optional('paused', change.paused, flag) ?? before.paused,
          blackouts: blackoutsAfter(change, before.blackouts),
          quota: quotaAfter(change.quotaPerMinute, before.quota, nowMs),
        };
        const details = changesBetween(controlsView(before), controlsView(after));
        await context.audit(trx, { action: 'setControls', subject: project, details });
        return after;
      });
      context.engine?.wake();
      return controlsView(controls);
    },
  };
}
