// The rate falls when FCM is failing, as docs/pacing.md says. Only trouble that is plain and long enough is judged.
import { kindOf } from './answers.js';
import type { Request } from './evidence.js';
import type { Check, Facts } from './facts.js';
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

export const outagesAreProbed: Check = {
  promise: 'While every request fails, only probes are sent',
  breaches(facts) {
    const { renewMs } = facts.evidence.terms;
    const all = firstTrouble(facts);
    const end = all.findIndex((request) => !isFailure(request));
    const run = end < 0 ? all : all.slice(0, end);
    // Twenty failures in a row, in reports that have nothing else and are a second apart.
    const enough = run.filter(({ atMs }) => atMs > (run[0] as Request).answeredAtMs + 2 * renewMs + 1000)[20];
    const probes = run.filter((one) => enough && one.atMs > enough.answeredAtMs + renewMs + facts.doubts.lagMs(one));
    return rateOverruns(facts, probes, () => maxProbesPerSecond);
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
