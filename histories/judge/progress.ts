// Once the faults stop all work ends, and meanwhile trouble stays where it began.
import { countsAgainstCampaign, kindOf } from './answers.js';
import type { Call, Request, Span } from './evidence.js';
import type { Check, Facts, Row } from './facts.js';
import { ceilingOf } from './rates.js';
import { dayMs } from './schedule.js';
import { pauseChanges } from './timing.js';

const never = Number.POSITIVE_INFINITY;
/** A campaign halts when 45 of 50 answers refuse it. */
const refusalsToHalt = 45;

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
    for (const { id, state, idleMs } of rests.flatMap(({ atMs, campaigns }) =>
      campaigns.map((one) => ({ ...one, idleMs: atMs - one.activeAtMs })),
    )) {
      // One that nothing has sent for a day counts as abandoned, and waits for a person.
      const mayBePaused = idleMs > dayMs || pauseChanges(facts, id).some(({ value }) => value);
      // One that was amended while it was halted or interrupted is left paused by its approval.
      const wasStopped = facts.evidence.approvals.some(({ campaign, version }) => campaign === id && version);
      const wasRestored = facts.evidence.restores.some(({ paused }) => paused.includes(id));
      if (state === 'paused' && !mayBePaused && !wasStopped && !wasRestored) yield { detail: `nobody paused "${id}"` };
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
    const { launches, steerings, amendments, silences, forgotten, rollouts } = evidence;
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
    }
  },
};

