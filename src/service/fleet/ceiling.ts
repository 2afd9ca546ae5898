// The quota and the ceiling in force, and why they are what they are.
import type { Overview } from '../../contract/overview.js';
import type { Settings } from '../../contract/settings.js';
import { fleetSettings, statedBy } from '../../engine/lease/fleet-settings.js';
import { ceilingOf } from '../../engine/lease/rollout.js';
import { quotaInForce } from '../../policy/quota.js';
import { envelopeOf } from '../../policy/ramp.js';
import type { FleetState } from './fleet-state.js';

type CeilingView = Pick<Overview, 'quotaPerMinute' | 'quotaSource' | 'rampMs' | 'ceiling' | 'ceilingWhy'>;

const figure = (value: number) => Math.round(value).toLocaleString('en-US');

/** With no worker, it is what this process would meet if it began to send. */
export function ceilingView({ nowMs, workers, controls, rollout, pace }: FleetState, settings: Settings): CeilingView {
  const live = workers.length > 0 ? pace : undefined;
  const processes = live ? workers.map(({ report }) => report) : [statedBy(settings)];
  const { quotaPerMinute: stated, rampMs } = fleetSettings(processes, controls);
  const corrected = pace ? quotaInForce(pace.quota, stated.value, nowMs) : stated.value;
  const quotaPerMinute = live?.quotaPerMinute ?? corrected;
  const ceiling = live?.ceiling ?? envelopeOf(quotaPerMinute, rampMs.value).ceiling;
  const rolloutCeiling = ceilingOf(rollout);

  const reasons: string[] = [];
  if (corrected < stated.value)
    reasons.push(
      `FCM says that the quota is ${figure(corrected)} a minute, and not ${figure(stated.value)} (${stated.source}).`,
    );
  if (live?.contended)
    reasons.push('Another sender uses part of the quota, so the ceiling is lowered to what is left.');
  if (rolloutCeiling !== undefined && rolloutCeiling < ceiling)
    reasons.push(`The rollout keeps all but urgent messages to ${figure(rolloutCeiling)} a second.`);
  return {
    quotaPerMinute,
    quotaSource: corrected < stated.value ? 'stated by FCM' : stated.source,
    rampMs: rampMs.value,
    ceiling,
    ceilingWhy: reasons.join(' ') || undefined,
  };
}
