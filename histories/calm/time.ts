// Time passes in rounds. All steps come in a round's first minutes, and every due time and deadline falls between two
// rounds, so none is ever close to a step.
import { dayMs, minuteMs } from '../judge/schedule.js';
import type { Model } from '../model/state.js';

const roundMs = 22 * minuteMs;
/** With a takeover, the steps of a round then end within four minutes. */
const lastStepMs = 2.5 * minuteMs;

/** Before the next round, or the one after. */
export const startsAfterMs = [12 * minuteMs, 12 * minuteMs, 34 * minuteMs];
/** The zone east of UTC is exactly this many rounds ahead. */
export const roundsBetweenZones = 15;
/** A night lasts for this round, or for the next. */
export const nightsAfterMinutes = [-11, 11];
export const nightMinutes = 22;
/** Before a first retry, or between that and the second. */
export const lifetimesMs = [7 * minuteMs, 27 * minuteMs, 27 * minuteMs];
export const capPeriodsMs = [10 * minuteMs, 60 * minuteMs, 24 * 60 * minuteMs];
/** They pass the 12 hours of the rule for reruns, and a single send's day. */
export const roundsInLongWaits = [36, 70];
/** By then a dead worker's rows have been taken over, and its hold on a cap's allowance has ended. */
export const takeoverMs = 70_000;

export const roundStartMs = ({ nowMs, terms }: Model, later = 0): number =>
  nowMs - ((nowMs - terms.startMs) % roundMs) + later * roundMs;

export const isRoundOver = (model: Model): boolean => model.nowMs - roundStartMs(model) > lastStepMs;

export const minuteOfDay = (atMs: number): number => Math.floor((atMs % dayMs) / minuteMs);

/** The zone east of UTC then starts before the next round. */
export function localStart(model: Model) {
  const atMs = roundStartMs(model, roundsBetweenZones) + (startsAfterMs[0] as number);
  // What states its tags would have no one place in their order.
  return { atLocalMinute: minuteOfDay(atMs), atLocalDay: Math.floor(atMs / dayMs), tagged: undefined };
}
