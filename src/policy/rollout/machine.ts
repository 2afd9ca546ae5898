/*
 * start → rising ⇄ soaking → done            A breach holds rising and soaking where they are.
 *           ⇅ pause, resume                  One that lasts the window leads to rolled-back from any live phase,
 *         paused                             itself included, and only a person leads out of it.
 */
import { PushpaceError } from '../../contract/errors.js';
import type { RolloutPlan } from '../../contract/rollout-plan.js';
import type { RolloutEvent } from '../../contract/rollout-status.js';
import { type RolloutView, type SteeringCommand, steeringCommands } from '../../contract/rollouts.js';
import { type Figures, freshGuardMemory, hourMs, observe } from './guards.js';
import {
  isActive,
  type Position,
  percentAt,
  type Rising,
  type RolloutState,
  type Soaking,
  stepPercent,
} from './state.js';
import { breachInWords, describeRollout, holdOf, soakMs, statusOf } from './status.js';
import { span } from './words.js';

export type RolloutCommand = 'start' | SteeringCommand;

export interface Tick {
  nowMs: number;
  /** The new route's own, since this worker's last tick. */
  figures: Figures;
  /** A longer wait since anyone's last tick was time with nothing running, and counts for nothing. */
  maxGapMs: number;
}

const maxHistory = 60;

/** A person's command. `state` is undefined when there has been no rollout. Throws when the command makes no sense. */
export function transition(
  state: RolloutState | undefined,
  plan: RolloutPlan,
  command: RolloutCommand,
  nowMs: number,
): RolloutState {
  if (command === 'start') return start(state, plan, nowMs);
  if (!state) throw new PushpaceError('not-found', 'There is no rollout. Start one first.');
  const after = steered(state, plan, command, nowMs);
  if (after) return after;
  throw new PushpaceError('conflict', `The rollout cannot take "${command}" now. ${describeRollout(state, plan)}`);
}

/** Where each command would leave the rollout. One that it would refuse, or that would change nothing, is absent. */
export function previewsOf(state: RolloutState, plan: RolloutPlan): RolloutView['previews'] {
  const previews: RolloutView['previews'] = {};
  for (const command of Object.keys(steeringCommands) as SteeringCommand[]) {
    const after = steered(state, plan, command, state.tickedAtMs);
    if (!after || after === state) continue;
    const { phase, step, percent, ceilingRps, description } = statusOf(after, plan);
    previews[command] = { phase, step, percent, ceilingRps, description };
  }
  return previews;
}

function steered(
  state: RolloutState,
  plan: RolloutPlan,
  command: SteeringCommand,
  nowMs: number,
): RolloutState | undefined {
  const { position } = state;
  // At 0% no traffic would come to clear a breach left by late answers.
  const kept = position.step < 0 ? freshGuardMemory() : state.watch;
  const move = (to: Position, type: RolloutEvent['type'], watch = kept) =>
    logged({ ...state, position: to, watch, tickedAtMs: nowMs }, plan, type, 'person');

  switch (command) {
    case 'pause':
      if (position.phase === 'paused') return state;
      if (position.phase !== 'rising' && position.phase !== 'soaking') break;
      return move({ phase: 'paused', step: position.step, was: position }, 'paused');
    case 'resume':
      if (position.phase === 'rising' || position.phase === 'soaking') return state;
      if (position.phase === 'paused') return move(position.was, 'resumed');
      if (position.phase !== 'rolled-back') break;
      return move(position.step < 0 ? riseFrom(position, plan, false) : soakAt(position.step), 'resumed');
    case 'advance':
      if (!isActive(state)) break;
      if (position.step < plan.steps.length - 1) return move(riseFrom(position, plan, false), 'advanced');
      // Finishing in the middle of the last rise would be a jump.
      if (percentAt(position, plan) < 100) break;
      return move({ phase: 'done', step: position.step }, 'done');
    case 'back':
      if (position.step < 0) break;
      return move(stepBack(position, plan, 'a person asked for it'), 'rolled-back', freshGuardMemory());
    case 'abort':
      return position.phase === 'aborted' ? state : move({ phase: 'aborted', step: -1 }, 'aborted', freshGuardMemory());
  }
  return undefined;
}

function start(previous: RolloutState | undefined, plan: RolloutPlan, nowMs: number): RolloutState {
  if (previous && isActive(previous)) {
    throw new PushpaceError('conflict', 'A rollout is already under way. Abort it before you start another.');
  }
  const state = {
    position: riseFrom({ phase: 'aborted', step: -1 }, plan, false),
    startedAtMs: nowMs,
    tickedAtMs: nowMs,
    watch: freshGuardMemory(),
    history: previous?.history ?? [],
  };
  return logged(state, plan, 'started', 'person');
}

