// A calm history is a row of episodes. Each brings a campaign into a state, does two things to it, and lets it end.
import type { Row } from '../model/state.js';
import type { Drawing } from './step.js';
import {
  capPeriodsMs,
  localStart,
  roundStartMs,
  roundsBetweenZones,
  roundsInLongWaits,
  startsAfterMs,
} from './time.js';

/** A step, with those of its arguments that are not left to chance. */
export interface Line {
  do: string;
  /** Without it, the step is about the episode's first campaign. */
  about?: 'the newest';
  [argument: string]: unknown;
}

/** Gives the next lines, once those before have been drawn. */
type Lines = (drawing: Drawing) => Iterable<Line | string | false>;

export interface Part {
  /** Those of `Drawing.sometimes` that the whole episode uses. */
  features?: string[];
  lines: Lines;
}

const newest = (name: string, given?: object): Line => ({ do: name, about: 'the newest', ...given });
const fcm = (mood: 'well' | 'troubled'): Line => ({ do: 'FCM changes', ...(mood === 'well' && { troubles: [] }) });
const later = ({ model }: Drawing) => ({ startsAtMs: roundStartMs(model) + (startsAfterMs[0] as number) });
const real = { dryRun: undefined };
const launch = { do: 'launch', ...real };
const correct = { do: 'amend', replaceSent: true, ifVersion: undefined };
const partlySent = [fcm('troubled'), launch];
const corrected = [fcm('well'), launch, fcm('troubled'), correct];
const stale = { do: 'amend', version: 'stale', ifVersion: 77 };
/** Single sends then wait for their retries. */
const trouble = ({ model }: Drawing) => model.troubles.size === 0 && fcm('troubled');
/** It covers no message of the history's. */
const otherCap = { do: 'cap', category: 'surveys', max: 1, perMs: capPeriodsMs.at(-1) };
const times = (count: number, line: Line | string) => Array.from({ length: count }, () => line);

export const states: Part[] = [
  { lines: () => partlySent },
  { lines: () => [...partlySent, 'pause'] },
  { lines: () => [...partlySent, 'interrupt'] },
  { lines: () => [...partlySent, 'cancel'] },
  {
    lines: ({ dice }) => [{ ...launch, startsAtMs: undefined, crash: true, atMostOnce: dice.chance(0.5) || undefined }],
  },
  { lines: () => corrected },
  { lines: ({ dice }) => [...partlySent, fcm('troubled'), correct, dice.chance(0.4) && 'pause'] },
  { lines: (drawing) => [fcm('troubled'), { ...launch, ...later(drawing) }] },
  { lines: () => [fcm('troubled'), { ...launch, atMostOnce: true }, fcm('well'), 'wait'] },
  { features: ['deadlines'], lines: ({ dice }) => [...partlySent, dice.chance(0.6) && 'wait'] },
  { lines: () => [fcm('troubled'), { do: 'pause all', paused: true }, launch] },
  { lines: ({ dice }) => [...partlySent, 'wait', dice.chance(0.5) && 'wait'] },
  { features: ['local time'], lines: () => [...partlySent, 'wait'] },
  { features: ['night hours'], lines: ({ dice }) => [...partlySent, dice.chance(0.7) && 'wait'] },
  { lines: ({ dice }) => [fcm('troubled'), dice.chance(0.5) ? { do: 'launch', dryRun: true } : launch, 'resend'] },
];

const keyed = ['replace keys'];
const capped = ['categories'];

