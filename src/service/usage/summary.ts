import { readOptions } from '../../contract/declare.js';
import { type Usage, type UsageDay, type UsageOptions, usageOptions } from '../../contract/usage.js';
import { quotaConditions, shareOf, sumOfDays, totalsOf } from '../../policy/usage.js';
import { breathe } from '../../store/database.js';
import { readUsage } from '../../store/fleet/usage.js';
import type { Context } from '../context.js';
import { readConditions, readFleetState } from '../fleet/fleet-state.js';
import { fcmQuotaOf } from './fcm-quota.js';

const dayMs = 24 * 60 * 60_000;
const startOfDay = (ms: number) => Math.floor(ms / dayMs) * dayMs;
const nameOfDay = (ms: number) => new Date(ms).toISOString().slice(0, 10);

export function usageOperations(context: Context) {
  const { scope, project, destination } = context;
  const minutesOfDay = (startMs: number) => readUsage(scope, startMs, startMs + dayMs);

  return {
    async usage(options: UsageOptions = {}): Promise<Usage> {
      const asked = readOptions('an option of the usage history', usageOptions, options);
      const { nowMs, quotaPerMinute: pacedToPerMinute } = await readConditions(context);
      const quota = fcmQuotaOf(await readFleetState(context), context.settings);
      const fromMs = startOfDay(nowMs) - ((asked.days ?? 30) - 1) * dayMs;
      const days: UsageDay[] = [];
      // A day at a time, so that sending goes on meanwhile.
      for (let startMs = fromMs; startMs <= nowMs; startMs += dayMs) {
        days.push({ day: nameOfDay(startMs), ...totalsOf(await minutesOfDay(startMs)) });
        await breathe();
      }
      const totals = sumOfDays(days);
      const conditions = quotaConditions(days);
      const shownMs = asked.day ?? startOfDay(totals.peakAtMs ?? nowMs);
      return {
        project,
        destination,
        fromMs,
        toMs: nowMs,
        quotaPerMinute: quota.perMinute,
        quotaSource: quota.source,
        pacedToPerMinute,
        ...totals,
        clientErrorShare: shareOf(totals.clientErrors, totals),
        quietWindowShare: shareOf(totals.inQuietWindows, totals),
        conditionsMet: conditions.every(({ met }) => met),
        conditions,
        days,
        day: nameOfDay(shownMs),
        minutes: await minutesOfDay(shownMs),
      };
    },
  };
}
