import type { Settings } from '../../contract/settings.js';
import { type FcmQuota, fcmQuota, noQuotaMemory } from '../../policy/quota.js';
import type { FleetState } from '../fleet/fleet-state.js';

type Known = Pick<FleetState, 'nowMs' | 'workers' | 'controls' | 'pace'>;

/** FCM's own quota, from all that the fleet and this process have been told of it. */
export function fcmQuotaOf({ nowMs, workers, controls, pace }: Known, settings: Settings): FcmQuota {
  const told = [
    settings.quotaPerMinute,
    controls.quota?.perMinute,
    ...workers.map(({ report }) => report.quotaPerMinute),
  ];
  return fcmQuota(
    pace?.quota ?? noQuotaMemory(),
    told.flatMap((quota) => quota ?? []),
    nowMs,
  );
}