export const actions: Part[] = [
  { lines: ({ dice }) => ['pause', dice.chance(0.5) && 'wait', dice.pick(['resume', 'rerun', 'amend', 'lookup'])] },
  { lines: () => ['cancel', 'resend'] },
  { lines: ({ dice }) => ['rate', dice.chance(0.5) && 'interrupt', dice.pick(['same again', 'same again', correct])] },
  {
    lines: ({ dice }) => [
      { do: 'amend', replaceSent: undefined },
      stale,
      dice.pick(['amend', 'rerun', 'resend', 'lookup']),
    ],
  },
  {
    lines: ({ dice }) => ['plan an amendment', stale, correct, dice.chance(0.5) && 'wait', 'amend', 'lookup', 'export'],
  },
  {
    lines: ({ dice }) => [
      ...[fcm('troubled'), correct],
      dice.pick([newest('pause'), newest('interrupt'), newest('cancel'), 'pause', 'cancel', 'rate']),
      dice.pick(['resume', newest('resume'), 'amend', 'delete']),
    ],
  },
  {
    lines: ({ dice }) => [
      dice.chance(0.5) && 'interrupt',
      dice.pick(['same again', 'same again', 'launch']),
      'abort a launch',
    ],
  },
  { lines: () => [...times(5, 'plan a rerun'), 'rerun', 'rerun'] },
  { lines: () => [...times(3, 'plan a resend'), 'resend', 'resend'] },
  {
    features: capped,
    lines: ({ dice }) => ['opt out', 'opt out', 'plan', 'single', dice.pick([correct, 'resend', 'launch']), 'lookup'],
  },
  {
    lines: ({ dice }) => [
      ...[dice.chance(0.3) && 'opt out', 'plan an erasure', 'erase', 'lookup'],
      dice.pick([correct, 'resend', 'launch', 'lists']),
    ],
  },
  {
    features: keyed,
    lines: ({ dice }) => [launch, dice.pick([correct, 'resend', newest('cancel'), newest('delete'), newest('amend')])],
  },
  {
    features: keyed,
    *lines(drawing) {
      yield { ...launch, ...(drawing.dice.chance(0.5) ? later(drawing) : localStart(drawing.model)) };
      yield* drawing.dice.pick([['cancel'], ['cancel'], ['pause'], ['amend'], []]).map((name) => newest(name));
    },
  },
  {
    features: keyed,
    lines: ({ dice }) => [
      ...[fcm('troubled'), ...times(3, 'single')],
      dice.pick([correct, correct, 'resend', 'launch', 'abort a single']),
    ],
  },
  {
    features: ['stated tags'],
    lines: ({ dice }) => [fcm('troubled'), launch, dice.pick([correct, 'resend', 'launch'])],
  },
  { features: capped, lines: () => [otherCap, 'cap', 'plan', 'single', 'batch', 'launch', 'lookup'] },
  {
    features: capped,
    lines: ({ dice }) => [
      { do: 'cap', max: 1, category: undefined, perMs: dice.pick(capPeriodsMs) },
      dice.pick(['erase', 'erase', 'delete', 'resend', correct, 'wait', 'cap']),
      ...['launch', 'lookup'],
    ],
  },
  { features: ['exclusions'], lines: () => ['plan', 'launch', 'plan a rerun', 'plan a rerun'] },
  { lines: ({ dice }) => [dice.chance(0.6) && 'cancel', 'delete', 'plan a rerun', 'same again', 'lookup', 'export'] },
  {
    lines: ({ dice }) => [{ do: 'wait', rounds: dice.pick(roundsInLongWaits) }, 'plan a rerun', 'same again', 'single'],
  },
  {
    features: ['saved'],
    lines: ({ dice }) => [
      'save',
      dice.pick(['remove a saved audience', 'erase', 'opt out']),
      'plan',
      'launch',
      'lists',
    ],
  },
  {
    lines: (drawing) => [
      ...[
        trouble(drawing),
        'single',
        'single',
        'repeat a single',
        'repeat a single',
        'abort a single',
        'batch',
        'batch',
      ],
      drawing.dice.pick(['abort a single', 'erase', 'erase', 'opt out', 'cap']),
      ...['lookup', 'export single sends'],
    ],
  },
  { lines: ({ dice }) => ['lists', 'clear dead tokens', dice.pick(['resend', 'launch', 'single']), 'lookup'] },
  { lines: () => [fcm('troubled'), correct, { do: 'cancel', keepCorrections: true }] },
  {
    features: capped,
    lines: ({ dice }) => [
      ...[{ do: 'cap', max: 1, category: undefined, perMs: dice.pick(capPeriodsMs) }, launch],
      {
        do: 'erase',
        who: { first: dice.between(0, 4), count: 1, namedBy: dice.pick(['user id', 'user id', 'token']) },
      },
      ...['lookup', launch],
    ],
  },
  {
    lines: ({ dice }) => [
      { do: 'opt out', who: { first: 0, count: 5, namedBy: dice.pick(['user id', 'token']) }, optedOut: true },
      ...[dice.pick([correct, correct, 'resend']), 'single', 'batch', 'lists', 'opt out'],
    ],
  },
  {
    *lines({ dice }) {
      // The last devices' owner has no nickname.
      const lacking = { personal: true, to: { first: 18, count: 6 } };
      yield* [
        { do: 'plan', ...lacking },
        { do: 'launch', ...lacking, skipMissing: dice.chance(0.6) || undefined },
      ];
      for (const count of [14, 5]) yield { do: 'save', people: { first: 0, count } };
    },
  },
  {
    features: keyed,
    lines: (drawing) => [
      ...[trouble(drawing), 'single', 'single'],
      drawing.dice.pick([launch, { ...launch, ...later(drawing) }, 'single']),
      drawing.dice.pick(['single', newest('cancel'), newest('delete'), newest('pause')]),
    ],
  },
  { lines: () => [{ do: 'FCM changes', troubles: [[1, 'refused']] }, 'same again', 'resend', 'launch'] },
];

/** In a history whose campaigns need approval, one of these is the second action. */
export const approvalActions: Part[] = [
  { lines: ({ dice }) => [dice.pick(['pause', 'pause', 'interrupt']), dice.pick(['amend', correct]), 'approve'] },
  { lines: ({ dice }) => ['amend', dice.pick(['pause', 'resume', 'same again', 'cancel']), 'approve'] },
  { lines: ({ dice }) => [correct, 'read for approval', dice.pick(['amend', 'amend', 'wait', 'pause']), 'approve'] },
  { features: keyed, lines: ({ dice }) => ['launch', dice.pick(['wait', newest('cancel'), newest('amend')]), 'wait'] },
];

/** Lets what is held go on, and takes back most of what would stop the next episode's messages. */
export const ending: Lines = function* ({ dice, model }) {
  if (model.paused) yield 'pause all';
  if (dice.chance(0.8)) yield fcm('well');
  for (const { name } of model.campaigns.filter(({ state }) => state === 'paused'))
    if (model.campaign(name)?.state === 'paused' && dice.chance(0.7)) yield { do: 'resume', campaign: name };
  if (model.rows.some(({ outcome }) => outcome === 'pending')) yield { do: 'wait', rounds: 1 };
  const isFarOff = ({ outcome, dueAtMs }: Row) => outcome === 'pending' && dueAtMs > roundStartMs(model, 3);
  if (model.rows.some(isFarOff)) yield { do: 'wait', rounds: roundsBetweenZones };
  for (const cap of model.caps) if (dice.chance(0.7)) yield { do: 'cap', ...cap, max: undefined };
};

/** Each episode has some of these beside its own, by their shares. */
export const usualFeatures = {
  ...{ categories: 0.6, 'replace keys': 0.45, 'at most once': 0.25, deadlines: 0.2 },
  ...{ exclusions: 0.15, 'stated tags': 0.05, saved: 0.25, schedules: 0.05, 'local time': 0.12, 'night hours': 0.08 },
};
