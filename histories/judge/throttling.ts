// The rate falls when FCM is failing, as docs/pacing.md says. Only trouble that is plain and long enough is judged.
import { kindOf } from './answers.js';
import type { Request } from './evidence.js';
import type { Breach, Check, Facts } from './facts.js';
import { faultlessUntilMs } from './faultless.js';
import { during } from './lanes.js';
import { ceilingOf, rateOverruns } from './rates.js';

const maxProbesPerSecond = 2;

const isFailure = (request: Request) => kindOf(request) === 'unclear' && request.answeredAtMs - request.atMs < 500;

/** From the first failure, until anything else disturbs the rate. */
function firstTrouble({ evidence }: Facts): Request[] {
  const { requests, silences, forgotten, rollouts, controls, lives } = evidence;
  const fromMs = requests.find(isFailure)?.atMs;
  if (fromMs === undefined || forgotten.length + rollouts.length + controls.length > 0) return [];
  const changesMs = lives.flatMap(({ working }) => [working.fromMs, working.toMs]).filter((atMs) => atMs >= fromMs);
  const untilMs = Math.min(...changesMs, ...silences.map((silence) => silence.fromMs));
  return requests.filter(({ atMs }) => atMs >= fromMs && atMs < untilMs);
}

function probesPerSecond({ evidence: { lives } }: Facts): number {
  const ceiling = ceilingOf(Math.max(...lives.map(({ quotaPerMinute = Number.POSITIVE_INFINITY }) => quotaPerMinute)));
  return Math.max(1 / 20, Math.min(maxProbesPerSecond, 0.005 * ceiling));
}

/** One worker has sent nothing but one campaign, which has no time or place to wait for. */
function isOneJob({ evidence: { launches, submissions, lives, controls, rollouts, steerings } }: Facts): boolean {
  const { night, atLocalMinute, expiresMs, ttlMs, atMostOnce, spreadMs } = launches[0]?.order ?? {};
  return (
    launches.length === 1 &&
    lives.length === 1 &&
    [night, atLocalMinute, expiresMs, ttlMs, atMostOnce, spreadMs].every((one) => one === undefined) &&
    [submissions, controls, rollouts, steerings].every(({ length }) => length === 0)
  );
}

const firstsOf = ({ deliveries }: Facts) => [...deliveries].flatMap(({ requests }) => requests.slice(0, 1));

/** It is judged once the first failures are all due again, for as long as they and the untried rows last. */
function* wrongProbes(run: Request[], probes: Request[], facts: Facts): Generator<Breach> {
  const [first] = run;
  if (!first || !isOneJob(facts) || run.some(({ retryAfterMs }) => retryAfterMs)) return;
  if (during(run, { fromMs: first.atMs, toMs: first.atMs + 5000 }).length < 40) return;
  const firsts = firstsOf(facts);
  const toMs = Math.min(faultlessUntilMs(facts), Math.max(...firsts.map(({ atMs }) => atMs)));
  const later = during(probes, { fromMs: first.atMs + 20_000, toMs }).slice(0, 20);
  const retries = later.filter((probe) => !firsts.includes(probe)).length;
  if (later.length === 20 && (retries < 13 || retries > 17))
    yield { detail: `${retries} of 20 probes were retries`, requests: later };
}

export const outagesAreProbed: Check = {
  promise: 'While every request fails, only probes are sent, and three in four are retries',
  *breaches(facts) {
    const { renewMs } = facts.evidence.terms;
    const all = firstTrouble(facts);
    const end = all.findIndex((request) => !isFailure(request));
    const run = end < 0 ? all : all.slice(0, end);
    // Twenty failures in a row, in reports that have nothing else and are a second apart.
    const enough = run.filter(({ atMs }) => atMs > (run[0] as Request).answeredAtMs + 2 * renewMs + 1000)[20];
    const probes = run.filter((one) => enough && one.atMs > enough.answeredAtMs + renewMs + facts.doubts.lagMs(one));
    yield* rateOverruns(facts, probes, () => probesPerSecond(facts));
    yield* wrongProbes(run, probes, facts);
  },
};

export const errorsCutTheRate: Check = {
  promise: 'While a third of requests fail, the rate is cut',
  *breaches(facts) {
    const { renewMs, quotaPerMinute } = facts.evidence.terms;
    const all = firstTrouble(facts);
    const spanMs = 8 * renewMs;
    const [before = [], after = []] = [0, 1].map((half) =>
      all.filter(({ atMs }) => Math.floor((atMs - (all[0] as Request).atMs) / spanMs) === half),
    );
    const isFailing = (some: Request[]) => some.length >= 60 && some.filter(isFailure).length >= some.length / 3;
    if (isFailing(before) && isFailing(after) && after.length > (0.85 * ceilingOf(quotaPerMinute) * spanMs) / 1000)
      yield { detail: `${after.length} requests went in ${spanMs} ms`, requests: after };
  },
};

const isQuick = ({ evidence: { terms } }: Facts) => terms.renewMs <= 500 && terms.rampMs === 0;
const isSlow = ({ atMs, answeredAtMs, status }: Request) => status === 200 && answeredAtMs - atMs > 600;
const isWell = ({ atMs, answeredAtMs, status }: Request) => status === 200 && answeredAtMs - atMs < 100;

const throttlingsOf = ({ evidence }: Facts) =>
  evidence.notices.flatMap((notice) => (notice.type === 'throttled' ? notice : []));
const cutsOf = (facts: Facts) => throttlingsOf(facts).filter(({ cause }) => cause === 'errors' || cause === 'latency');

