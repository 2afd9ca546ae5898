// Some promises only come to bear on a fleet that is saturated, large or left alone for long, which chance seldom gives.
// Each scenario sets one such scene with nothing else in it. The judge is the same as for any other history.

import { answerNames } from '../src/emulator/answers.js';
import type { Setup } from './history.js';
import { approve } from './operations/approvals.js';
import { saveAudience } from './operations/audiences.js';
import { type CampaignArgs, campaign, rerun, resend } from './operations/campaigns.js';
import { changeCap } from './operations/caps.js';
import { deleteCampaign } from './operations/deleting.js';
import { erase } from './operations/erasure.js';
import { fcmFault, sickToken } from './operations/fcm.js';
import { amend, suppress } from './operations/on-call.js';
import type { Sketch } from './operations/operation.js';
import { plan } from './operations/plans.js';
import { join, type Place, trap } from './operations/processes.js';
import { exportResults, lookup } from './operations/questions.js';
import { startRollout, steerRollout } from './operations/rollouts.js';
import { script } from './operations/scripts.js';
import { drawSingles, type SinglesArgs, singles } from './operations/singles.js';
import { cancel, pause, setRate } from './operations/steering.js';
import { failCall } from './operations/store.js';
import { restoreBackup } from './operations/whole-store.js';

export interface Scenario {
  /** Beyond one quick worker with a low quota. */
  setup?: Partial<Setup>;
  features?: string[];
  draw(sketch: Sketch): void;
}

export const plainSetup: Partial<Setup> = {
  ...{ through: undefined, population: undefined, approveAbove: undefined, later: undefined },
  ...{ processes: 1, slowdown: 4, quotaPerMinute: 1200, rampMs: 0, badTokens: false, webhooks: false },
  ...{ maxFcmLatencyMs: 5, maxStoreLatencyMs: 2, calmAfterMs: 300, patienceMs: 0 },
};

/** Returns the name of its message. */
function send(sketch: Sketch, afterMs: number, count: number, options: Partial<CampaignArgs> = {}): string {
  const message = sketch.newName('campaign');
  sketch.plan(afterMs, campaign, { by: 0, message, displayed: true, to: { first: 0, count }, ...options });
  return message;
}

function sendSingles(sketch: Sketch, afterMs: number, count: number, options: Partial<SinglesArgs> = {}): void {
  const to = { first: 0, count };
  sketch.plan(afterMs, singles, { by: 0, message: sketch.newName('single'), to, priority: 'normal', ...options });
}

const everyLaneIsBusy: Scenario = {
  draw(sketch) {
    send(sketch, 0, 40);
    send(sketch, 0, 40);
    send(sketch, 300, 50, { priority: 'normal' });
    send(sketch, 600, 50, { priority: 'urgent' });
    sendSingles(sketch, 900, 16);
    sendSingles(sketch, 1200, 16, { priority: 'urgent' });
  },
};

const retriesMeetFreshRows: Scenario = {
  setup: { calmAfterMs: 5000 },
  draw(sketch) {
    sketch.plan(0, fcmFault, { answer: 'device-rate', retryAfter: 1, on: 'all', forMs: 4500 });
    send(sketch, 0, 340);
  },
};

const oneDeviceKeepsFailing = (work: 'campaign' | 'singles'): Scenario => ({
  draw(sketch) {
    const answer = sketch.dice.pick(work === 'campaign' ? ['unavailable', 'internal'] : ['device-rate']);
    sketch.plan(0, sickToken, { person: 1, answer, retryAfter: work === 'campaign' ? 45 : undefined });
    if (work === 'campaign') send(sketch, 10, 3);
    else sendSingles(sketch, 10, 3);
  },
});

