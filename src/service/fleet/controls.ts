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

/** The new value of each setting that differs. */
function changedControls(before: Controls, after: Controls): Partial<ControlsView> {
  const old = controlsView(before);
  const entries = Object.entries(controlsView(after));
  return Object.fromEntries(
    entries.filter(([name, value]) => !isDeepStrictEqual(value, old[name as keyof ControlsView])),
  );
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
  const kept = base.filter((one) => ![...removed, ...added].some((other) => isDeepStrictEqual(one, other)));
  return blackouts([...kept, ...added]);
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
        await context.audit(trx, { action: 'setControls', subject: project, details: changedControls(before, after) });
        return after;
      });
      context.engine?.wake();
      return controlsView(controls);
    },
  };
}
