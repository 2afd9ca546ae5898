import type { Guards, RolloutPlan } from '../../contract/rollout-plan.js';
import type { Hold, RolloutStatus } from '../../contract/rollout-status.js';
import { type GuardMemory, hourMs, recoveryOf, slowLimitPercent, windowOf, windowSoFar } from './guards.js';
import { ceilingRps, type Position, percentAt, type RolledBack, type RolloutState, stepPercent } from './state.js';
import { figure, span } from './words.js';

/** Everything a dashboard, a status command or a metric shows, as plain JSON. */
export function statusOf(state: RolloutState, plan: RolloutPlan): RolloutStatus {
  const { position, watch } = state;
  return {
    use: plan.use,
    phase: position.phase,
    step: position.step + 1,
    stepCount: plan.steps.length,
    percent: percentAt(position, plan),
    stepPercent: stepPercent(plan, position.step),
    ceilingRps: ceilingRps(state, plan) ?? null,
    hold: holdOf(state, plan),
    remainingMs: remainingMs(position, plan),
    description: describeRollout(state, plan),
    startedAtMs: state.startedAtMs,
    tickedAtMs: state.tickedAtMs,
    guards: {
      limits: plan.guards,
      latest: watch.latest,
      window: windowSoFar(watch, plan.guards),
      breached: watch.breach?.guards ?? [],
      breachedForMs: watch.breach?.forMs ?? 0,
      explanation: explainBreach(watch, plan.guards),
    },
    history: state.history,
  };
}

export function soakMs(plan: RolloutPlan, step: number): number {
  return (plan.steps[step]?.soakHours ?? 0) * hourMs;
}

function remainingMs(position: Position, plan: RolloutPlan): number | null {
  if (position.phase === 'paused') return remainingMs(position.was, plan);
  if (position.phase === 'rising') return position.durationMs - position.elapsedMs;
  return position.phase === 'soaking' ? Math.max(0, soakMs(plan, position.step) - position.elapsedMs) : null;
}

export function holdOf({ position, watch }: RolloutState, plan: RolloutPlan): Hold | null {
  if (position.phase !== 'rising' && position.phase !== 'soaking') return null;
  if (watch.breach) return 'breach';
  const { guards } = plan;
  if (position.phase === 'rising') {
    return position.needsTraffic && !windowOf(watch, guards).enoughTraffic ? 'too-little-traffic' : null;
  }
  if (position.elapsedMs < soakMs(plan, position.step)) return null;
  const window = windowOf(watch, guards);
  // A silent week followed by one busy minute is not a soak.
  const neededOverSoak = (guards.minRequests * soakMs(plan, position.step)) / (guards.windowHours * hourMs);
  if (!window.enoughTraffic || position.requests < neededOverSoak) return 'too-little-traffic';
  return window.normal ? null : 'unsettled';
}

export function breachInWords({ breach }: GuardMemory, guards: Guards): string {
  const words = { latency: `p95 latency over ${guards.p95Ms} ms`, errors: `errors over ${guards.errorPercent}%` };
  return (breach?.guards ?? []).map((name) => words[name]).join(' and ');
}

function passedInWords({ step, passed = 0 }: RolledBack): string {
  if (passed === 0) return '';
  const steps = passed === 1 ? `Step ${step + 2} is` : `Steps ${step + 2} to ${step + 1 + passed} are`;
  return ` ${steps} passed over: the rollout was advanced before it had risen that far, and going back never raises traffic.`;
}

/** A breach outlasts the reading that began it, so the latest reading alone may look healthy. */
function explainBreach(watch: GuardMemory, guards: Guards): string | null {
  if (!watch.breach) return null;
  const { spanMs, minRequests, soFar } = recoveryOf(watch, guards);
  return (
    `The breach is for ${breachInWords(watch, guards)}, and one good reading does not end it. ` +
    `That takes ${span(spanMs)} with ${figure(minRequests)} requests or more, of which at most ${slowLimitPercent}% are slower than ${guards.p95Ms} ms and at most ${guards.errorPercent}% are errors. ` +
    `The last ${span(spanMs)} had ${figure(soFar.requests)} requests: ${figure(soFar.slowPercent)}% slower, and ${figure(soFar.errorPercent)}% errors.`
  );
}

/** Where the rollout stands, and why. */
export function describeRollout(state: RolloutState, plan: RolloutPlan): string {
  const { position, watch } = state;
  const { guards } = plan;
  const at = `${figure(percentAt(position, plan))}%`;
  const step = `step ${position.step + 1} of ${plan.steps.length}`;
  const window = span(guards.windowHours * hourMs);
  const left = span(remainingMs(position, plan) ?? 0);

  switch (holdOf(state, plan)) {
    case 'breach':
      return `Held at ${at} (${step}) by ${breachInWords(watch, guards)}; it goes back a step if that lasts ${window}.`;
    case 'too-little-traffic':
      return `Waiting at ${at} (${step}): too little traffic to judge, which takes ${figure(guards.minRequests)} requests in ${window}, now and on average over the soak.`;
    case 'unsettled':
      return `Waiting at ${at} (${step}) until latency and errors have been normal over ${window}.`;
    case null:
  }
  switch (position.phase) {
    case 'rising':
      return `Rising from ${at} to ${stepPercent(plan, position.step)}% (${step}), with ${left} to go.`;
    case 'soaking':
      return `Soaking at ${at} (${step}), with ${left} to go.`;
    case 'paused':
      return `Paused at ${at} (${step}); the guards still watch.`;
    case 'rolled-back':
      return `Rolled back to ${at} (${position.reason}); it waits for a person to resume, advance or abort it.${passedInWords(position)}`;
    case 'done':
      return 'Done: the rollout is at 100%.';
    case 'aborted':
      return plan.use === 'grow'
        ? `Aborted: the limit is back at its start, ${figure(ceilingRps(state, plan) ?? 0)} a second, and stays until the rollout is cleared.`
        : 'Aborted: the rollout is back at 0%.';
  }
}
