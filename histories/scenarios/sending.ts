// Lanes, retries, throttling and times.
import { answerNames } from '../../src/emulator/answers.js';
import { resend } from '../operations/campaigns.js';
import { pauseAll } from '../operations/controls.js';
import { fcmFault, sickToken } from '../operations/fcm.js';
import { join, mishap } from '../operations/processes.js';
import { sleep } from '../operations/time.js';
import { type Scenario, send, sendSingles } from './scenario.js';

export const everyLaneIsBusy: Scenario = {
  setup: { slowdown: 1, calmAfterMs: 4000 },
  draw(sketch) {
    send(sketch, 0, 40);
    send(sketch, 0, 40);
    send(sketch, 300, 50, { priority: 'normal' });
    send(sketch, 600, 50, { priority: 'urgent' });
    sendSingles(sketch, 900, 16);
    sendSingles(sketch, 1200, 16, { priority: 'urgent' });
    sendSingles(sketch, 1500, 12, { priority: 'bulk' });
    sendSingles(sketch, 7000, 2, { priority: 'urgent' });
  },
};

export const retriesMeetFreshRows: Scenario = {
  setup: { calmAfterMs: 5000 },
  draw(sketch) {
    sketch.plan(0, fcmFault, { answer: 'device-rate', retryAfter: 1, on: 'all', forMs: 4500 });
    send(sketch, 0, 340);
  },
};

export const deadlinesPassInRetries: Scenario = {
  draw(sketch) {
    sketch.plan(0, sickToken, { person: 1, answer: 'unavailable' });
    sendSingles(sketch, 10, 2, { priority: 'urgent' });
    sendSingles(sketch, 10, 2, { ttlMs: 25_000 });
    send(sketch, 10, 2, { ttlMs: 25_000 });
    send(sketch, 10, 2, { ttlMs: 8000, expiresMs: 60_000 });
    sketch.plan(0, sickToken, { person: 21, answer: 'device-rate' });
    sendSingles(sketch, 10, 0, { to: { first: 20, count: 3 } });
  },
};

