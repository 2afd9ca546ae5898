// Draws a calm history. The model plays it meanwhile, so that each step has something to act on.
import type { Dice } from '../dice.js';
import type { History, Setup, Step } from '../history.js';
import { sendWhatIsDue } from '../model/sending.js';
import { Model, Refusal, Unsure } from '../model/state.js';
import { plainSetup } from '../scenarios/scenario.js';
import { Drawing } from './step.js';
import { calmStep } from './steps/index.js';
import { takeoverMs } from './time.js';

const stepCount = 36;

/** Each history stresses two of these, so that their rules keep meeting. A step that is listed twice is drawn twice as often. */
const themes: { features: string[]; steps: string[]; setup?: Partial<Setup> }[] = [
  { features: [], steps: ['amend', 'amend', 'amend', 'pause', 'resume', 'cancel', 'rate', 'plan an amendment'] },
  {
    features: ['replace keys', 'schedules'],
    steps: ['launch', 'single', 'single', 'cancel', 'amend', 'resend', 'wait'],
  },
  {
    features: ['categories'],
    steps: ['cap', 'cap', 'launch', 'launch', 'single', 'single', 'lookup', 'plan', 'erase'],
  },
  { features: ['long waits'], steps: ['rerun', 'rerun', 'rerun', 'interrupt', 'interrupt', 'pause', 'delete', 'plan'] },
  { features: ['crashes', 'at most once'], steps: ['launch', 'launch', 'resend', 'amend', 'cancel', 'rerun'] },
  {
    features: [],
    steps: ['approve', 'approve', 'read for approval', 'amend', 'amend', 'pause', 'pause', 'resume', 'rerun'],
    setup: { approveAbove: 6 },
  },
  { features: ['categories'], steps: ['opt out', 'opt out', 'opt out', 'single', 'plan', 'resend', 'lists', 'lookup'] },
  { features: ['deadlines', 'at most once'], steps: ['resend', 'resend', 'cancel', 'wait', 'pause all', 'single'] },
  { features: ['exclusions'], steps: ['launch', 'save', 'save', 'remove a saved audience', 'plan', 'rerun', 'export'] },
  { features: [], steps: ['erase', 'erase', 'plan an erasure', 'save', 'opt out', 'single', 'lookup', 'lists'] },
  { features: ['stated tags', 'schedules'], steps: ['launch', 'launch', 'wait', 'resend', 'amend', 'delete'] },
  {
    features: ['replace keys'],
    steps: ['single', 'single', 'single', 'abort a single', 'pause all', 'export single sends', 'delete', 'amend'],
  },
  {
    features: ['long waits'],
    steps: ['clear dead tokens', 'lists', 'lookup', 'export', 'FCM changes', 'save', 'launch'],
  },
];

const usualSteps = ['launch', 'launch', 'launch', 'wait', 'wait', 'FCM changes', 'FCM changes', 'lookup', 'resume'];
const takeoverSteps = ['cancel', 'amend', 'amend', 'pause', 'interrupt', 'opt out', 'erase', 'FCM changes'];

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

/** What must come soon, or else most of the history would wait. */
function overdueStep({ model, dice }: Drawing): string | undefined {
  if (model.paused && dice.chance(0.25)) return 'pause all';
  return model.campaigns.some(({ state }) => state === 'awaiting-approval') && dice.chance(0.45)
    ? 'approve'
    : undefined;
}

/** `turn` counts the calm histories, and chooses the first theme and the interface. */
export function drawCalm(dice: Dice, drawn: Setup, turn: number): History {
  const chosen = [themes[turn % themes.length], dice.pick(themes)].flatMap((theme) => theme ?? []);
  const through = ([undefined, 'library', 'cli', undefined, 'servers'] as const)[turn % 5];
  const setup: Setup = {
    ...{ ...drawn, ...plainSetup, calm: true, through, population: 'names', webhooks: true },
    ...{ processes: through === 'servers' ? 2 : 1, slowdown: 1, quotaPerMinute: 600_000 },
    ...Object.assign({}, ...chosen.map((theme) => theme.setup)),
  };
  const drawing = new Drawing(dice, setup, newModel(setup), new Set(chosen.flatMap(({ features }) => features)));
  const menu = [...usualSteps, ...chosen.flatMap(({ steps }) => [...steps, ...steps])];
  const { followUps, model } = drawing;
  followUps.push('FCM changes', 'launch');
  const steps: Step[] = [];
  while (steps.length < stepCount) {
    const name = followUps.shift() ?? overdueStep(drawing) ?? dice.pick(menu);
    const args = calmStep(name).draw(drawing);
    if (steps.length > 1 && dice.chance(0.4)) followUps.length = 0;
    // Through JSON, so that it is exactly what a saved history would give.
    const step = args && JSON.parse(JSON.stringify({ atMs: 1000 * steps.length, do: name, ...args }));
    if (!step || !tryStep(drawing, step)) continue;
    steps.push(step);
    if (model.startedAtMs === model.nowMs) followUps.unshift(dice.pick(takeoverSteps));
  }
  return { setup, steps };
}
