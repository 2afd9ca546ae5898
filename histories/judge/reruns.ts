// Running a command again sends nothing twice, and undoes nothing that a person decided.

import type { Change } from './doubts.js';
import type { Launch } from './evidence.js';
import { exclusionsOf } from './exclusions.js';
import type { Campaign, Check, Facts } from './facts.js';
import { byTarget, passesFilter } from './lists.js';
import type { CampaignOrder } from './orders.js';
import { dayMs, defaultKeptMs, hourMs } from './schedule.js';
import { pauseChanges } from './timing.js';

const sameJobForMs = 12 * hourMs;

const isResend = ({ to }: CampaignOrder) => 'campaign' in to;

/** Whether a resend takes the rows that may have been sent, since it replaces what they show. */
export const replacesOnScreen = (resend: CampaignOrder, source: CampaignOrder): boolean =>
  resend.message === source.message && resend.displayed && !resend.atMostOnce && !source.atMostOnce;

export const resendsReplace: Check = {
  promise: 'A correction, or a resend of the same message, replaces the first on screen',
  *breaches({ evidence, campaigns, deliveries }) {
    if (evidence.forgotten.length > 0) return;
    for (const { name, message, allRequests: requests } of deliveries) {
      const originals = campaigns.filter(
        ({ launch, corrects }) => launch.order.message === message && !isResend(launch.order) && !corrects,
      );
      const tags = new Set(requests.filter(({ dryRun }) => !dryRun).map(({ tag }) => tag));
      if (originals.length === 1 && tags.size > 1) yield { detail: `${name} was sent with several tags`, requests };
    }
  },
};

/** A changed rate takes effect if the run resumes the campaign. The rate that a job always asks for changes nothing. */
export function ratesOfReruns({ status, launch, corrects }: Campaign, { evidence }: Facts): Change<number>[] {
  const { id } = corrects?.status ?? status;
  const { message } = launch.order;
  const runs = evidence.launches.filter(
    ({ order, call }) => order.message === message && (call.answer?.id ?? id) === id,
  );
  return runs.flatMap(({ order: { rate }, call }, place) => {
    const asked = runs.slice(0, place).map(({ order }) => order.rate);
    if (rate === undefined || asked.every((one) => one === rate)) return [];
    const wasStopped = evidence.steerings.some(
      (one) => one.campaign === id && one.action !== 'rate' && one.call.fromMs <= call.toMs,
    );
    const wasUnfinished = evidence.requests.some(
      (one) => one.message === message && !one.version && one.atMs > call.toMs,
    );
    const isSure = !corrects && !asked.includes(rate) && !wasStopped && wasUnfinished;
    return { value: rate, call: isSure ? call : { ...call, answer: undefined } };
  });
}

/** They have the same list, or more than ten devices in common. */
function overlap(one: Campaign, other: Campaign): boolean {
  const sendable = ({ results }: Campaign) =>
    results.filter(({ outcome, erased }) => outcome !== 'skipped' && !erased).map(({ target }) => target);
  const targets = new Set(sendable(one));
  const shared = sendable(other).filter((target) => targets.has(target)).length;
  return shared > 10 || (shared > 0 && shared >= 0.9 * Math.max(one.results.length, other.results.length));
}

export const aJobIsSentOnce: Check = {
  promise: 'A launch with no id does not repeat a message within 12 hours',
  *breaches(facts) {
    const campaigns = facts.campaigns.filter(({ corrects }) => !corrects);
    for (const later of campaigns) {
      const { order } = later.launch;
      if (order.id !== undefined || order.again || order.dryRun || isResend(order)) continue;
      for (const earlier of campaigns.filter(
        (one) => one !== later && !order.excludeCampaigns?.includes(one.status.id),
      )) {
        const { id, state, createdAtMs, accepted, maybeSent } = earlier.status;
        const ageMs = later.status.createdAtMs - createdAtMs;
        // Of two in one millisecond, either may be the later.
        const isRecent = ageMs < sameJobForMs && (ageMs > 0 || (ageMs === 0 && !earlier.launch.order.again));
        const reachedNobody = earlier.launch.order.dryRun || (state === 'finished' && accepted + maybeSent === 0);
        if (earlier.launch.order.message === order.message && isRecent && !reachedNobody && overlap(later, earlier))
          yield { detail: `"${later.status.id}" repeats "${id}" (${state}), ${ageMs / 1000} s after it` };
      }
    }
  },
};

