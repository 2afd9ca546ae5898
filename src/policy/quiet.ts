import type { Blackout } from '../contract/values.js';

const quarterHourMs = 15 * 60_000;
const eitherSideMs = 2 * 60_000;
/** Sending stops this much early, so that a request on its way does not land inside the window. */
const marginMs = 500;

/** Campaigns up to this size make no spike, and are never held. */
export const smallCampaignSize = 1000;

/** The quiet window that holds `nowMs`, or else the next one. Every zone's quarter hours are UTC's. */
export function quietWindowFrom(nowMs: number): { fromMs: number; toMs: number } {
  const quarterMs = (Math.floor((nowMs - eitherSideMs) / quarterHourMs) + 1) * quarterHourMs;
  return { fromMs: quarterMs - eitherSideMs, toMs: quarterMs + eitherSideMs };
}

/** When bulk may go again, if a quiet window holds it now. */
export function quietUntilMs(nowMs: number): number | undefined {
  const { fromMs, toMs } = quietWindowFrom(nowMs);
  return nowMs >= fromMs - marginMs ? toMs : undefined;
}

/** The strictest blackout in force. */
export function blackoutAt(blackouts: readonly Blackout[], nowMs: number): Blackout | undefined {
  let strictest: Blackout | undefined;
  for (const blackout of blackouts) {
    const inForce = nowMs >= blackout.fromMs - marginMs && nowMs < blackout.toMs;
    if (inForce && blackout.share < (strictest?.share ?? 1)) strictest = blackout;
  }
  return strictest;
}

/** When bulk may next go faster than this blackout allows. Others that overlap it, and are as strict, prolong it. */
export function blackoutEndMs(blackouts: readonly Blackout[], { share, toMs }: Blackout): number {
  let endMs = toMs;
  for (const other of blackouts.toSorted((a, b) => a.fromMs - b.fromMs))
    if (other.share <= share && other.fromMs - marginMs <= endMs) endMs = Math.max(endMs, other.toMs);
  return endMs;
}