const deadlinesPassInRetries: Scenario = {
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

const everyAnswerComes: Scenario = {
  setup: { quotaPerMinute: 6000, webhooks: true, calmAfterMs: 3000 },
  draw(sketch) {
    for (const [place, answer] of answersForOneMessage.entries())
      for (const person of [2 * place, 100 + place]) sketch.plan(0, fcmFault, { answer, on: { person }, forMs: 3000 });
    send(sketch, 10, 2 * answersForOneMessage.length);
    sendSingles(sketch, 10, 0, { to: { first: 100, count: answersForOneMessage.length } });
  },
};

const quotaRunsOut: Scenario = {
  setup: { slowdown: 1, processes: 2, calmAfterMs: 3000 },
  draw(sketch) {
    const message = send(sketch, 0, 3);
    const retryAfter = sketch.dice.pick([undefined, 25]);
    sketch.plan(-1, fcmFault, { answer: 'project-quota', retryAfter, on: { message }, forMs: 1000 });
    sendSingles(sketch, 2500, 3, { by: 1, priority: 'urgent' });
  },
};

const approvalsAreAwaited: Scenario = {
  setup: { slowdown: 1, approveAbove: 5, calmAfterMs: 4000 },
  draw(sketch) {
    const message = send(sketch, 0, 24, { rate: 4 });
    sketch.plan(300, approve, { by: 0, thinksMs: 0 });
    sketch.plan(2000, amend, { by: 0, message, version: 'mended', replaceSent: true });
    sketch.plan(4000, approve, { by: 0, thinksMs: 1000 });
    sketch.plan(4500, amend, { by: 0, message, version: 'unread', replaceSent: false });
    for (const count of [5, 6]) send(sketch, 5500, count);
  },
};

const localTimesPass: Scenario = {
  setup: { start: '2027-03-01T10:20:01Z' },
  draw(sketch) {
    const message = send(sketch, 0, 5, { localStartInMinutes: 90, expiresMs: 600_000, id: 'monday' });
    send(sketch, 500, 5, { localStartInMinutes: 90, expiresMs: 600_000, id: 'tuesday', message });
    for (const localStartInMinutes of [-70, -50]) send(sketch, 0, 5, { localStartInMinutes });
    send(sketch, 0, 5, { localStartInMinutes: 260, dated: true });
  },
};

const nightFalls: Scenario = {
  setup: { start: '2027-03-01T10:20:54Z', calmAfterMs: 10_000 },
  draw(sketch) {
    sketch.plan(0, sickToken, { person: 1, answer: 'unavailable' });
    const message = send(sketch, 10, 5, { nightMinutes: 900 });
    sketch.plan(8000, resend, { by: 0, message: 'again', rowsOf: message, outcomes: ['accepted'] });
  },
};

/** Whatever is done just after a commit, and not in it, is then lost. */
const workersDieAtCommits: Scenario = {
  setup: { slowdown: 1, webhooks: true, badTokens: true },
  draw(sketch) {
    const places: Place[] = [
      { point: 'after-commit', campaignEnds: true, skip: 0 },
      { point: 'after-commit', table: 'audit', skip: 0 },
      { point: 'after-commit', table: 'results', skip: 0 },
      { point: 'before-commit', table: 'results', skip: 0 },
    ];
    for (const [turn, place] of places.entries()) {
      sketch.plan(2000 * turn, trap, { ...place, mishap: 'crash', forMs: 100 });
      send(sketch, 2000 * turn + 10, 4, { to: { first: 7 * turn, count: 4 } });
    }
  },
};

const optOutsMeetEachKindOfList: Scenario = {
  setup: { population: 'emails' },
  draw(sketch) {
    const optOut = { by: 0, who: { first: 0, count: 8 }, namedBy: 'user id', suppressed: true } as const;
    const offer = { by: 0, displayed: true, category: 'offers', to: { saved: 'everyone' } };
    sketch.plan(0, saveAudience, { by: 0, name: 'everyone', people: { first: 0, count: 20 } });
    send(sketch, 0, 12, { userIds: 'none', category: 'offers', rate: 4 });
    sketch.plan(500, suppress, { ...optOut, category: 'offers' });
    for (const category of ['offers', 'news']) send(sketch, 1000, 4, { userIds: 'absent', category });
    sketch.plan(500, changeCap, { by: 0, category: 'surveys', perMs: 15_000, max: 1 });
    sketch.plan(1000, plan, { ...offer, message: 'planned' });
    sketch.plan(1000, campaign, { ...offer, message: 'offered' });
  },
};

const peopleAreErasedOnTheirWay: Scenario = {
  setup: { population: 'names' },
  draw(sketch) {
    send(sketch, 0, 30, { rate: 2 });
    sketch.plan(1000, erase, { by: 0, who: { first: 14, count: 5 }, namedBy: 'installation ID' });
    sketch.plan(1000, erase, { by: 0, who: { first: 24, count: 5 }, namedBy: 'user id' });
  },
};

const aCapFollowsMessages: Scenario = {
  draw(sketch) {
    send(sketch, 0, 4, { category: 'offers' });
    sendSingles(sketch, 0, 0, { to: { first: 4, count: 2 }, category: 'offers' });
    sketch.plan(4000, changeCap, { by: 0, category: 'offers', perMs: 3_600_000, max: 1 });
    send(sketch, 16_000, 8, { category: 'offers' });
  },
};

const aBackupIsRestored: Scenario = {
  draw(sketch) {
    for (const atMostOnce of [undefined, true]) send(sketch, 0, 12, { rate: 2, atMostOnce });
    sketch.plan(1000, restoreBackup, { ageMs: 3000 });
  },
};

const commitsGoUnanswered: Scenario = {
  setup: { through: 'library' },
  draw(sketch) {
    for (const turn of [0, 1]) {
      sketch.plan(2000 * turn, failCall, { point: 'after-commit', table: 'audit', skip: 0 });
      send(sketch, 2000 * turn + 10, 3);
    }
  },
};

/** Only after many cuts would it show that one route slows the other. */
const theNewRouteFails: Scenario = {
  setup: { quotaPerMinute: 6000, calmAfterMs: 120_000 },
  draw(sketch) {
    sketch.plan(0, fcmFault, { answer: 'unavailable', on: 'the new route', forMs: 600_000 });
    sketch.plan(0, startRollout, { by: 0, use: 'move', percent: 50, targetRps: 400 });
    send(sketch, 0, 500, { rate: 31 });
  },
};

const flood = (to: string, copies: number): Scenario => ({
  setup: { quotaPerMinute: 600_000 },
  draw: (sketch) => sendSingles(sketch, 0, 1, { to, copies }),
});

const fcmStruggles = (share: number): Scenario => ({
  setup: { slowdown: 1, calmAfterMs: 10_000 },
  draw(sketch) {
    send(sketch, 0, 180);
    sketch.plan(500, fcmFault, { answer: 'unavailable', on: 'all', share, forMs: 10_000 });
  },
});

const fcmRefusesEverything: Scenario = {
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

const workersShareLimits: Scenario = {
  setup: { slowdown: 1, processes: 2, quotaPerMinute: 60_000 },
  draw(sketch) {
    send(sketch, 0, 750, { rate: 150 });
    sketch.plan(0, join, { quotaPerMinute: 15_000 });
    send(sketch, 6000, 200, { by: 1 });
  },
};

const rolloutIsSteered = (use: 'grow' | 'move'): Scenario => ({
  setup: { slowdown: 1, quotaPerMinute: 6000 },
  draw(sketch) {
    sketch.plan(0, startRollout, { by: 0, use, percent: 25, targetRps: 60 });
    const commands = ['pause', 'resume', 'advance', 'back', 'abort'] as const;
    for (const [place, command] of commands.entries())
      sketch.plan(3000 + 100 * place + (command === 'abort' ? 4000 : 0), steerRollout, { by: 0, command });
    for (const afterMs of [1200, 4600, 8600]) send(sketch, afterMs, use === 'move' ? 70 : 30);
  },
});

const sendsEndEachWay: Scenario = {
  setup: { through: 'cli', quotaPerMinute: 60_000, calmAfterMs: 5000 },
  draw(sketch) {
    const troubles: [fault: 'bad-device-token' | 'unregistered' | 'internal' | undefined, Partial<CampaignArgs>][] = [
      ['unregistered', {}],
      ['bad-device-token', {}],
      ['internal', { atMostOnce: true }],
      ['internal', { expiresMs: 5000 }],
      [undefined, { onlyPlan: 'pro', to: { first: 3, count: 1 } }],
    ];
    for (const [place, [answer, options]] of troubles.entries()) {
      const first = 100 * (place + 1);
      if (answer) sketch.plan(0, sickToken, { person: first, answer });
      send(sketch, 2500 * place, 2, { by: 'send', to: { first, count: 2 }, ...options });
    }
  },
};

/** Every call with all its options, since an interface can drop any one of them. */
const tour = (through: Setup['through']): Scenario => ({
  setup: {
    through,
    processes: through === 'servers' ? 2 : 1,
    population: 'names',
    quotaPerMinute: 6000,
    badTokens: true,
  },
  features: [
    'id',
    'priority',
    'category',
    'at most once',
    'personal',
    'exclude',
    'filter',
    'key',
    'replace key',
    'rate',
  ],
  draw(sketch) {
    for (const person of [1, 5])
      sketch.plan(0, fcmFault, { answer: 'internal', deliver: true, on: { person }, forMs: 3000 });
    const options = { expiresMs: 600_000, to: { first: 0, count: 8 } };
    for (const via of through === 'servers' ? ([undefined, 'batch', 'FCM-compatible'] as const) : [undefined]) {
      const args = { ...drawSingles(sketch), ...options, displayed: true, replaceKey: `score ${via}`, via };
      for (const afterMs of [10, 2000]) sketch.plan(afterMs, singles, args);
    }
    const atOnce = { dated: undefined, startsInMs: undefined, localStartInMinutes: undefined, nightMinutes: undefined };
    send(sketch, 10, 0, {
      ...campaign.draw(sketch),
      ...options,
      ...atOnce,
      to: { first: 0, count: 30 },
      rate: 3,
      by: 0,
      replaceKey: 'story',
      dryRun: undefined,
    });
    sketch.target = sketch.steps.at(-1);
    for (const operation of [
      suppress,
      plan,
      amend,
      setRate,
      exportResults,
      pause,
      rerun,
      changeCap,
      cancel,
      lookup,
      erase,
      deleteCampaign,
    ]) {
      sketch.atMs += 700;
      sketch.add(operation);
    }
  },
});

const scriptHelpsAndEnds: Scenario = {
  features: ['campaign beside a script'],
  draw(sketch) {
    const args = script.draw(sketch);
    if (args) sketch.plan(0, script, { ...args, using: 'library', atMostOnce: undefined });
  },
};

export const scenarios: Scenario[] = [
  ...[oneDeviceKeepsFailing('campaign'), everyLaneIsBusy, tour('servers'), sendsEndEachWay, everyAnswerComes],
  ...[fcmRefusesEverything, scriptHelpsAndEnds, approvalsAreAwaited, deadlinesPassInRetries, rolloutIsSteered('move')],
  ...[tour('library'), quotaRunsOut, fcmStruggles(1), oneDeviceKeepsFailing('singles'), rolloutIsSteered('grow')],
  ...[tour('cli'), retriesMeetFreshRows, fcmStruggles(0.45), workersShareLimits, flood('phone', 245)],
  ...[flood('topic:news', 115), localTimesPass, nightFalls, workersDieAtCommits, optOutsMeetEachKindOfList],
  ...[peopleAreErasedOnTheirWay, aCapFollowsMessages, aBackupIsRestored, commitsGoUnanswered, theNewRouteFails],
];