/** Lets time pass and the guards judge. Any worker may call it, at any interval up to `maxGapMs`. */
export function tick(before: RolloutState, plan: RolloutPlan, { nowMs, figures, maxGapMs }: Tick): RolloutState {
  if (!isActive(before)) return before;
  const gapMs = nowMs - before.tickedAtMs;
  const running = Math.abs(gapMs) <= maxGapMs;
  const ms = running ? Math.max(0, gapMs) : 0;
  const { watch, sustained } = observe(before.watch, plan.guards, ms, figures);
  // A worker whose clock is a little behind must not make the same time count twice.
  let state = { ...before, watch, tickedAtMs: running ? before.tickedAtMs + ms : nowMs };

  if (sustained && state.position.step >= 0) {
    const reason = `${breachInWords(watch, plan.guards)} for ${span(plan.guards.windowHours * hourMs)}`;
    // The step below is judged on its own figures.
    state = { ...state, position: stepBack(state.position, plan, reason), watch: freshGuardMemory() };
    return logged(state, plan, 'rolled-back', 'pushpace');
  }
  if (watch.breach && !before.watch.breach) {
    state = logged(state, plan, 'held', 'pushpace', `Guard breached: ${breachInWords(watch, plan.guards)}.`);
  } else if (!watch.breach && before.watch.breach) {
    state = logged(state, plan, 'recovered', 'pushpace', 'Latency and errors are normal again.');
  }
  if (watch.breach) return state;
  if (state.position.phase === 'rising') return rise(state, state.position, plan, ms);
  if (state.position.phase === 'soaking') return soak(state, state.position, plan, ms, figures.requests);
  return state;
}

function rise(state: RolloutState, position: Rising, plan: RolloutPlan, ms: number): RolloutState {
  if (holdOf(state, plan)) return state;
  const elapsedMs = position.elapsedMs + ms;
  if (elapsedMs < position.durationMs) return { ...state, position: { ...position, elapsedMs } };
  return logged({ ...state, position: soakAt(position.step) }, plan, 'soaking', 'pushpace');
}

function soak(before: RolloutState, was: Soaking, plan: RolloutPlan, ms: number, requests: number): RolloutState {
  const position = { ...was, elapsedMs: was.elapsedMs + ms, requests: was.requests + requests };
  const state = { ...before, position };
  if (position.elapsedMs < soakMs(plan, position.step) || holdOf(state, plan)) return state;
  return position.step === plan.steps.length - 1
    ? logged({ ...state, position: { phase: 'done', step: position.step } }, plan, 'done', 'pushpace')
    : logged({ ...state, position: riseFrom(position, plan, true) }, plan, 'advanced', 'pushpace');
}

function riseFrom(position: Position, plan: RolloutPlan, needsTraffic: boolean): Rising {
  const step = position.step + 1;
  const current = position.phase === 'paused' ? position.was : position;
  // An unfinished rise keeps its time, so advancing early skips the soak without steepening the climb.
  const owedMs = current.phase === 'rising' ? current.durationMs - current.elapsedMs : 0;
  const durationMs = owedMs + (plan.steps[step]?.rampHours ?? 0) * hourMs;
  return { phase: 'rising', step, fromPercent: percentAt(position, plan), elapsedMs: 0, durationMs, needsTraffic };
}

function soakAt(step: number): Soaking {
  return { phase: 'soaking', step, elapsedMs: 0, requests: 0 };
}

function stepBack(position: Position, plan: RolloutPlan, reason: string): Position {
  let step = position.step - 1;
  // After advancing early, the step before may lie above the share reached, and going back must never raise it.
  while (step >= 0 && stepPercent(plan, step) > percentAt(position, plan)) step--;
  return { phase: 'rolled-back', step, reason, passed: position.step - 1 - step };
}

function logged(
  state: RolloutState,
  plan: RolloutPlan,
  type: RolloutEvent['type'],
  by: RolloutEvent['by'],
  message = describeRollout(state, plan),
): RolloutState {
  const seq = (state.history.at(-1)?.seq ?? 0) + 1;
  const percent = Math.round(percentAt(state.position, plan) * 100) / 100;
  const event = { seq, atMs: state.tickedAtMs, type, by, percent, message };
  return { ...state, history: [...state.history.slice(1 - maxHistory), event] };
}