/** First single sends wait in a pause for just over and under their deadlines. Then campaigns are left with no worker. */
export const workIsLeftWaiting: Scenario = {
  setup: { slowdown: 1, calmAfterMs: 3000 },
  draw(sketch) {
    send(sketch, 0, 6, { rate: 1 });
    send(sketch, 0, 2, { startsInMs: 21 * 3_600_000 });
    sketch.plan(1500, mishap, { process: 0, mishap: 'exit', forMs: 1000 });
    sketch.plan(2000, sleep, { for: '23 hours' });
    sketch.plan(5000, pauseAll, { by: 0, paused: true });
    for (const [turn, rest] of (['2 hours', '23 hours', '11 minutes'] as const).entries()) {
      for (const priority of ['urgent', 'normal', 'bulk'] as const)
        sendSingles(sketch, 6500 + 2000 * turn, 1, { priority });
      sketch.plan(7000 + 2000 * turn, sleep, { for: rest });
    }
    sketch.plan(12_500, pauseAll, { by: 0, paused: false });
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

export const localTimesPass: Scenario = {
  setup: { start: '2027-03-01T10:20:01Z' },
  draw(sketch) {
    const message = send(sketch, 0, 5, { localStartInMinutes: 90, expiresMs: 600_000, id: 'monday' });
    send(sketch, 500, 5, { localStartInMinutes: 90, expiresMs: 600_000, id: 'tuesday', message });
    for (const localStartInMinutes of [-70, -50]) send(sketch, 0, 5, { localStartInMinutes });
    for (const localStartInMinutes of [260, -70]) send(sketch, 0, 5, { localStartInMinutes, dated: true });
    send(sketch, 0, 5, { localStartInMinutes: -50, expiresMs: 600_000 });
    send(sketch, 0, 5, { localStartInMinutes: 30, startsInMs: 7_200_000 });
    send(sketch, 0, 0, {
      to: { first: 0, count: 5, blankZones: true },
      localStartInMinutes: 20,
      defaultZone: '+05:30',
    });
  },
};

export const aDailyJobDrifts: Scenario = {
  setup: { start: '2027-03-01T10:20:01Z', calmAfterMs: 3000 },
  draw(sketch) {
    const message = send(sketch, 0, 5, { localStartInMinutes: -50, id: 'monday' });
    sketch.plan(3000, sleep, { for: '25 hours' });
    const runs = [
      { id: 'tuesday', localStartInMinutes: -110 },
      { id: 'later', localStartInMinutes: -90 },
      { id: 'others', localStartInMinutes: -110, to: { first: 40, count: 5 } },
      { again: true, localStartInMinutes: -110 },
    ];
    for (const [turn, run] of runs.entries()) send(sketch, 6000 + 500 * turn, 5, { ...run, message });
  },
};

export const nightFalls: Scenario = {
  setup: { start: '2027-03-01T10:20:54Z', calmAfterMs: 10_000 },
  draw(sketch) {
    sketch.plan(0, sickToken, { person: 1, answer: 'unavailable' });
    const message = send(sketch, 10, 5, { nightMinutes: 900 });
    send(sketch, 7000, 0, { to: { first: 4, count: 5, blankZones: true }, nightMinutes: 60, defaultZone: '+05:30' });
    sketch.plan(8000, resend, { by: 0, message: 'again', rowsOf: message, outcomes: ['accepted'] });
  },
};

export const fcmIsDown: Scenario = {
  setup: { slowdown: 1, quotaPerMinute: 18_000, calmAfterMs: 42_000 },
  draw(sketch) {
    send(sketch, 0, 220, { rate: 25 });
    sketch.plan(500, fcmFault, { answer: 'unavailable', on: 'all', forMs: 37_000 });
  },
};

export const oneCampaignKeepsFailing: Scenario = {
  setup: { slowdown: 1, quotaPerMinute: 6000, calmAfterMs: 14_000 },
  draw(sketch) {
    const message = send(sketch, 10, 160, { rate: 25 });
    sketch.plan(0, fcmFault, { answer: 'unavailable', on: { message }, forMs: 7000 });
    send(sketch, 10, 120, { rate: 25 });
  },
};

/** The project's URL seems wrong, then its key, and then FCM cannot be reached. */
export const theProjectHalts: Scenario = {
  setup: { quotaPerMinute: 6000, calmAfterMs: 45_000 },
  draw(sketch) {
    sketch.plan(0, fcmFault, { answer: 'not-found', on: 'all', forMs: 5000 });
    sendSingles(sketch, 10, 120);
    const answer = sketch.dice.pick(['permission-denied', 'unauthenticated', 'api-disabled']);
    sketch.plan(40_000, fcmFault, { answer, on: 'all', forMs: 5000 });
    send(sketch, 40_010, 8);
    sendSingles(sketch, 42_000, 2);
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

export const oneDeviceKeepsFailing: Scenario = {
  draw(sketch) {
    sketch.plan(0, sickToken, { person: 1, answer: sketch.dice.pick(['unavailable', 'internal']), retryAfter: 45 });
    send(sketch, 10, 3);
  },
};

export const oneDeviceIsFlooded: Scenario = {
  setup: { quotaPerMinute: 600_000 },
  draw(sketch) {
    sendSingles(sketch, 0, 1, { to: 'phone', copies: 245 });
    sendSingles(sketch, 200, 3);
  },
};

export const fcmStruggles = (how: 'with 429s' | 'slowly'): Scenario => ({
  setup: { slowdown: 1, quotaPerMinute: 2400, calmAfterMs: 22_000 },
  draw(sketch) {
    send(sketch, 0, how === 'slowly' ? 500 : 420);
    if (how === 'slowly') sketch.plan(2500, fcmFault, { answer: 'ok', on: 'all', latencyMs: 900, forMs: 30_000 });
    else sketch.plan(2500, fcmFault, { answer: 'overloaded', on: 'all', sparesEvery: 2, forMs: 3000 });
  },
});

/** One is refused just often enough to halt, and one just too seldom. */
export const fcmRefusesCampaigns: Scenario = {
  setup: { quotaPerMinute: 60_000, calmAfterMs: 9000 },
  draw(sketch) {
    const answers = ['invalid-token', 'invalid-payload', 'sender-id-mismatch'] as const;
    const refusals = [
      ...answers.map((answer) => ({ answer, sparesEvery: undefined })),
      { answer: 'not-found', sparesEvery: 10 } as const,
      { answer: sketch.dice.pick(answers), sparesEvery: 8 },
    ];
    for (const [turn, refusal] of refusals.entries()) {
      const to = { first: 100 * turn, count: 60 };
      const message = send(sketch, 10, 0, { to, rate: refusal.sparesEvery && 15 });
      sketch.plan(0, fcmFault, { ...refusal, on: { message }, forMs: 60_000 });
    }
  },
};
