// Running a command again sends nothing twice, and undoes nothing that a person decided.
import type { CampaignOrder } from './evidence.js';
import type { Campaign, Check, Facts } from './facts.js';
import { hourMs, minuteMs } from './schedule.js';
import { pauseChanges } from './timing.js';

const sameJobForMs = 12 * hourMs;
const sameDataForMs = 10 * minuteMs;
const nextDayMs = 22 * hourMs;

const isResend = ({ to }: CampaignOrder) => 'campaign' in to;

/** Whether a resend takes the rows that may have been sent, since it replaces what they show. */
export const replacesOnScreen = (resend: CampaignOrder, source: CampaignOrder): boolean =>
  resend.message === source.message && resend.displayed && !resend.atMostOnce && !source.atMostOnce;

/** Whether a later day's run of its job can have cancelled what was left of it. */
export function mayBeReplaced({ evidence, doubts }: Facts, { launch, status }: Campaign): boolean {
  return evidence.launches.some(
    ({ order, call }) =>
      order.message === launch.order.message &&
      !isResend(order) &&
      doubts.mayHaveTakenEffect(call) &&
      !call.answer?.resumed &&
      call.toMs - status.createdAtMs >= nextDayMs,
  );
}

export const resendsReplace: Check = {
  promise: 'A correction, or a resend of the same message, replaces the first on screen',
  *breaches({ evidence, campaigns, deliveries }) {
    if (evidence.forgotten.length > 0) return;
    for (const { name, message, allRequests: requests } of deliveries) {
      const originals = campaigns.filter(
        ({ launch, corrects }) => launch.order.message === message && !isResend(launch.order) && !corrects,
      );
      if (originals.length === 1 && new Set(requests.map(({ tag }) => tag)).size > 1)
        yield { detail: `${name} was sent with several tags`, requests };
    }
  },
};

/** Half or more of the later campaign's people are in the earlier one. */
function sharesAudience(later: Campaign, earlier: Campaign): boolean {
  const sendable = ({ results }: Campaign) =>
    results.filter(({ outcome }) => outcome !== 'skipped').map(({ target }) => target);
  const before = new Set(sendable(earlier));
  const now = sendable(later);
  const shared = now.filter((target) => before.has(target)).length;
  return shared > 0 && shared >= later.results.length / 2;
}

export const aJobIsSentOnce: Check = {
  promise: 'The same job is not started twice',
  *breaches(facts) {
    const campaigns = facts.campaigns.filter(({ corrects }) => !corrects);
    for (const later of campaigns) {
      const { message, again, dryRun, displayed } = later.launch.order;
      if (again || dryRun || isResend(later.launch.order)) continue;
      for (const earlier of campaigns) {
        const { id, state, createdAtMs, activeAtMs } = earlier.status;
        const ageMs = later.status.createdAtMs - createdAtMs;
        if (earlier === later || earlier.launch.order.message !== message || ageMs < 0 || ageMs >= sameJobForMs)
          continue;
        // Of two in one millisecond, either may be the later.
        if (ageMs === 0 && (earlier.launch.order.again || !sharesAudience(earlier, later))) continue;
        // A run whose rows had all expired had ended then, even if the store counted them only later.
        const { atMs = createdAtMs, expiresMs = Number.POSITIVE_INFINITY } = earlier.launch.order;
        const endedAtMs = Math.min(activeAtMs, atMs + expiresMs - sameDataForMs);
        const isPaused = facts.doubts
          .possibleValues(false, pauseChanges(facts, id), {
            process: later.launch.call.process,
            atMs: later.launch.call.fromMs,
          })
          .every(Boolean);
        const stopped = state === 'cancelled' || (isPaused && activeAtMs > later.status.createdAtMs);
        const reachedNobody =
          atMs + expiresMs <= later.launch.call.toMs + (createdAtMs - earlier.launch.call.fromMs) &&
          (facts.evidence.forgotten.length > 0 ||
            earlier.results.every(
              ({ outcome, maybeSent }) => !maybeSent && (outcome === 'expired' || outcome === 'skipped'),
            ));
        const stillBars =
          stopped || (!reachedNobody && (displayed || later.status.createdAtMs - endedAtMs < sameDataForMs));
        if (stillBars && sharesAudience(later, earlier))
          yield { detail: `"${later.status.id}" repeats "${id}" (${state}), ${ageMs / 1000} s after it` };
      }
    }
  },
};

export const dailyJobsRun: Check = {
  promise: 'A launch is refused only for an earlier job that bars it',
  *breaches({ evidence, campaigns }) {
    for (const { order, call } of evidence.launches) {
      if (call.error !== 'barred' || evidence.forgotten.length > 0) continue;
      const barred = campaigns.some(({ launch, status }) => {
        const recent =
          call.fromMs - status.createdAtMs < sameJobForMs || call.fromMs - status.activeAtMs < sameDataForMs;
        return (
          launch.order.message === order.message &&
          (recent || order.id !== undefined || order.atLocalDay !== undefined || isResend(order))
        );
      });
      if (!barred) yield { detail: `${order.message} was refused at @${call.toMs}` };
    }
  },
};

export const decisionsStand: Check = {
  promise: 'A pause stands until a resume, and a cancel for good',
  *breaches(facts) {
    const { evidence, doubts } = facts;
    for (const { atMs, campaigns } of evidence.rests) {
      for (const { id, state } of campaigns) {
        const paused = pauseChanges(facts, id).filter(({ call }) => call.toMs <= atMs);
        const standing = paused.some(
          (pause) =>
            pause.value &&
            doubts.tookEffect(pause.call) &&
            !paused.some(({ value, call }) => !value && call.toMs >= pause.call.fromMs),
        );
        if (standing && state === 'running') yield { detail: `"${id}" is running at @${atMs}` };
        const cancelled = evidence.steerings.some(
          ({ campaign, call }) => campaign === id && call.answer?.state === 'cancelled' && doubts.tookEffect(call),
        );
        if (cancelled && state !== 'cancelled') yield { detail: `"${id}" was cancelled, and is ${state} at @${atMs}` };
      }
    }
  },
};
