// The dead list, as docs/campaigns.md gives it.
import { saysDead } from './answers.js';
import { mayBeErased } from './erasure.js';
import type { Evidence, Span } from './evidence.js';
import type { Check, Facts } from './facts.js';
import { isInstallationId } from './lists.js';
import { dayMs } from './schedule.js';

/** A little under the 90 days for which a dead token is remembered. */
const rememberedMs = 80 * dayMs;

const covers = ({ targets }: { targets?: string[] }, target: string) => targets?.includes(target) ?? true;

/** Whether the store surely listed this token as dead throughout this time. */
export function wasKnownDead(
  target: string,
  { fromMs, toMs }: Span,
  { reports, forgotten, erasures, clearings }: Evidence,
): boolean {
  // An installation ID is never skipped, since the app may register under it again.
  return (
    !isInstallationId(target) &&
    forgotten.length === 0 &&
    erasures.every(({ call }) => call.fromMs > toMs) &&
    clearings.every((one) => one.call.fromMs > toMs || !covers(one, target)) &&
    reports.some(
      (one) =>
        one.result.outcome === 'dead' && one.target === target && one.atMs < fromMs && toMs - one.atMs < rememberedMs,
    )
  );
}

/** FCM has called it dead, and it was not surely cleared or erased between the recording of that and this time. */
export function mayBeListedDead(target: string, atMs: number, facts: Facts): boolean {
  const { evidence, doubts } = facts;
  const removals = [
    ...evidence.clearings.filter((one) => covers(one, target)),
    ...evidence.erasures.filter(({ names }) => names.includes(target)),
  ].filter(({ call }) => doubts.tookEffect(call) && call.toMs < atMs);
  const isRemoved = (recordedByMs: number) => removals.some(({ call }) => recordedByMs < call.fromMs);
  return [...facts.deliveries].some(
    (one) =>
      one.target === target &&
      one.allRequests.some(saysDead) &&
      (evidence.forgotten.length > 0 || one.rows.length === 0 || !one.rows.every((row) => isRemoved(row.settledByMs))),
  );
}

export const noLiveTokenIsDead: Check = {
  promise: 'The dead tokens are those that FCM called dead',
  *breaches(facts) {
    const { evidence, deliveries, last } = facts;
    for (const { atMs, deadTokens } of evidence.readings)
      for (const token of deadTokens)
        if (!mayBeListedDead(token, atMs, facts)) yield { detail: `${token} is listed as dead at @${atMs}` };
    for (const { target, rows, requests } of deliveries) {
      const diedAtMs = requests.find(saysDead)?.atMs;
      if (diedAtMs === undefined || !rows.some(({ result }) => result?.outcome === 'dead')) continue;
      const mayBeGone =
        target.startsWith('topic:') ||
        last.atMs - (evidence.requests[0]?.atMs ?? 0) > rememberedMs ||
        mayBeErased(target, facts) ||
        evidence.clearings.some((one) => covers(one, target) && one.call.toMs >= diedAtMs);
      if (!mayBeGone && !last.deadTokens.includes(target))
        yield { detail: `${target} ended as dead, and is not listed`, requests };
    }
  },
};
