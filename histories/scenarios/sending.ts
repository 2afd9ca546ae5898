// Pace, retries, times and rollouts.
import { answerNames } from '../../src/emulator/answers.js';
import { resend } from '../operations/campaigns.js';
import { fcmFault, sickToken } from '../operations/fcm.js';
import { join } from '../operations/processes.js';
import { startRollout, steerRollout } from '../operations/rollouts.js';
import { type Scenario, send, sendSingles } from './scenario.js';

export const everyLaneIsBusy: Scenario = {
  draw(sketch) {
    send(sketch, 0, 40);
    send(sketch, 0, 40);
    send(sketch, 300, 50, { priority: 'normal' });
    send(sketch, 600, 50, { priority: 'urgent' });
    sendSingles(sketch, 900, 16);
    sendSingles(sketch, 1200, 16, { priority: 'urgent' });
  },
};

export const retriesMeetFreshRows: Scenario = {
  setup: { calmAfterMs: 5000 },
  draw(sketch) {
    sketch.plan(0, fcmFault, { answer: 'device-rate', retryAfter: 1, on: 'all', forMs: 4500 });
    send(sketch, 0, 340);
  },
};

export const oneDeviceKeepsFailing = (work: 'campaign' | 'singles'): Scenario => ({
  draw(sketch) {
    const answer = sketch.dice.pick(work === 'campaign' ? ['unavailable', 'internal'] : ['device-rate']);
    sketch.plan(0, sickToken, { person: 1, answer, retryAfter: work === 'campaign' ? 45 : undefined });
    if (work === 'campaign') send(sketch, 10, 3);
    else sendSingles(sketch, 10, 3);
  },
});

export const deadlinesPassInRetries: Scenario = {
  draw(sketch) {
    sketch.plan(0, sickToken, { person: 1, answer: 'unavailable' });
    sendSingles(sketch, 10, 2, { priority: 'urgent' });
    sendSingles(sketch, 10, 2, { ttlMs: 25_000 });
    send(sketch, 10, 2, { ttlMs: 25_000 });
    send(sketch, 10, 2, { ttlMs: 8000, expiresMs: 60_000 });
  },
};

/** The others are about the whole project. */
const answersForOneMessage = answerNames.filter((name) => name !== 'project-quota');

export const everyAnswerComes: Scenario = {
  setup: { quotaPerMinute: 6000, webhooks: true, calmAfterMs: 3000 },
  draw(sketch) {
    for (const [place, answer] of answersForOneMessage.entries())
      for (const person of [2 * place, 100 + place]) sketch.plan(0, fcmFault, { answer, on: { person }, forMs: 3000 });
    send(sketch, 10, 2 * answersForOneMessage.length);
    sendSingles(sketch, 10, 0, { to: { first: 100, count: answersForOneMessage.length } });
  },
};

export const quotaRunsOut: Scenario = {
  setup: { slowdown: 1, processes: 2, calmAfterMs: 3000 },
  draw(sketch) {
    const message = send(sketch, 0, 3);
    const retryAfter = sketch.dice.pick([undefined, 25]);
    sketch.plan(-1, fcmFault, { answer: 'project-quota', retryAfter, on: { message }, forMs: 1000 });
    sendSingles(sketch, 2500, 3, { by: 1, priority: 'urgent' });
  },
};

export const localTimesPass: Scenario = {
  setup: { start: '2027-03-01T10:20:01Z' },
  draw(sketch) {
    const message = send(sketch, 0, 5, { localStartInMinutes: 90, expiresMs: 600_000, id: 'monday' });
    send(sketch, 500, 5, { localStartInMinutes: 90, expiresMs: 600_000, id: 'tuesday', message });
    for (const localStartInMinutes of [-70, -50]) send(sketch, 0, 5, { localStartInMinutes });
    send(sketch, 0, 5, { localStartInMinutes: 260, dated: true });
  },
};

export const nightFalls: Scenario = {
  setup: { start: '2027-03-01T10:20:54Z', calmAfterMs: 10_000 },
  draw(sketch) {
    sketch.plan(0, sickToken, { person: 1, answer: 'unavailable' });
    const message = send(sketch, 10, 5, { nightMinutes: 900 });
    sketch.plan(8000, resend, { by: 0, message: 'again', rowsOf: message, outcomes: ['accepted'] });
  },
};

/** Only after many cuts would it show that one route slows the other. */
export const theNewRouteFails: Scenario = {
  setup: { quotaPerMinute: 6000, calmAfterMs: 120_000 },
  draw(sketch) {
    sketch.plan(0, fcmFault, { answer: 'unavailable', on: 'the new route', forMs: 600_000 });
    sketch.plan(0, startRollout, { by: 0, use: 'move', percent: 50, targetRps: 400 });
    send(sketch, 0, 500, { rate: 31 });
  },
};

export const flood = (to: string, copies: number): Scenario => ({
  setup: { quotaPerMinute: 600_000 },
  draw: (sketch) => sendSingles(sketch, 0, 1, { to, copies }),
});

export const fcmStruggles = (share: number): Scenario => ({
  setup: { slowdown: 1, calmAfterMs: 10_000 },
  draw(sketch) {
    send(sketch, 0, 180);
    sketch.plan(500, fcmFault, { answer: 'unavailable', on: 'all', share, forMs: 10_000 });
  },
});

export const fcmRefusesEverything: Scenario = {
  setup: { quotaPerMinute: 60_000, calmAfterMs: 8000 },
  draw(sketch) {
    for (const answer of ['invalid-token', 'invalid-payload', 'sender-id-mismatch'] as const) {
      const message = send(sketch, 10, 60, { to: { first: 100 * sketch.steps.length, count: 60 } });
      sketch.plan(0, fcmFault, { answer, on: { message }, forMs: 60_000 });
    }
    sketch.plan(4000, fcmFault, {
      answer: sketch.dice.pick(['permission-denied', 'unauthenticated']),
      on: 'all',
      forMs: 60_000,
    });
    send(sketch, 4010, 8);
  },
};

export const workersShareLimits: Scenario = {
  setup: { slowdown: 1, processes: 2, quotaPerMinute: 60_000 },
  draw(sketch) {
    send(sketch, 0, 750, { rate: 150 });
    sketch.plan(0, join, { quotaPerMinute: 15_000 });
    send(sketch, 6000, 200, { by: 1 });
    const blackouts = [
      { inMs: 0, forMs: 4000, share: 0 },
      { inMs: 4000, forMs: 3000, share: 0.02 },
    ];
    sketch.plan(8000, join, { blackouts });
    for (const by of [0, 1]) send(sketch, 10_500, 30, { by });
  },
};

export const rolloutIsSteered = (use: 'grow' | 'move'): Scenario => ({
  setup: { slowdown: 1, quotaPerMinute: 6000 },
  draw(sketch) {
    sketch.plan(0, startRollout, { by: 0, use, percent: 25, targetRps: 60 });
    const commands = ['pause', 'resume', 'advance', 'back', 'resume', 'abort'] as const;
    for (const [place, command] of commands.entries())
      sketch.plan((place < 4 ? 3000 : 6900) + 100 * place, steerRollout, { by: 0, command });
    for (const afterMs of [1200, 4600, 8600]) send(sketch, afterMs, use === 'move' ? 70 : 30);
  },
});
