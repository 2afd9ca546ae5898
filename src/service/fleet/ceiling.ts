// The quota and the ceiling in force, and why they are what they are.
import type { Overview } from '../../contract/overview.js';
import type { Settings } from '../../contract/settings.js';
import { fleetSettings, statedBy } from '../../engine/lease/fleet-settings.js';
import { ceilingOf } from '../../engine/lease/rollout.js';
import { quotaInForce } from '../../policy/quota.js';
import { envelopeOf } from '../../policy/ramp.js';
import type { Controls } from '../../store/scope.js';
import { formatCount } from '../../text/numbers.js';
import type { FleetState } from './fleet-state.js';

type CeilingView = Pick<
  Overview,
  'quotaPerMinute' | 'quotaSource' | 'rampMs' | 'ceiling' | 'ceilingWhy' | 'ifQuotaUnset'
>;

/** With no worker, it is what this process would meet if it began to send. */
export function ceilingView({ nowMs, workers, controls, rollout, pace }: FleetState, settings: Settings): CeilingView {
  const live = workers.length > 0 ? pace : undefined;
  const processes = live ? workers.map(({ report }) => report) : [statedBy(settings)];

  function quotaUnder(given: Controls) {
    const { quotaPerMinute: stated, rampMs } = fleetSettings(processes, given);
    const quotaPerMinute = pace ? quotaInForce(pace.quota, stated.value, nowMs) : stated.value;
    const quotaSource = quotaPerMinute < stated.value ? 'stated by FCM' : stated.source;
    const { ceiling } = envelopeOf(quotaPerMinute, rampMs.value);
    return { stated, rampMs: rampMs.value, quota: { quotaPerMinute, quotaSource, ceiling } };
  }

  const { stated, rampMs, quota } = quotaUnder(controls);
  const ceiling = live?.ceiling ?? quota.ceiling;
  const rolloutCeiling = ceilingOf(rollout);

  const reasons: string[] = [];
  if (quota.quotaPerMinute < stated.value)
    reasons.push(
      `FCM says that the quota is ${formatCount(quota.quotaPerMinute)} a minute, and not ${formatCount(stated.value)} (${stated.source}).`,
    );
  if (live?.contended)
    reasons.push('Another sender uses part of the quota, so the ceiling is lowered to what is left.');
  if (rolloutCeiling !== undefined && rolloutCeiling < ceiling)
    reasons.push(`The rollout keeps all but urgent messages to ${formatCount(rolloutCeiling)} a second.`);
  return {
    quotaPerMinute: live?.quotaPerMinute ?? quota.quotaPerMinute,
    quotaSource: quota.quotaSource,
    ifQuotaUnset: controls.quota && quotaUnder({ ...controls, quota: undefined }).quota,
    rampMs,
    ceiling,
    ceilingWhy: reasons.join(' ') || undefined,
  };
}
