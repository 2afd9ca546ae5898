// When a campaign or a process stops sending for a fault, and when it goes on: see docs/delivery.md.
import { countsAgainstCampaign, kindOf } from './answers.js';
import type { Request } from './evidence.js';
import type { Check, Facts } from './facts.js';
import { faultlessUntilMs } from './faultless.js';
import { refusalsToHalt } from './progress.js';
import { hourMs } from './schedule.js';

const probeEveryMs = 30_000;

export const campaignsHaltAt45: Check = {
  promise: 'A campaign halts when 45 of 50 answers in a row refuse it, and only then',
  *breaches(facts) {
    const { requests, rests, lives, rollouts, steerings, launches, failedProbesAtMs } = facts.evidence;
    const [rest] = rests;
    if (!rest || lives.length > 1 || rollouts.length + failedProbesAtMs.length > 0) return;
    for (const { status, launch } of facts.campaigns) {
      const { message } = launch.order;
      const calls = [...steerings, ...launches.filter((one) => one !== launch && one.order.message === message)];
      const own = requests.filter((one) => one.message === message && one.atMs < rest.atMs);
      // The order of the answers must be that of the requests.
      const isPlain = own.every(
        (one, index) =>
          ['accepted', 'malformed', 'suspect'].includes(kindOf(one)) &&
          one.answeredAtMs + 1000 < faultlessUntilMs(facts) &&
          (index < 3 || one.atMs >= (own[index - 1]?.answeredAtMs ?? 0)),
      );
      if (!isPlain || own.length < 50 || calls.some(({ call }) => call.fromMs < rest.atMs)) continue;
      if (launch.order.atLocalMinute !== undefined || launch.order.night) continue;
      const most = Math.max(
        ...own.slice(49).map((_, from) => own.slice(from, from + 50).filter(countsAgainstCampaign).length),
      );
      const state = rest.campaigns.find(({ id }) => id === status.id)?.state;
      if (most >= refusalsToHalt !== (state === 'halted'))
        yield { detail: `"${status.id}" is ${state} after ${most} of 50` };
    }
  },
};

/** The only process has only one route. */
const isSimple = ({ evidence }: Facts) => evidence.lives.length === 1 && evidence.rollouts.length === 0;

/** FCM refused the next probe too, and had taken nothing between. */
export function haltedTheProject(request: Request, facts: Facts): boolean {
  if (kindOf(request) !== 'denied' || !isSimple(facts)) return false;
  const { failedProbesAtMs, acceptedProbesAtMs, requests } = facts.evidence;
  const probeMs = failedProbesAtMs.find((atMs) => atMs >= request.answeredAtMs);
  if (probeMs === undefined || probeMs + 1000 > faultlessUntilMs(facts)) return false;
  const acceptedMs = [
    ...acceptedProbesAtMs,
    ...requests.filter(({ status }) => status === 200).map(({ atMs }) => atMs),
  ];
  return !acceptedMs.some((atMs) => atMs >= request.atMs && atMs <= probeMs);
}

/** Only a halt of the project puts back a single send that had a 404. */
export const was404OfTheProject = (request: Request, next: Request | undefined, facts: Facts): boolean =>
  request.status === 404 && next !== undefined && isSimple(facts) && next.atMs < faultlessUntilMs(facts);

const notFoundToHalt = 100;

export const projectHaltsAreAsStated: Check = {
  promise: "A project's fault halts its process, which probes every 30 s and goes on once a probe is accepted",
  *breaches(facts) {
    const { requests, notices, failedProbesAtMs, acceptedProbesAtMs, terms } = facts.evidence;
    const untilMs = faultlessUntilMs(facts);
    if (!isSimple(facts) || requests.some(({ atMs, answeredAtMs }) => answeredAtMs - atMs > 10)) return;
    const isNotFound = (one: Request) => one.status === 404 && kindOf(one) === 'suspect';
    const run = requests.slice(0, notFoundToHalt + 15).filter((one) => isNotFound(one) && one.atMs + 2000 < untilMs);
    const probesMs = [...failedProbesAtMs, ...acceptedProbesAtMs].sort((a, b) => a - b);
    const lastMs = run[notFoundToHalt + 14]?.atMs;
    if (lastMs !== undefined && !probesMs.some((atMs) => atMs < lastMs + 2000))
      yield { detail: `${run.length} 404s in a row led to no probe` };

    const cause = requests.find((one) => haltedTheProject(one, facts));
    const fromMs = failedProbesAtMs.find((atMs) => cause && atMs >= cause.answeredAtMs);
    if (fromMs === undefined) return;
    const overMs = Math.min(untilMs, acceptedProbesAtMs.find((atMs) => atMs > fromMs) ?? untilMs);
    const isTold = (type: string, afterMs: number) =>
      afterMs + 2 * terms.renewMs > untilMs ||
      notices.some((one) => one.type === type && one.atMs >= afterMs && one.atMs <= afterMs + 2 * terms.renewMs);
    if (!isTold('halted', fromMs)) yield { detail: `nobody was told of the halt at @${fromMs}` };
    // A probe that fails in another way, as with a 5xx, also ends the halt.
    const [secondMs = untilMs] = probesMs.filter((atMs) => atMs > fromMs);
    const stray = requests.find(({ atMs }) => atMs > fromMs && atMs < Math.min(untilMs, secondMs));
    if (stray) yield { detail: `a request went in the halt from @${fromMs}`, requests: [stray] };
    const waitedMs = Math.min(secondMs, untilMs) - fromMs;
    if (waitedMs > probeEveryMs + 100 || (secondMs < untilMs && waitedMs < probeEveryMs - 100))
      yield { detail: `the halt from @${fromMs} had no probe at @${fromMs + probeEveryMs}` };
    if (secondMs === overMs && !isTold('recovered', overMs)) yield { detail: `it did not recover at @${overMs}` };
  },
};

export const unreachableFcmHalts: Check = {
  promise: 'FCM out of reach halts a process after an hour, or after 30 s if it has never answered',
  *breaches({ evidence }) {
    const { unreachable, lives, notices, requests, silences, rollouts, failedProbesAtMs, terms } = evidence;
    const [span] = unreachable;
    if (!span || rollouts.length + failedProbesAtMs.length > 0) return;
    for (const { process, working } of lives) {
      const fromMs = Math.max(span.fromMs, working.fromMs);
      const toMs = Math.min(span.toMs, working.toMs, ...silences.map((silence) => silence.fromMs));
      const own = requests.filter((request) => request.process === process && request.atMs <= fromMs);
      const hasAnswered = own.some(({ status, answeredAtMs }) => status !== 0 && answeredAtMs + 100 < fromMs);
      if (own.length > 0 && !hasAnswered) continue;
      // A refusal that may be the project's halts it at once, if no probe can show otherwise.
      if (own.some((request) => kindOf(request) === 'denied' || request.status === 404)) continue;
      const dueMs = fromMs + (hasAnswered ? hourMs : probeEveryMs);
      const haltedMs = notices.find((one) => one.type === 'halted' && one.process === process)?.atMs ?? toMs;
      if (haltedMs < Math.min(toMs, dueMs - 1000) || Math.min(haltedMs, toMs) > dueMs + 2 * terms.renewMs)
        yield { detail: `process ${process} was due to halt at @${dueMs}` };
    }
  },
};
