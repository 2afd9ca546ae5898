// Draws a calm history. The model plays it meanwhile, so that each step has something to act on.

import type { Dice } from '../dice.js';
import type { History, Setup, Step } from '../history.js';
import { sendWhatIsDue } from '../model/sending.js';
import { Model, Refusal, Unsure } from '../model/state.js';
import { plainSetup } from '../scenarios/scenario.js';
import { actions, approvalActions, ending, type Line, type Part, states, usualFeatures } from './episodes.js';
import { Drawing } from './step.js';
import { calmStep } from './steps/index.js';
import { takeoverMs } from './time.js';

const episodesInHistory = 6;

const takeoverSteps = [
  'cancel',
  'amend',
  'amend',
  'pause',
  'interrupt',
  'opt out',
  'erase',
  { do: 'pause all', paused: true },
];

/** These leave a state as it is, and may bear on what follows. */
const sideSteps = ['rate', 'rate', 'rate', 'single', 'opt out', 'same again'];

export const newModel = ({ start, processes, approveAbove }: Setup): Model =>
  new Model({ startMs: Date.parse(start), workers: processes, approveAbove });

/** Whether the model has taken it. */
function tryStep({ model, setup }: Drawing, { do: name, atMs: _, ...args }: Step): boolean {
  try {
    calmStep(name).expect(model, args, setup);
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof Unsure)) throw error;
    return error instanceof Refusal;
  }
  const hasSent = sendWhatIsDue(model, undefined, args.crash === true).length > 0;
  model.nowMs += 1000;
  if (args.crash && hasSent) model.startedAtMs = model.nowMs;
  else if (model.rows.some(({ inDoubt, dueAtMs }) => inDoubt && dueAtMs > model.nowMs)) {
    model.nowMs += takeoverMs;
    sendWhatIsDue(model);
  }
  return true;
}

function drawEpisode(drawing: Drawing, state: Part, parts: readonly Part[], steps: Step[]): void {
  const { dice, model } = drawing;
  const usual = Object.entries(usualFeatures).flatMap(([name, share]) => (dice.chance(share) ? name : []));
  drawing.features = new Set([...usual, ...[state, ...parts].flatMap(({ features = [] }) => features)]);
  const earlier = model.campaigns.length;

  function add(line: Line | string | false): void {
    if (!line) return;
    const { about, ...given } = typeof line === 'string' ? ({ do: line } as Line) : line;
    drawing.focus = about ? model.campaigns.at(-1) : model.campaigns[earlier];
    const drawn = calmStep(given.do).draw(drawing);
    // Through JSON, so that it is exactly what a saved history would give.
    const step = drawn && JSON.parse(JSON.stringify({ atMs: 1000 * steps.length, ...drawn, ...given }));
    if (step && tryStep(drawing, step)) steps.push(step);
  }
  const isHeld = () => model.campaigns.slice(earlier).some((one) => one.state === 'awaiting-approval');

  if (drawing.features.has('saved') && model.saved.size === 0) add('save');
  for (const line of state.lines(drawing)) {
    add(line);
    if (isHeld() && dice.chance(0.85)) add('approve');
    if (model.startedAtMs !== model.nowMs && dice.chance(0.15)) add(dice.pick(sideSteps));
  }
  if (model.startedAtMs === model.nowMs && dice.chance(0.8)) add(dice.pick(takeoverSteps));
  for (const { lines } of parts) for (const line of lines(drawing)) add(line);
  for (let left = 3; left > 0 && isHeld(); left--) add('approve');
  for (const line of ending(drawing)) add(line);
}

/** `turn` counts the calm histories. It chooses the interface, and each episode's state and first action. */
export function drawCalm(dice: Dice, drawn: Setup, turn: number): History {
  const through = ([undefined, 'library', 'cli', 'servers', 'library', 'servers', 'cli'] as const)[turn % 7];
  const approveAbove = turn % 5 === 4 ? 6 : undefined;
  const setup: Setup = {
    ...{ ...drawn, ...plainSetup, calm: true, through, approveAbove, population: 'names', webhooks: true },
    ...{ processes: through === 'servers' ? 2 : 1, slowdown: 1, quotaPerMinute: 600_000 },
  };
  const drawing = new Drawing(dice, setup, newModel(setup));
  const steps: Step[] = [];
  try {
    for (let episode = turn * episodesInHistory; episode < (turn + 1) * episodesInHistory; episode++) {
      // The two lists' lengths have no common factor, so every pair comes.
      const [state, action] = [states, actions].map((all) => all[episode % all.length]) as [Part, Part];
      const other = dice.pick(approveAbove === undefined ? actions : approvalActions);
      drawEpisode(drawing, state, dice.chance(0.6) ? [action, other] : [other, action], steps);
    }
  } catch (error) {
    if (!(error instanceof Unsure)) throw error;
  }
  return { setup, steps };
}
