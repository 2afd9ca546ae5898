// The local dates on which earlier runs of a daily job reach each zone, so that the next run gives it the next date.
import type { CampaignRecord, CampaignSpec } from '../../store/campaigns/campaigns.js';
import type { CheckedRequest } from './request.js';

/** Dates such as `2027-03-01`, by zone. */
export type TakenDates = Record<string, string[]>;

/** Whether an earlier run's dates bear on this request's: it names no date itself, and the time of day is the same. */
export function sharesLocalTime({ atLocal }: CheckedRequest, { local }: CampaignSpec): boolean {
  return atLocal !== undefined && atLocal.date === undefined && atLocal.minuteOfDay === local?.minuteOfDay;
}

/** A run that is cancelled, or is about to be, has taken only the dates that had come before it stopped. */
export function addTakenDates(
  taken: TakenDates,
  { zones }: CheckedRequest,
  run: { earlier: CampaignRecord; spec: CampaignSpec; cancelled: boolean },
): void {
  const { local } = run.spec;
  if (!local || !zones) return;
  for (const [zone, date] of Object.entries(local.datesByZone)) {
    if (run.cancelled && zones.localTimeMs(zone, date, local.minuteOfDay) > run.earlier.activeAtMs) continue;
    taken[zone] = [...(taken[zone] ?? []), date];
  }
}
