// Who goes first when the rate is short, and the limits on one target, as docs/pacing.md gives them.

import type { Life, Request, Span } from './evidence.js';
import type { Check, Facts, Row } from './facts.js';
import { faultlessUntilMs } from './faultless.js';
import { byTarget } from './lists.js';
import { ceilingOf, rateOverruns, sendersOf } from './rates.js';
import { minuteMs } from './schedule.js';
import { blackoutsIn } from './timing.js';

const classes = {
  'urgent single sends': { place: 1, minShare: 0 },
  'urgent campaigns': { place: 2, minShare: 0.05 },
  'normal single sends': { place: 3, minShare: 0.25 },
  'normal campaigns': { place: 3, minShare: 0.05 },
  bulk: { place: 4, minShare: 0.05 },
};
const retriesShare = 0.2;
/** Retries may use what was not needed before. */
const savedRetries = 20;

/** One message's first attempts. It was waiting for the rate, and for nothing else, throughout its span. */
interface Flow extends Span {
  message: string;
  class: keyof typeof classes;
  isCampaign: boolean;
}

function isFree({ campaign, submission }: Row): boolean {
  if (!campaign) return !submission?.order.replaceKey && !submission?.order.target.startsWith('topic:');
  const { rate, spreadMs, night, atLocalMinute, replaceKey, tagged, priorityColumn } = campaign.launch.order;
  return (
    campaign.status.total <= 500 &&
    [rate, spreadMs, night, atLocalMinute, replaceKey, tagged, priorityColumn].every((one) => one === undefined)
  );
}

/** There are none unless nothing else got in the way, and one worker sent everything or two had one job each. */
function flowsOf(facts: Facts): Flow[] {
  const {
    requests,
    silences,
    terms,
    controls,
    rollouts,
    steerings,
    amendments,
    capChanges,
    forgotten,
    erasures,
    approvals,
  } = facts.evidence;
  const others = [controls, rollouts, steerings, amendments, capChanges, forgotten, erasures, approvals];
  if (others.some(({ length }) => length > 0)) return [];
  const isShared = sendersOf(requests) > 1;
  if (isShared && (terms.renewMs > 500 || terms.rampMs > 0)) return [];
  if (isShared && (facts.evidence.lives.length > 2 || blackoutsIn(facts).length > 0)) return [];
  const untilMs = isShared
    ? Math.min(faultlessUntilMs(facts), requests.find(({ status }) => status !== 200)?.atMs ?? facts.last.atMs)
    : Math.min(...silences.map(({ fromMs }) => fromMs));
  const flows = [...new Set(requests.map(({ message }) => message))].flatMap((message): Flow | [] => {
    const deliveries = [...facts.deliveries].filter((one) => one.message === message && one.requests.length > 0);
    const [row] = deliveries[0]?.rows ?? [];
    const isOneJob = ({ rows }: { rows: Row[] }) => rows.length === 1 && rows[0]?.campaign === row?.campaign;
    if (!row || !isFree(row) || !deliveries.every(isOneJob)) return [];
    const timesMs = deliveries.map(({ requests }) => requests[0]?.atMs as number);
    const takenMs = Math.max(...deliveries.map(({ rows }) => rows[0]?.start.toMs as number));
    const name = `${row.priority} ${row.campaign ? 'campaigns' : 'single sends'}`;
    return {
      message,
      class: name in classes ? (name as Flow['class']) : 'bulk',
      isCampaign: row.campaign !== undefined,
      // Workers change their shares at renewals.
      fromMs: isShared
        ? takenMs + 4 * terms.renewMs
        : Math.max(takenMs, Math.min(...timesMs, takenMs + 2 * terms.renewMs)),
      toMs: Math.min(untilMs, Math.max(...timesMs)),
    };
  });
  const jobsDuring = (flow: Flow) => new Set(during(requests, flow).map(({ message }) => message)).size;
  return isShared && flows.some((flow) => jobsDuring(flow) > 3) ? [] : flows;
}

