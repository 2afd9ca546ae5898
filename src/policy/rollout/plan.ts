import type { z } from 'zod';
import { invalid } from '../../contract/errors.js';
import type { PlanOptions, RolloutPlan } from '../../contract/rollout-plan.js';
import { recentDays } from '../../contract/rollouts.js';
import { adviceFor } from './advice.js';
import { planFile } from './schema.js';
import { figure } from './words.js';

/** The worked plan in Google's guide to sending at scale. */
const guide = [
  { percent: 1, rampHours: 1 },
  { percent: 5, rampHours: 2 },
  { percent: 10, rampHours: 2 },
  { percent: 25, rampHours: 3 },
  { percent: 50, rampHours: 6 },
  { percent: 75, rampHours: 6 },
  { percent: 100, rampHours: 6 },
];
const guideSoakHours = 168;
const maxProblemsShown = 6;

export function makePlan({ steps, rampHours, soakHours = guideSoakHours, ...rest }: PlanOptions): RolloutPlan {
  return checkPlan({
    ...rest,
    use: rest.use ?? (rest.route ? 'move' : 'grow'),
    steps: (steps ?? guide.map((row) => row.percent)).map((percent) => ({
      percent,
      rampHours: rampHours ?? guide.find((row) => row.percent >= percent)?.rampHours ?? 1,
      soakHours,
    })),
  });
}

/** Checks a parsed plan file, fills in its defaults and writes its advice afresh. */
export function checkPlan(json: unknown, options: { allowUnsafe?: boolean } = {}): RolloutPlan {
  const parsed = planFile.safeParse(json, { error: boundInWords });
  if (!parsed.success) throw notValid(parsed.error.issues.map((issue) => `${placeOf(issue.path)}: ${issue.message}`));
  const file = parsed.data;
  const { fromRps = 0, targetRps } = file;
  const rpsAt = (percent: number) => Math.round(fromRps * 100 + (targetRps - fromRps) * percent) / 100;
  const plan: RolloutPlan = {
    ...file,
    fromRps: file.use === 'grow' ? file.fromRps : fromRps,
    steps: file.steps.map(({ percent, rampHours, soakHours }, index) => ({
      percent,
      fromRps: rpsAt(file.steps[index - 1]?.percent ?? 0),
      toRps: rpsAt(percent),
      rampHours,
      soakHours,
    })),
    allowUnsafe: file.allowUnsafe || options.allowUnsafe === true,
    advice: [],
  };

  const mistakes = [...mistakesIn(plan)];
  // Either the rate or the percentage may be the one that was edited, so neither can silently win.
  for (const [index, step] of plan.steps.entries()) {
    for (const field of ['fromRps', 'toRps'] as const) {
      const written = file.steps[index]?.[field];
      if (written === undefined || Math.abs(written - step[field]) < 1) continue;
      mistakes.push(
        `step ${index + 1}, ${field}: is ${written}, but the percentages and targetRps give ${step[field]}; ` +
          'correct it or leave it out',
      );
    }
  }
  if (mistakes.length > 0) throw notValid(mistakes);

  const departures = [...departuresFromGuide(plan)];
  if (departures.length > 0 && !plan.allowUnsafe) {
    throw invalid(
      `The rollout plan is faster than Google's guide allows:${listed(departures)}\n` +
        'Slow it down, or add `allowUnsafe: true` if you mean it.',
      { option: 'allowUnsafe' },
    );
  }
  return { ...plan, advice: adviceFor(plan, departures.length > 0) };
}

/** Gives a plan that names no starting rate the busiest recent one, so that it cuts no traffic that is usual. */
export function startingFrom(plan: RolloutPlan, recentRps: number): RolloutPlan {
  const fromRps = Math.ceil(recentRps);
  if (fromRps >= plan.targetRps)
    throw invalid(
      `${figure(fromRps)} requests a second were sent within the last ${recentDays} days, so a targetRps of ${figure(plan.targetRps)} is no growth. Name the rate to start from with \`fromRps\``,
      { option: 'fromRps' },
    );
  const steps = plan.steps.map(({ percent, rampHours, soakHours }) => ({ percent, rampHours, soakHours }));
  return checkPlan({ ...plan, fromRps, steps });
}

function* mistakesIn({ use, fromRps = 0, targetRps, route, steps }: RolloutPlan): Generator<string> {
  if (fromRps >= targetRps) yield `targetRps: must be above fromRps (${fromRps})`;
  if (use !== 'grow' && fromRps > 0) yield `fromRps: only "grow" starts from today's rate; leave it out for "${use}"`;
  const hasRoute = Object.values(route ?? {}).some((value) => value !== undefined);
  if (use === 'move' && !hasRoute) yield 'route: "move" needs the new endpoint, proxy, credentials or region';
  if (use !== 'move' && hasRoute) yield `route: only "move" has a new route, and this plan's use is "${use}"`;
  let before = 0;
  for (const [index, { percent }] of steps.entries()) {
    if (percent <= before) yield `step ${index + 1}, percent: ${percent} must be above the step before (${before})`;
    before = percent;
  }
  if (before !== 100) yield `steps: the last must be 100 percent, not ${before}`;
}

function* departuresFromGuide({ steps, guards }: RolloutPlan): Generator<string> {
  for (const [index, { percent, rampHours, soakHours }] of steps.entries()) {
    const before = steps[index - 1]?.percent ?? 0;
    const furthest = furthestFrom(before);
    const step = `step ${index + 1}`;
    if (percent > furthest + 1e-9) {
      yield `${step} is too coarse: from ${before}% go to ${figure(furthest)}% at most, not ${percent}%`;
    }
    if (rampHours < 1) yield `${step} rises in under an hour (rampHours is ${rampHours})`;
    if (soakHours < 24) yield `${step} soaks for under a day (soakHours is ${soakHours})`;
  }
  if (guards.windowHours < 1) yield `the guards watch under an hour (windowHours is ${guards.windowHours})`;
}

/** The guide's next step, interpolated, so that a finer plan need not land on the guide's own percentages. */
function furthestFrom(percent: number): number {
  let lower = 0;
  for (const [index, { percent: upper }] of guide.entries()) {
    const next = guide[index + 1]?.percent ?? 100;
    if (percent < upper) return upper + ((next - upper) * (percent - lower)) / (upper - lower);
    lower = upper;
  }
  return 100;
}

/** Zod's own words for a bound are such as "Too small: expected number to be >0". */
function boundInWords(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== 'too_small' && issue.code !== 'too_big') return undefined;
  const [inclusive, exclusive] = issue.code === 'too_small' ? ['at least', 'above'] : ['at most', 'below'];
  const bound = `${issue.inclusive === false ? exclusive : inclusive} ${figure(Number(issue.minimum ?? issue.maximum))}`;
  return issue.origin === 'string' || issue.origin === 'array' ? `its length must be ${bound}` : `must be ${bound}`;
}

function placeOf(path: readonly PropertyKey[]): string {
  const [first, index, ...rest] = path;
  if (first === 'steps' && typeof index === 'number') return [`step ${index + 1}`, ...rest].join(', ');
  return path.join('.') || 'the plan';
}

function notValid(problems: string[]): Error {
  return invalid(`The rollout plan is not valid:${listed(problems)}`);
}

function listed(problems: string[]): string {
  const shown = problems.slice(0, maxProblemsShown);
  if (problems.length > shown.length) shown.push(`and ${problems.length - shown.length} more`);
  return shown.map((problem) => `\n  - ${problem.slice(0, 300)}`).join('');
}