const sharesDevices = ({ to }: CampaignOrder, { listed }: Campaign) =>
  !('people' in to) || to.people.some(({ target }) => listed.has(target));

/** A list of which nobody is left to send to differs from none, and no list differs from one that has been removed. */
function hasOtherAudience({ order, call }: Launch, earlier: Campaign, facts: Facts): boolean {
  if (!('people' in order.to) || sharesDevices(order, earlier)) return false;
  const { keepResultsMs = defaultKeptMs } = earlier.launch.order;
  if (earlier.status.rowsRemoved && call.toMs - earlier.status.createdAtMs >= keepResultsMs) return false;
  const isExcluded = exclusionsOf({ order, call }, facts);
  const devices = [...byTarget(order.to.people).values()];
  return devices.some((rows) => !isExcluded(rows).maybe && rows.some((row) => passesFilter(order, row)));
}

export const onlyRepeatsAreResumed: Check = {
  promise: 'A launch is taken for an earlier campaign only if it has its id, or its message and list',
  *breaches(facts) {
    const { evidence, campaigns } = facts;
    for (const launch of evidence.forgotten.length > 0 ? [] : evidence.launches) {
      const { order, call } = launch;
      const earlier = campaigns.find(({ status }) => call.answer?.resumed && status.id === call.answer.id);
      if (!earlier?.launch.call.answer) continue;
      const isNamed = order.id === undefined ? !order.again : order.id === earlier.status.id;
      const isOtherJob = earlier.launch.order.message !== order.message || hasOtherAudience(launch, earlier, facts);
      if (order.dryRun || !isNamed || isOtherJob)
        yield { detail: `${order.message} was taken for "${earlier.status.id}" at @${call.toMs}` };
    }
  },
};

export const dailyJobsSkipTakenDates: Check = {
  promise: 'Each run of a job that gives a local time with no date reaches a zone on another day',
  *breaches({ evidence, deliveries }) {
    const { forgotten, steerings, deletions, erasures, amendments } = evidence;
    if ([forgotten, steerings, deletions, erasures, amendments].some(({ length }) => length > 0)) return;
    for (const { rows, requests } of deliveries) {
      const [first, second] = rows.filter(({ result }) => result?.outcome === 'accepted');
      const [one, other] = [first?.campaign?.launch, second?.campaign?.launch];
      if (!first || !second || !one || !other || one.call.toMs >= other.call.fromMs) continue;
      const { atLocalMinute, atLocalDay, again, dryRun, to } = other.order;
      const isSameJob =
        one.order.atLocalMinute === atLocalMinute && JSON.stringify(one.order.to) === JSON.stringify(to);
      if (atLocalMinute === undefined || atLocalDay !== undefined || again || dryRun || !isSameJob || !('people' in to))
        continue;
      const isSoon = other.call.toMs - one.call.fromMs < hourMs;
      if (isSoon && Date.parse(second.result?.sentAt ?? '') < first.start.fromMs + sameJobForMs)
        yield { detail: `${second.name} went on the same day as ${first.name}`, requests };
    }
  },
};

export const dailyJobsRun: Check = {
  promise: 'A launch is refused only for a campaign with its id, or with its message within 12 hours',
  *breaches({ evidence, campaigns }) {
    for (const { order, call } of evidence.launches) {
      if (call.error !== 'barred' || evidence.forgotten.length > 0) continue;
      // A campaign that was stopped would have gone on until its start, which is at most a day after its launch.
      const leadMs = (order.atLocalMinute ?? order.atMs ?? order.night) === undefined ? 0 : dayMs;
      const bars = (campaign: Campaign) => {
        const { id, createdAtMs, activeAtMs } = campaign.status;
        if (campaign.launch.order.message !== order.message || order.dryRun) return false;
        if (id === order.id || isResend(order)) return true;
        const isRecent = call.fromMs - Math.max(activeAtMs, createdAtMs + leadMs) < sameJobForMs;
        const isDeleted = evidence.deletions.some(({ status }) => status.id === id);
        return isRecent && !order.again && (isDeleted || sharesDevices(order, campaign));
      };
      if (!campaigns.some(bars)) yield { detail: `${order.message} was refused at @${call.toMs}` };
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
