// FCM's bad answers, for one target, one message, one route or all.
import { type AnswerName, answerNames } from '../../src/emulator/answers.js';
import type { FcmFault } from '../faulty-fcm.js';
import { device } from '../people.js';
import type { Stage } from '../stage.js';
import { operation, type Sketch } from './operation.js';

interface Answer {
  /** With `any`, each request gets one of them all. */
  answer: AnswerName | 'any';
  /** The device gets the message all the same. */
  deliver?: boolean;
  retryAfter?: number;
  latencyMs?: number;
}

interface Args extends Answer {
  on: 'all' | 'the new route' | { person: number } | { message: string };
  /** Of the requests that it could strike. */
  share?: number;
  /** Of those, every so-manyth goes unharmed. */
  sparesEvery?: number;
  forMs: number;
}

const unclear: AnswerName[] = ['unavailable', 'internal', 'hang', 'cut', 'reset-stream', 'headers-only'];
const throttling: AnswerName[] = ['project-quota', 'device-rate', 'overloaded', 'bare-429'];
/** These end their row, so a target may get them for ever and its work still ends. */
const final: AnswerName[] = [
  'permission-denied',
  'unauthenticated',
  'not-found',
  'invalid-payload',
  'bad-device-token',
];

export function drawAnswer({ dice }: Sketch): Answer {
  const answer = dice.pick([
    dice.pick(unclear),
    dice.pick(unclear),
    dice.pick(throttling),
    dice.pick(answerNames),
    'any',
    'ok',
  ]);
  return {
    answer,
    deliver: (answer === 'any' || unclear.includes(answer)) && dice.chance(0.6) ? true : undefined,
    retryAfter: dice.chance(0.2) ? dice.pick([1, 25, 120]) : undefined,
    latencyMs: answer === 'ok' || dice.chance(0.15) ? dice.pick([900, 6000, 12_000]) : undefined,
  };
}

function addFault(stage: Stage, { on, share = 1, sparesEvery, ...effect }: Omit<Args, 'forMs'>): FcmFault {
  const target = typeof on === 'object' && 'person' in on ? device(on.person, stage.setup).target : undefined;
  const message = typeof on === 'object' && 'message' in on ? on.message : undefined;
  const scope = typeof on === 'string' ? on : `one ${Object.keys(on)}`;
  let seen = 0;
  const fault: FcmFault = (route, request) => {
    if (on === 'the new route' && route !== 'new') return undefined;
    if (target !== undefined && request?.target !== target) return undefined;
    if (message !== undefined && request?.message !== message) return undefined;
    if (!stage.dice.chance(share) || (sparesEvery && ++seen % sparesEvery === 0)) return undefined;
    const answer = effect.answer === 'any' ? stage.dice.pick(answerNames) : effect.answer;
    stage.exercised.push(`FCM answers ${answer}`, `FCM fails for ${scope}`);
    return { ...effect, answer, deliver: effect.deliver && unclear.includes(answer) };
  };
  stage.fcm.faults.add(fault);
  return fault;
}

export const fcmFault = operation<Args>({
  name: 'FCM fault',
  kind: 'fault',
  exercises: [
    ...answerNames.map((name) => `FCM answers ${name}`),
    ...['all', 'the new route', 'one person', 'one message'].map((scope) => `FCM fails for ${scope}`),
  ],
  draw(sketch) {
    const { dice } = sketch;
    const { message } = dice.pick(sketch.steps);
    const on = dice.pick<Args['on']>([
      'all',
      'all',
      { person: dice.pick([0, 1, 20]) },
      typeof message === 'string' ? { message } : 'all',
    ]);
    // Most work is sent within moments of being taken, so the fault begins before some step.
    const earlierMs = sketch.atMs - sketch.someWorkAtMs();
    const fault = {
      ...drawAnswer(sketch),
      on,
      share: dice.pick([0.1, 0.5, 1, 1]),
      forMs: dice.pick([1000, 5000, 40_000]),
    };
    const mixture = { answer: 'any', deliver: true, on: 'all', share: 0.5, forMs: 40_000 } as const;
    sketch.plan(-earlierMs, fcmFault, dice.chance(0.3) ? mixture : fault);
    return undefined;
  },
  run(stage, { forMs, ...args }) {
    const fault = addFault(stage, args);
    stage.endFaultAfter(forMs, () => stage.fcm.faults.delete(fault));
  },
});

/** It goes on when the other faults stop. */
export const sickToken = operation<{ person: number; answer: AnswerName; retryAfter?: number }>({
  name: 'sick token',
  kind: 'action',
  exercises: [],
  draw(sketch) {
    sketch.plan(-sketch.atMs, sickToken, { person: sketch.dice.pick([0, 1, 20]), answer: sketch.dice.pick(final) });
    return undefined;
  },
  run: (stage, { person, ...effect }) => void addFault(stage, { on: { person }, ...effect }),
});

export const unreachable = operation<{ forMs: number; on?: 'the new route' }>({
  name: 'FCM unreachable',
  kind: 'fault',
  exercises: ['FCM unreachable'],
  draw: (sketch) => ({ forMs: sketch.faultMs() }),
  run(stage, { forMs, on }) {
    const fcm = stage.world[on ? 'newRoute' : 'fcm'];
    if (fcm.trouble) return;
    const span = { fromMs: stage.now(), toMs: Number.POSITIVE_INFINITY };
    stage.evidence[on ? 'newRouteUnreachable' : 'unreachable'].push(span);
    fcm.setTrouble({ kind: 'unreachable', reason: 'ECONNREFUSED', detail: 'connect ECONNREFUSED' });
    stage.exercised.push('FCM unreachable');
    stage.endFaultAfter(forMs, () => {
      span.toMs = stage.now();
      fcm.setTrouble(undefined);
    });
  },
});

/** The project's real quota, which a 429 for it states. */
export const fcmQuota = operation<{ quotaPerMinute: number }>({
  name: "FCM's quota",
  kind: 'action',
  exercises: [],
  draw: () => undefined,
  run: (stage, { quotaPerMinute }) => stage.world.fcm.model.update({ quotaPerMinute }),
});
