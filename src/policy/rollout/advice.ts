import type { RolloutPlan } from '../../contract/rollout-plan.js';
import { recentDays } from '../../contract/rollouts.js';
import { ceilingShare } from '../ramp.js';
import { figure } from './words.js';

const worldwideChangeRps = 100_000;
const continentChangeRps = 30_000;
const longNoticePerMinute = 18_000_000;

/** The quota a minute at which pushpace's ceiling reaches this rate. */
export function quotaNeeded(rps: number): number {
  return Math.ceil((rps * 60 * 100) / (ceilingShare * 100));
}

export function adviceFor(plan: RolloutPlan, fasterThanGuide: boolean): string[] {
  const advice = [...contactAdvice(plan), ...quotaAdvice(plan)];
  if (plan.fromRps === undefined) {
    advice.push(
      `This plan names no starting rate, so its steps are shown from 0. It will start from the busiest minute of the ${recentDays} days before, and rise from there to the same target.`,
    );
  }
  if (plan.use === 'move') {
    advice.push('Both routes draw on the one project quota, so it must cover their sum at every step.');
  } else if (plan.use === 'adopt') {
    advice.push(
      'Your old sender draws on the same project quota, unseen by pushpace. Give pushpace only the part it leaves free.',
    );
  }
  if (fasterThanGuide) {
    advice.push("This plan is faster than Google's guide allows, on purpose. Do not use it for a large change.");
  }
  return advice;
}

function* contactAdvice({ fromRps = 0, targetRps }: RolloutPlan): Generator<string> {
  const changeRps = targetRps - fromRps;
  const change = `the plan changes your traffic by ${figure(changeRps)} requests a second, and Google asks to hear of`;
  if (changeRps >= worldwideChangeRps) {
    yield `Contact Firebase Support before you start: ${change} ${figure(worldwideChangeRps)} or more worldwide within three months.`;
  } else if (changeRps >= continentChangeRps) {
    yield `Contact Firebase Support before you start if most of this traffic is on one continent: ${change} ${figure(continentChangeRps)} or more on one continent within three months.`;
  }
}

function* quotaAdvice({ steps, targetRps, quotaPerMinute }: RolloutPlan): Generator<string> {
  const quota = `your quota of ${figure(quotaPerMinute)} a minute`;
  const firstOver = steps.findIndex((step) => quotaNeeded(step.toRps) > quotaPerMinute);
  const needs = steps.map((step) => `${figure(quotaNeeded(step.toRps))} at ${step.percent}%`).join('; ');
  yield firstOver < 0
    ? `Every step fits ${quota}.`
    : `Contact Firebase Support for more quota before step ${firstOver + 1} (${steps[firstOver]?.percent}%), the first that does not fit ${quota}.`;
  yield `pushpace sends at up to ${figure(ceilingShare * 100)}% of the quota, so the steps need this much a minute: ${needs}.`;
  if (firstOver < 0) return;

  yield "A lasting increase is at most 25% at a time and is not guaranteed. It needs use of 80% of the quota for 5 minutes in a row each day, client errors under 5%, and sending that follows Google's guide.";
  const increases = Math.ceil(Math.log(quotaNeeded(targetRps) / quotaPerMinute) / Math.log(1.25));
  if (increases > 1) {
    yield `The target is ${increases} such increases away, so agree the whole plan with Firebase Support beforehand.`;
  }
  const longNotice = steps.find((step) => quotaNeeded(step.toRps) > longNoticePerMinute);
  const longer = longNotice ? `, and 30 days' above 18 million a minute (from the ${longNotice.percent}% step)` : '';
  yield `A temporary increase takes 15 days' notice${longer}. It is granted for at most 2 events and 30 days a year.`;
}
