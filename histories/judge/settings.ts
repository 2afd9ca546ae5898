// The quota, the ramp and the ceiling that the fleet says it has, as docs/pacing.md gives them.
import { kindOf } from './answers.js';
import type { Call, Request } from './evidence.js';
import type { Check, Facts } from './facts.js';
import { ceilingOf, defaultQuotaPerMinute } from './rates.js';
import type { Pace } from './readings.js';
import { hourMs, minuteMs } from './schedule.js';
import { controlChanges } from './timing.js';

const defaultRampMs = 60_000;

/** Nothing, if a worker or a setting has changed too lately. */
function statedAt(call: Call, facts: Facts): Omit<Pace, 'ceiling'> | undefined {
  const { lives, terms } = facts.evidence;
  const span = { fromMs: call.fromMs - 2 * terms.renewMs - 100, toMs: call.toMs };
  const present = lives.filter(({ fromMs, toMs }) => fromMs <= span.toMs && toMs >= span.fromMs);
  const [set, another] = facts.doubts.valuesDuring(null, controlChanges(facts, 'quotaPerMinute'), span);
  if (another !== undefined || present.some(({ working }) => working.fromMs > span.fromMs || working.toMs < span.toMs))
    return undefined;
  const quotas = present.flatMap(({ quotaPerMinute }) => quotaPerMinute ?? []);
  const ramps = present.flatMap(({ rampMs }) => rampMs ?? []);
  return {
    quotaPerMinute: set ?? (quotas.length > 0 ? Math.min(...quotas) : defaultQuotaPerMinute),
    rampMs: ramps.length > 0 ? Math.max(...ramps) : defaultRampMs,
  };
}

const quotaIn = ({ body }: Request) => Number(/"quota_limit_value":"(\d+)"/.exec(body)?.[1]);

/** The bounds of the ceiling, for a fleet that sends far too little to have used up the quota by itself. */
function ceilingAfter(refusals: Request[], quotaPerMinute: number, atMs: number): [number, number] {
  const whole = ceilingOf(quotaPerMinute);
  const [first] = refusals;
  if (!first || quotaIn(first) <= quotaPerMinute) return [whole, whole];
  if (refusals.some((one) => one.atMs > first.atMs + 1000)) return [0.3 ** refusals.length * whole, whole];
  const risen = 1.07 ** Math.max(0, (atMs - first.atMs - (first.retryAfterMs ?? minuteMs)) / minuteMs - 1);
  return [Math.min(whole, 0.3 * whole * risen), Math.min(whole, (0.3 * quotaPerMinute * risen) / 60)];
}

export const settingsAreTheFleets: Check = {
  promise:
    "The fleet's quota, ramp and ceiling follow its controls, its workers and FCM's 429s, and each change is logged",
  *breaches(facts) {
    const { paces, requests, notices, lives } = facts.evidence;
    let before: { call: Call; stated: Omit<Pace, 'ceiling'> } | undefined;
    for (const call of paces) {
      const stated = statedAt(call, facts);
      if (!call.answer || !stated) continue;
      const refusals = requests.filter((request) => kindOf(request) === 'quota' && request.atMs < call.toMs);
      const recent = refusals.filter(({ atMs }) => call.toMs - atMs < 6 * hourMs);
      const quota = Math.min(stated.quotaPerMinute, ...recent.map(quotaIn));
      const [least, most] = ceilingAfter(recent, quota, call.toMs);
      const { quotaPerMinute, rampMs, ceiling } = call.answer;
      if (quotaPerMinute !== quota || rampMs !== stated.rampMs || ceiling < 0.995 * least || ceiling > 1.005 * most)
        yield {
          detail: `at @${call.toMs} they are ${quotaPerMinute}, ${rampMs} ms and ${ceiling}, in place of ${quota}, ${stated.rampMs} ms and ${least}`,
        };

      const sinceMs = before?.call.fromMs ?? 0;
      const wasWatched = lives.some(({ working }) => working.fromMs < sinceMs && working.toMs > call.toMs);
      for (const setting of ['quotaPerMinute', 'rampMs'] as const) {
        const isLogged = notices.some(
          (one) =>
            one.type === 'setting-changed' &&
            one.atMs > sinceMs &&
            one.setting === setting &&
            one.value === stated[setting],
        );
        if (wasWatched && before?.stated[setting] !== stated[setting] && !isLogged)
          yield { detail: `nobody logged that ${setting} had become ${stated[setting]}` };
      }
      before = { call, stated };
    }
  },
};