export const callersAreTold: Check = {
  promise: 'A process is told how each of its single sends ended',
  *breaches({ deliveries, evidence, doubts }) {
    for (const { rows, allRequests: requests } of deliveries) {
      for (const { name, submission, result } of rows) {
        if (!result || !submission || !doubts.tookEffect(submission.call)) continue;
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

const probeEveryMs = 30_000;

/** Whether the manual lets this answer slow or stop everything on the usual route. */
function troublesEveryone(request: Request, { evidence }: Facts): boolean {
  const kind = kindOf(request);
  if (kind === 'quota') return true;
  if (request.route === 'new' && !evidence.rollouts.some(({ region }) => region)) return false;
  // One token's 401, 403 or 404 is its own. Once several have had it, it may be the project's.
  if (kind === 'denied' || (kind === 'suspect' && request.status === 404))
    return evidence.requests.some(({ body, target }) => body === request.body && target !== request.target);
  const slow = request.answeredAtMs - request.atMs > 500;
  return slow || kind === 'unclear' || kind === 'overload' || kind === 'unprocessed';
}

/** The times in which the manual lets any row wait. */
function generalHolds(facts: Facts): Span[] {
  const { silences, forgotten, unreachable, controls, rollouts, lives, launches, requests, terms } = facts.evidence;
  const takeover = (fromMs: number, toMs: number) => ({ fromMs, toMs: toMs + terms.leaseMs + 11_000 });
  const nextCall = (calls: { call: Call }[], afterMs: number) =>
    calls.find(({ call }) => call.fromMs > afterMs && facts.doubts.tookEffect(call))?.call.toMs ?? never;
  const trouble = requests.find((request) => troublesEveryone(request, facts));
  const unpauses = controls.filter(({ change }) => change.paused === false);
  const clears = rollouts.filter(({ command }) => command === 'clear');
  return [
    ...[...silences, ...forgotten, ...unreachable].map(({ fromMs, toMs }) =>
      takeover(fromMs, toMs === never ? fromMs : toMs),
    ),
    // Until another worker has started, if one that left was the last.
    ...lives.map(({ working }) => ({ fromMs: working.fromMs - 1, toMs: working.fromMs })),
    ...lives.map(({ working, toMs }) => ({ fromMs: working.toMs, toMs })),
    ...(trouble ? [{ fromMs: trouble.atMs, toMs: never }] : []),
    // A probe that fails leaves one token's refusal to be taken for the project's, until the next probe.
    ...facts.evidence.failedProbesAtMs.map((fromMs) => takeover(fromMs, fromMs + probeEveryMs + terms.timeoutMs)),
    ...controls
      .filter(({ change }) => change.paused)
      .map(({ call }) => ({ fromMs: call.fromMs, toMs: nextCall(unpauses, call.toMs) })),
    ...controls
      .flatMap(({ change }) => change.blackouts ?? [])
      .map(({ fromMs, toMs }) => ({ fromMs: fromMs - 1000, toMs })),
    ...rollouts
      .filter(({ use }) => use === 'grow')
      .map(({ call }) => ({ fromMs: call.fromMs, toMs: nextCall(clears, call.toMs) })),
    // A row that waited for a failing new route takes the old one when the rollout is steered back.
    ...rollouts.map(({ call }) => call),
    // A campaign that nobody worked on for a day is paused until its job is run again.
    ...launches
      .filter(({ call }) => call.answer?.resumed && call.fromMs - (launches[0]?.call.fromMs ?? never) > dayMs)
      .map(({ call }) => call),
    // A campaign waits for its approval.
    ...facts.evidence.approvals.map(({ call }) => ({ fromMs: 0, toMs: call.toMs })),
    // A worker gives back an amended campaign's rows, and takes it on afresh.
    ...facts.evidence.amendments.map(({ call }) => call),
  ];
}

/** The most that the row's campaign is surely allowed in a second. Nothing, if it may be held for a reason of its own. */
function ownRate({ evidence }: Facts, { campaign, priority }: Row): number | undefined {
  if (!campaign) return never;
  const { status, launch } = campaign;
  const { rate = never, spreadMs, night, message } = launch.order;
  const steerings = evidence.steerings.filter((one) => one.campaign === status.id);
  const refusals = evidence.requests.filter((request) => request.message === message && countsAgainstCampaign(request));
  const mayBeHeld =
    spreadMs ||
    night ||
    (status.total > 1000 && priority === 'bulk') ||
    refusals.length >= refusalsToHalt ||
    steerings.some(({ action }) => action === 'pause' || action === 'resume');
  return mayBeHeld ? undefined : Math.min(rate, ...steerings.map((one) => one.rate ?? never));
}

export const healthyWorkIsNotHeld: Check = {
  promise: 'Healthy work is not held up',
  *breaches(facts) {
    const { requests, controls, terms } = facts.evidence;
    const holds = generalHolds(facts);
    const ceiling = ceilingOf(
      Math.min(terms.quotaPerMinute, ...controls.map(({ change }) => change.quotaPerMinute ?? never)),
    );
    // For a worker to notice the work, to be given a share of the rate, and to hear the first 50 answers.
    const noticeMs = 8 * terms.renewMs + 2000 + terms.rampMs;
    const rates = new Map<unknown, number | undefined>();
    for (const [
      row,
      {
        allRequests: [first],
      },
    ] of facts.loneRows()) {
      if (first?.route !== 'old' || first.atMs - row.start.toMs <= noticeMs) continue;
      if (!rates.has(row.campaign)) rates.set(row.campaign, ownRate(facts, row));
      const rate = rates.get(row.campaign);
      const freeFromMs = Math.max(
        row.start.toMs,
        ...holds.filter(({ fromMs }) => fromMs <= first.atMs).map(({ toMs }) => toMs),
      );
      if (rate === undefined || first.atMs - freeFromMs <= noticeMs) continue;
      const ahead = requests.filter(({ atMs }) => atMs >= freeFromMs && atMs <= first.atMs);
      const own = ahead.filter(({ message }) => message === first.message);
      const fairMs = 1000 * (ahead.length / ceiling + own.length / rate);
      if (first.atMs - freeFromMs > noticeMs + 2 * fairMs)
        yield {
          detail: `${row.name} could go from @${freeFromMs}, and went at @${first.atMs} behind only ${ahead.length - 1} requests`,
          requests: ahead,
        };
    }
  },
};