export const cutsAreAsStated: Check = {
  promise: 'Errors or slow answers cut the rate to 70%, at most once in 2 s, until FCM does better or no better',
  *breaches(facts) {
    const { requests } = facts.evidence;
    if (!isOneJob(facts) || !isQuick(facts)) return;
    const untilMs = Math.min(faultlessUntilMs(facts), Math.max(...firstsOf(facts).map(({ atMs }) => atMs)));
    const within = (fromMs: number, ms: number) => during(requests, { fromMs, toMs: fromMs + ms });
    const isBad = (one: Request) => isSlow(one) || isFailure(one) || kindOf(one) === 'overload';
    const bad = requests.filter((one) => !isWell(one) && one.atMs < untilMs);
    const [firstBad] = bad;
    if (!firstBad || !bad.every(isBad) || throttlingsOf(facts).some(({ cause }) => cause === 'outage')) return;
    const [before, after] = [within(firstBad.atMs - 2001, 2000), within(firstBad.atMs, 2000)];
    const isPlain = bad.every(isSlow)
      ? after.every(isSlow)
      : after.filter((one) => !isSlow(one) && isBad(one)).length >= after.length / 4;
    if (before.length < 60 || after.length < 40 || !isPlain || firstBad.atMs + 6000 > untilMs) return;

    const cuts = cutsOf(facts).filter(({ atMs }) => atMs < untilMs);
    const [first] = cuts;
    if (!first || first.atMs > firstBad.atMs + 5000) return yield { detail: `nothing was cut after @${firstBad.atMs}` };
    if (Math.abs(first.ratePerSecond / (before.length / 2) - 0.7) > 0.08)
      yield { detail: `${before.length / 2} a second was cut to ${first.ratePerSecond}` };
    for (const [index, { atMs, ratePerSecond }] of cuts.entries()) {
      if (atMs - (cuts[index - 1]?.atMs ?? 0) < 1950) yield { detail: `it was cut again at @${atMs}` };
      const next = within(atMs + 100, 1000);
      if (next.length > 1.15 * ratePerSecond + 3) yield { detail: `the cut at @${atMs} was not kept`, requests: next };
    }
    const last = cuts.at(-1) ?? first;
    if (bad.every(isSlow) && cuts.length > 2) yield { detail: `steady latency cut it ${cuts.length} times` };
    // After errors it rises slowly, since it is near what FCM could serve.
    const settledMs = bad.every(isSlow) ? last.atMs + 4000 : Math.max(last.atMs, (bad.at(-1) ?? firstBad).atMs) + 7000;
    const later = within(settledMs, 2000);
    if (settledMs + 2000 < untilMs && later.length / 2 < 1.03 * last.ratePerSecond)
      yield { detail: `the rate had not risen by @${settledMs}`, requests: later };
  },
};

export const outagesEnd: Check = {
  promise: 'Probes go on through an outage, which ends at the first answer',
  *breaches(facts) {
    const { requests } = facts.evidence;
    const outage = throttlingsOf(facts).find(({ cause }) => cause === 'outage');
    if (!outage || !isOneJob(facts) || !isQuick(facts) || !requests.every((one) => isWell(one) || isFailure(one)))
      return;
    const untilMs = Math.min(faultlessUntilMs(facts), Math.max(...firstsOf(facts).map(({ atMs }) => atMs)));
    const answer = requests.find((one) => one.atMs > outage.atMs && isWell(one));
    const span = { fromMs: outage.atMs, toMs: Math.min(untilMs, answer?.atMs ?? untilMs) };
    const probes = during(requests, span);
    if (probes.length < (0.7 * probesPerSecond(facts) * (span.toMs - span.fromMs)) / 1000 - 2)
      yield { detail: `only ${probes.length} probes went from @${span.fromMs} to @${span.toMs}` };
    if (!answer || answer.atMs < outage.atMs + 2000 || answer.atMs + 3000 > untilMs) return;
    const next = during(requests, { fromMs: answer.atMs, toMs: answer.atMs + 3000 });
    if (next.every(isWell) && next.length < 10)
      yield { detail: `only probes went after @${answer.atMs}`, requests: next };
  },
};

const isolatedPerSecond = 2;

export const failingCampaignsAreIsolated: Check = {
  promise: 'A campaign that fails while others are accepted sends two requests a second, until one is answered',
  *breaches(facts) {
    const { requests, lives, rollouts, controls, steerings, launches } = facts.evidence;
    if (!isQuick(facts) || lives.length > 1 || rollouts.length + controls.length + steerings.length > 0) return;
    for (const { order } of launches) {
      const own = requests.filter(({ message }) => message === order.message);
      const lastFirstMs = Math.max(
        ...firstsOf(facts)
          .filter((one) => own.includes(one))
          .map(({ atMs }) => atMs),
      );
      const answer = own.find((one) => !isFailure(one));
      const untilMs = Math.min(faultlessUntilMs(facts), lastFirstMs);
      const run = own.filter(({ atMs }) => atMs < Math.min(untilMs, answer?.atMs ?? untilMs));
      const [first, fiftieth] = [run[0], run[49]];
      const proof = first && requests.filter((one) => one.atMs > first.answeredAtMs + 1500 && isWell(one))[20];
      if (!fiftieth || !proof || order.atLocalMinute !== undefined || order.night) continue;
      const decisive = run.find(({ atMs }) => atMs >= fiftieth.atMs && atMs > proof.answeredAtMs);
      const limited = run.filter(({ atMs }) => decisive && atMs > decisive.answeredAtMs + 100);
      yield* rateOverruns(facts, limited, () => isolatedPerSecond);
      if (!answer || limited.length === 0 || answer.atMs + 4000 > untilMs) continue;
      const next = during(own, { fromMs: answer.atMs, toMs: answer.atMs + 4000 });
      if (next.every(isWell) && next.length < 11) yield { detail: `${order.message} stayed slow`, requests: next };
    }
  },
};