export const during = (requests: Request[], { fromMs, toMs }: Span) =>
  requests.filter(({ atMs }) => fromMs <= atMs && atMs <= toMs);

export const lanesKeepTheirOrder: Check = {
  promise: 'The rate goes to the lanes in order, with their minimum shares, and evenly to campaigns',
  *breaches(facts) {
    const { requests, terms } = facts.evidence;
    const flows = flowsOf(facts);
    // A campaign stands aside while it waits for a commit, or for the answers to its first rows.
    const asideMs = Math.max(...requests.map(({ atMs, answeredAtMs }) => answeredAtMs - atMs)) + 10 * terms.storeTripMs;
    const slack = 3 * sendersOf(requests) + (ceilingOf(terms.quotaPerMinute) * asideMs) / 1000;
    const classOf = new Map(flows.map((flow) => [flow.message, flow.class]));
    const firsts = new Set([...facts.deliveries].map(({ requests }) => requests[0]));
    for (const flow of flows) {
      const { place, minShare } = classes[flow.class];
      const all = during(requests, flow);
      const fresh = all.filter((request) => firsts.has(request));
      const retries = all.filter((request) => !firsts.has(request));
      const sinceRetry = all.filter(({ atMs }) => atMs >= (retries[0]?.atMs ?? 0));
      if (retries.length > retriesShare * sinceRetry.length + savedRetries + slack)
        yield {
          detail: `${retries.length} of ${sinceRetry.length} requests were retries, while ${flow.message} waited`,
        };

      for (const other of flows) {
        const beside = during(all, other);
        const own = beside.filter(({ message }) => (classOf.get(message) ?? flow.class) === flow.class);
        // What urgent single sends borrow is given back later.
        const shared = beside.filter(({ message }) => classOf.get(message) !== 'urgent single sends');
        if (own.length < minShare * shared.length - slack)
          yield { detail: `${flow.class} had ${own.length} of ${beside.length} requests while ${flow.message} waited` };
        const both = during(fresh, other);
        const [mine = 0, theirs = 0] = [flow, other].map(
          (one) => both.filter(({ message }) => message === one.message).length,
        );
        const rival = classes[other.class];
        const isPeer = flow.class === other.class && flow.isCampaign && other.isCampaign;
        const most = rival.place > place ? 1.5 * rival.minShare * beside.length : isPeer ? 1.5 * mine : theirs;
        if (theirs > most + slack)
          yield {
            detail: `${other.message} had ${theirs} of ${both.length} requests while ${flow.message} waited, which had ${mine}`,
          };
      }
    }
  },
};

const devicePerMinute = 240;
const fanouts = { perSecond: 10, burst: 100 };

export const fanoutsOf = (life: Life | undefined): number => life?.fanoutsPerSecond ?? fanouts.perSecond;

/** It was given so many single sends that they may wait for a limit on one target. */
export const isFlooded = (target: string, { evidence }: Facts): boolean =>
  evidence.submissions.filter(({ order }) => order.target === target).length >= fanouts.burst;

export const targetLimitsHold: Check = {
  promise: 'A device gets at most 240 single sends a minute from a worker, and topics keep to their rate',
  *breaches(facts) {
    const { requests } = facts.evidence;
    const toDevices = requests.filter(({ target, unprocessed }) => !unprocessed && !target.startsWith('topic:'));
    for (const [target, own] of byTarget(toDevices))
      for (const [index, { atMs, process }] of own.entries()) {
        const earlier = own[index - devicePerMinute];
        if (earlier?.process === process && atMs - earlier.atMs < minuteMs)
          yield { detail: `${target} had its ${devicePerMinute + 1}st in a minute at @${atMs}` };
      }
    const toTopics = requests.filter(({ target }) => target.startsWith('topic:'));
    yield* rateOverruns(facts, toTopics, ({ process }) => fanoutsOf(facts.evidence.lives[process]), fanouts.burst);
  },
};
