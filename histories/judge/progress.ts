// Once the faults stop all work ends, and it stops before then only for a cause.

import { countsAgainstCampaign, kindOf } from './answers.js';
import type { Request } from './evidence.js';
import type { Check } from './facts.js';
import { abandonedAfterMs } from './schedule.js';
import { blackoutsIn, pauseChanges } from './timing.js';

const never = Number.POSITIVE_INFINITY;
/** A campaign halts when 45 of 50 answers refuse it. */
export const refusalsToHalt = 45;

export const allWorkEnds: Check = {
  promise: 'Once the faults stop, all work ends',
  *breaches({ last, deliveries }) {
    const [unsettled] = [...deliveries].filter(({ rows }) => rows.some(({ result }) => result?.outcome === 'pending'));
    const requests = unsettled?.allRequests;
    for (const { status } of last.campaigns)
      if (status.pending > 0 || (status.state !== 'finished' && status.state !== 'cancelled'))
        yield {
          detail: `"${status.id}" is ${status.state} with ${status.pending} pending, such as ${unsettled?.name}`,
          requests,
        };
    if (unsettled) yield { detail: `${unsettled.name} is pending`, requests };
    if (last.pendingSingles !== 0) yield { detail: `${last.pendingSingles} single sends are counted as pending` };
  },
};

export const stopsHaveCauses: Check = {
  promise: 'A campaign stops only for a person or for its own fault',
  *breaches(facts) {
    const { rests, requests } = facts.evidence;
    for (const { id, state, idleMs, ageMs, atMs } of rests.flatMap(({ atMs, campaigns }) =>
      campaigns.map((one) => ({ ...one, atMs, idleMs: atMs - one.activeAtMs, ageMs: atMs - one.createdAtMs })),
    )) {
      // An erasure that cancels some of its rows hides how long it had been idle.
      const stillMs = facts.evidence.erasures.length > 0 ? ageMs : idleMs;
      const startMs = facts.campaigns.find(({ status }) => status.id === id)?.launch.order.atMs ?? 0;
      const joinedMs = Math.min(atMs, Math.max(...facts.evidence.lives.map(({ working }) => working.fromMs)));
      const mayBeAbandoned = Math.min(stillMs, joinedMs - startMs) > abandonedAfterMs;
      const mayBePaused = mayBeAbandoned || pauseChanges(facts, id).some(({ value }) => value);
      // One that was amended while it was halted or interrupted is left paused by its approval.
      const wasStopped = facts.evidence.approvals.some(({ campaign, version }) => campaign === id && version);
      const wasRestored = facts.evidence.restores.some(({ paused }) => paused.includes(id));
      if (state === 'paused' && !mayBePaused && !wasStopped && !wasRestored) yield { detail: `nobody paused "${id}"` };
      const { total = 0, dryRun } =
        facts.campaigns.find(({ status }) => status.id === id && !status.corrects)?.status ?? {};
      if (
        state === 'awaiting-approval' &&
        (dryRun || (total > 0 && total <= (facts.evidence.terms.approveAbove ?? never)))
      )
        yield { detail: `"${id}" awaits an approval that it does not need` };
      if (state !== 'halted') continue;
      const message = facts.campaigns.find(({ status }) => status.id === id)?.launch.order.message;
      const refusals = requests.filter((request) => request.message === message && countsAgainstCampaign(request));
      if (refusals.length < refusalsToHalt)
        yield { detail: `"${id}" halted after ${refusals.length} refusals`, requests: refusals };
    }
  },
};

/** A campaign sends this many, and then waits up to 2 s for their answers. */
const firstBatch = 50;

export const badCampaignsHalt: Check = {
  promise: 'A campaign that FCM refuses halts after its first 50 requests',
  *breaches({ evidence, campaigns }) {
    const { launches, steerings, amendments, silences, forgotten, rollouts, rests, lives } = evidence;
    if (amendments.length + silences.length + forgotten.length + rollouts.length > 0) return;
    for (const { status, launch } of campaigns) {
      const { message } = launch.order;
      if (launches.some((other) => other !== launch && other.order.message === message)) continue;
      const steeredAtMs = steerings.find(({ campaign }) => campaign === status.id)?.call.fromMs ?? never;
      const requests = evidence.requests.filter((one) => one.message === message && one.atMs < steeredAtMs);
      const isRefusedAtOnce = (one: Request) =>
        countsAgainstCampaign(one) && kindOf(one) !== 'denied' && one.answeredAtMs - one.atMs < 500;
      const senders = new Set(requests.map(({ process }) => process)).size;
      if (requests.every(isRefusedAtOnce) && requests.length > senders * firstBatch)
        yield { detail: `"${status.id}" was refused ${requests.length} times`, requests };
      const atRest = rests.find(({ atMs }) => atMs <= steeredAtMs)?.campaigns.find(({ id }) => id === status.id);
      const isUndisturbed = senders === 1 && lives.every(({ working }) => working.toMs === never);
      if (
        atRest &&
        isUndisturbed &&
        requests.every(isRefusedAtOnce) &&
        requests.length === firstBatch &&
        atRest.dead + atRest.failed > 0
      )
        yield { detail: `"${status.id}" is ${atRest.state}, and has blamed its recipients`, requests };
    }
  },
};

export const callersAreTold: Check = {
  promise: 'A process is told how each of its single sends ended',
  *breaches({ deliveries, evidence, doubts }) {
    for (const { rows, allRequests: requests } of deliveries) {
      for (const { name, submission, result } of rows) {
        if (!result || !submission || submission.order.via === 'batch' || !doubts.tookEffect(submission.call)) continue;
        const { process, answer } = submission.call;
        const told = evidence.reports.some((report) => report.id === answer?.id && report.process === process);
        if (!told && evidence.lives[process]?.working.toMs === never)
          yield { detail: `process ${process} never heard of ${name}`, requests };
      }
    }
    for (const { id, call } of evidence.follows) {
      const { process, fromMs, answer } = call;
      const told = evidence.reports.some((one) => one.id === id && one.process === process && one.atMs >= fromMs);
      if (answer && !told && evidence.lives[process]?.working.toMs === never)
        yield { detail: `process ${process} was asked at @${fromMs} to follow ${id}, and never heard of it` };
    }
  },
};

export const abandonedCampaignsWait: Check = {
  promise: 'A worker that starts does not send a campaign that was abandoned',
  *breaches(facts) {
    const { lives, controls, steerings, launches, forgotten, erasures, amendments, approvals } = facts.evidence;
    if ([forgotten, erasures, amendments, approvals, blackoutsIn(facts)].some(({ length }) => length)) return;
    for (const life of lives) {
      const sinceMs = life.fromMs - abandonedAfterMs;
      const isAlone = lives.every(
        (other) => other === life || other.toMs < sinceMs || other.fromMs > life.working.fromMs,
      );
      if (life.takes !== 'everything' || !isAlone || controls.some(({ call }) => call.fromMs < life.working.fromMs))
        continue;
      for (const [{ name, campaign, start, order }, { message, requests }] of facts.loneRows()) {
        if (!campaign || order.night || start.toMs >= sinceMs) continue;
        const calls = [...steerings, ...launches.filter((one) => one.order.message === message)].map(
          ({ call }) => call,
        );
        const takenUpMs = Math.min(...calls.filter(({ toMs }) => toMs > sinceMs).map(({ fromMs }) => fromMs));
        const [first] = requests;
        if (first && first.atMs > life.fromMs && first.atMs < takenUpMs)
          yield { detail: `${name} went at @${first.atMs}`, requests };
      }
    }
  },
};
