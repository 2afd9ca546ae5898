// The day on which a campaign in local time reaches a zone, as docs/campaigns.md gives it.
import { overlap } from './doubts.js';
import type { Launch } from './evidence.js';
import type { Check } from './facts.js';
import { dayMs, hasMissed, hourMs, minuteMs } from './schedule.js';

/** The start of each run in this zone, in order. */
function startsOf(runs: Launch[], offsetMinutes: number): number[] {
  const taken: number[] = [];
  return runs.map(({ order, call }) => {
    const fromMs = Math.max(call.toMs, order.atMs ?? 0);
    const timeMs = ((order.atLocalMinute ?? 0) - offsetMinutes) * minuteMs;
    const known = order.again ? [] : taken;
    let atMs = Math.floor(fromMs / dayMs - 2) * dayMs + timeMs;
    while (known.includes(atMs) || fromMs - atMs >= (known.includes(atMs - dayMs) ? 3 : 1) * hourMs) atMs += dayMs;
    taken.push(atMs);
    return Math.max(atMs, fromMs);
  });
}

export const dailyJobsKeepTheirDays: Check = {
  promise: 'A daily job reaches each zone once a day, up to three hours late if it would miss a day',
  *breaches({ evidence, deliveries }) {
    const { launches, forgotten, steerings, deletions, erasures, amendments, controls, rollouts, requests } = evidence;
    const { suppressions, capChanges, terms, silences } = evidence;
    const others = [
      forgotten,
      steerings,
      deletions,
      erasures,
      amendments,
      controls,
      rollouts,
      suppressions,
      capChanges,
    ];
    if (others.some(({ length }) => length > 0) || requests.some(({ status }) => status !== 200)) return;
    if (terms.approveAbove !== undefined || terms.rampMs > 0) return;
    for (const { message, rows } of deliveries) {
      const runs = launches.filter(({ order }) => order.message === message);
      const isPlain = ({ order, call }: Launch, index: number) =>
        call.answer?.resumed === false &&
        call.toMs - call.fromMs < 1000 &&
        call.fromMs > (runs[index - 1]?.call.toMs ?? 0) &&
        order.atLocalMinute !== undefined &&
        [order.atLocalDay, order.night, order.dryRun, order.rate, order.spreadMs].every((one) => one === undefined) &&
        'people' in order.to &&
        order.to.people.length <= 10;
      if (runs.length < 2 || !runs.every(isPlain)) continue;
      for (const { name, campaign, offsetMinutes, result } of rows) {
        if (!campaign || !result?.sentAt || result.maybeSent) continue;
        const { order } = campaign.launch;
        const job = runs.filter(
          (run) =>
            run.order.atLocalMinute === order.atLocalMinute &&
            JSON.stringify(run.order.to) === JSON.stringify(order.to),
        );
        if (runs.some((run) => !job.includes(run) && run.order.atLocalMinute === order.atLocalMinute && !run.order.id))
          continue;
        const startMs = startsOf(job, offsetMinutes)[job.indexOf(campaign.launch)] ?? 0;
        const wasAwake = !silences.some((silence) =>
          overlap(silence, { fromMs: startMs, toMs: startMs + terms.renewMs }),
        );
        const lateMs = Date.parse(result.sentAt) - startMs;
        if (lateMs < -2000 || (wasAwake && lateMs > 20 * hourMs))
          yield { detail: `${name} was due at @${startMs}, and went at @${startMs + lateMs}` };
      }
    }
  },
};

export const missedDatesAreRefused: Check = {
  promise: 'A campaign whose date every zone has missed is refused',
  *breaches({ evidence: { launches }, campaigns }) {
    for (const { launch, status } of campaigns) {
      const { order, call } = launch;
      if (!('people' in order.to) || launches.find((one) => one.order.message === order.message) !== launch) continue;
      if (
        status.expired > 0 &&
        order.to.people.every(({ offsetMinutes }) => hasMissed(order, offsetMinutes, call.fromMs - 1000))
      )
        yield { detail: `"${status.id}" was launched at @${call.toMs}` };
    }
  },
};
