// Where time and commands take a rollout, as docs/rollouts.md says, while its guards are content.
import type { RolloutState, RolloutStep } from './readings.js';
import { hourMs } from './schedule.js';

export interface Position extends Pick<RolloutState, 'phase' | 'step' | 'percent' | 'remainingMs'> {
  /** The phase that was paused. */
  was?: string;
}

const percentOf = (steps: RolloutStep[], step: number) => steps[step - 1]?.percent ?? 0;
const standing = (phase: string, step: number, percent: number): Position => ({
  phase,
  step,
  percent,
  remainingMs: null,
});
const isMoving = ({ phase }: Position) => phase === 'rising' || phase === 'soaking';

export const isOver = ({ phase }: Position): boolean => ['done', 'aborted', 'cleared'].includes(phase);

const soakAt = (step: number, steps: RolloutStep[]): Position => ({
  ...standing('soaking', step, percentOf(steps, step)),
  remainingMs: (steps[step - 1]?.soakHours ?? 0) * hourMs,
});

/** What is left of a rise is added to the next, which is therefore no steeper. */
export function riseFrom(from: Position, steps: RolloutStep[]): Position {
  const owedMs = (from.was ?? from.phase) === 'rising' ? (from.remainingMs ?? 0) : 0;
  const remainingMs = owedMs + (steps[from.step]?.rampHours ?? 0) * hourMs;
  const step = from.step + 1;
  return { phase: 'rising', step, percent: remainingMs === 0 ? percentOf(steps, step) : from.percent, remainingMs };
}

export function afterTime(from: Position, ms: number, steps: RolloutStep[]): Position {
  if (!isMoving(from) || ms <= 0) return from;
  const { phase, step, percent } = from;
  const leftMs = from.remainingMs ?? 0;
  if (ms <= leftMs)
    return {
      phase,
      step,
      percent: percent + ((percentOf(steps, step) - percent) * ms) / leftMs,
      remainingMs: leftMs - ms,
    };
  if (phase === 'rising') return afterTime(soakAt(step, steps), ms - leftMs, steps);
  return step === steps.length ? standing('done', step, 100) : afterTime(riseFrom(from, steps), ms - leftMs, steps);
}

/** Nothing, if the command is refused. */
export function afterCommand(from: Position, command: string, steps: RolloutStep[]): Position | undefined {
  const { phase, step, percent } = from;
  if (command === 'clear') return isOver(from) ? standing('cleared', 0, 0) : undefined;
  if (phase === 'cleared') return undefined;
  if (command === 'abort') return standing('aborted', 0, 0);
  if (command === 'back') {
    const reached = steps.slice(0, step - 1).filter((one) => one.percent <= percent).length;
    return step === 0 ? undefined : standing('rolled-back', reached, percentOf(steps, reached));
  }
  if (isOver(from)) return undefined;
  if (command === 'pause')
    return phase === 'rolled-back' ? undefined : { ...from, phase: 'paused', was: from.was ?? phase };
  if (command === 'advance') {
    if (step < steps.length) return riseFrom(from, steps);
    return percent < 100 ? undefined : standing('done', step, 100);
  }
  if (phase === 'rolled-back') return step === 0 ? riseFrom(from, steps) : soakAt(step, steps);
  return { ...from, phase: from.was ?? phase, was: undefined };
}
