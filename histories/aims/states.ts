// The states that a row can be in when a rule meets it.
import { isRetryable } from '../judge/answers.js';
import type { Call, Request } from '../judge/evidence.js';
import type { Delivery } from '../judge/facts.js';
import { controlChanges, pauseChanges } from '../judge/timing.js';
import type { CampaignArgs } from '../operations/campaigns.js';
import { pauseAll } from '../operations/controls.js';
import { fcmFault } from '../operations/fcm.js';
import { amend, complicateCorrection } from '../operations/on-call.js';
import type { Sketch } from '../operations/operation.js';
import { mishap } from '../operations/processes.js';
import { pause, resume } from '../operations/steering.js';
import type { State, Work } from './aim.js';

/** Long enough for a change to reach every worker while the state lasts, even in a slowed history. */
const lastsMs = 16_000;
const slowAnswerMs = 6000;

const lastRequest = ({ allRequests }: Delivery, atMs: number): Request | undefined =>
  allRequests.findLast((request) => request.atMs <= atMs);

const isOn = (changes: { value?: boolean; call: Call }[], atMs: number) =>
  changes.findLast(({ call }) => call.toMs <= atMs)?.value === true;

function slowDown(work: Work, overMs: number): void {
  if (work.do !== 'campaign') return;
  work.spreadMs = undefined;
  work.rate = Math.max(1, Math.round((work.to.count * 1000) / overMs));
}

function failFirstAttempts(
  sketch: Sketch,
  { message, to }: Work,
  afterMs: number,
  forMs: number,
  share: number = sketch.dice.pick([0.5, 1]),
): void {
  const { dice } = sketch;
  sketch.plan(afterMs, fcmFault, {
    answer: dice.pick(['unavailable', 'unavailable', 'internal', 'cut', 'device-rate']),
    deliver: dice.chance(0.5) || undefined,
    retryAfter: dice.chance(0.3) ? dice.pick([25, 120]) : undefined,
    on: { message },
    // When nearly all of a large campaign fails, that is an outage, and most rows are never tried.
    share: to.count > 100 ? 0.1 : share,
    forMs,
  });
}

export const failSomeAttempts = (sketch: Sketch, work: Work): void => failFirstAttempts(sketch, work, -2, 3000, 0.25);

function answerSlowly(sketch: Sketch, { message }: Work): void {
  const answer = sketch.dice.pick(['ok', 'ok', 'unavailable']);
  sketch.plan(-1, fcmFault, { answer, deliver: true, latencyMs: slowAnswerMs, on: { message }, forMs: 3000 });
}

function holdEverything(sketch: Sketch, afterMs: number): void {
  sketch.plan(afterMs, pauseAll, { by: sketch.process(), paused: true });
  sketch.plan(afterMs + lastsMs + 4000, pauseAll, { by: sketch.process(), paused: false });
}

export const states: State[] = [
  {
    name: 'being corrected',
    only: 'campaign',
    arrange(sketch, work) {
      // At its campaign's rate, a correction lasts as long as that campaign had run.
      const atMs = 6000;
      const keptBy = sketch.dice.pick(['its rate', 'retries', 'a pause']);
      if (keptBy === 'its rate') slowDown(work, lastsMs);
      else if (keptBy === 'retries') failFirstAttempts(sketch, work, atMs, 5000);
      else holdEverything(sketch, atMs - 1000);
      sketch.plan(atMs, amend, { by: sketch.process(), message: work.message, version: 'mended', replaceSent: true });
      sketch.atMs += atMs;
      complicateCorrection(sketch, work as CampaignArgs, keptBy !== 'retries');
      sketch.atMs -= atMs;
      // It starts once the workers have let go of the old message.
      const fromMs = atMs + 500 + (keptBy === 'its rate' ? 250 * sketch.setup.slowdown : 0);
      return { fromMs, toMs: fromMs + 2500 };
    },
    holds: ({ campaign, settledByMs }, atMs) => campaign?.corrects !== undefined && atMs < settledByMs,
  },
  {
    name: 'sent',
    arrange: () => ({ fromMs: 2500, toMs: 5000 }),
    holds: ({ settledByMs }, atMs, delivery) => settledByMs <= atMs && lastRequest(delivery, atMs) !== undefined,
  },
  {
    name: 'in doubt',
    arrange(sketch, work) {
      const atMs = sketch.dice.between(400, 900);
      // Any worker may have claimed the rows.
      sketch.setup.processes = 1;
      work.by = 0;
      answerSlowly(sketch, work);
      sketch.plan(atMs, mishap, { mishap: 'crash', process: 0, forMs: 100 });
      return { fromMs: atMs + 500, toMs: atMs + 6000 };
    },
    holds({ settledByMs }, atMs, delivery, { evidence }) {
      const last = lastRequest(delivery, atMs);
      const goneAtMs = last && evidence.lives[last.process]?.toMs;
      return !!goneAtMs && goneAtMs <= Math.min(atMs, last.answeredAtMs) && atMs < settledByMs;
    },
  },
  {
    name: 'in flight',
    arrange(sketch, work) {
      answerSlowly(sketch, work);
      return { fromMs: 500, toMs: slowAnswerMs / 2 };
    },
    holds: (_, atMs, delivery) => atMs < (lastRequest(delivery, atMs)?.answeredAtMs ?? 0),
  },
  {
    name: 'retrying',
    arrange(sketch, work) {
      // Either would end the rows at their first failure.
      Object.assign(work, { atMostOnce: undefined, ttlMs: undefined });
      failFirstAttempts(sketch, work, -1, 3000);
      return { fromMs: 1500, toMs: 4500 };
    },
    holds({ settledByMs }, atMs, delivery) {
      const last = lastRequest(delivery, atMs);
      return last !== undefined && isRetryable(last) && atMs < settledByMs;
    },
  },
  {
    name: 'scheduled',
    only: 'campaign',
    arrange(sketch, work) {
      const starts = [{ startsInMs: lastsMs }, { startsInMs: 7_200_000 }, { localStartInMinutes: 90 }];
      Object.assign(work, sketch.dice.pick(starts));
      return { fromMs: 500, toMs: 5000 };
    },
    holds: ({ start, settledByMs }, atMs) => atMs < Math.min(start.fromMs, settledByMs),
  },
  {
    name: 'paused',
    arrange(sketch, work) {
      const { dice, setup } = sketch;
      if (work.do === 'singles') {
        sketch.atMs += 1000 * setup.slowdown;
        holdEverything(sketch, -1000 * setup.slowdown);
        return { fromMs: 500, toMs: 5000 };
      }
      // With a ramp, the rate should have far to fall.
      const atMs = dice.between(300, 1000) + 0.8 * setup.rampMs;
      if (setup.rampMs === 0) slowDown(work, lastsMs / 2);
      if (dice.chance(0.4)) holdEverything(sketch, atMs);
      else {
        sketch.plan(atMs, pause, { by: sketch.process(), message: work.message });
        sketch.plan(atMs + lastsMs + 4000, resume, { by: sketch.process(), message: work.message });
      }
      return { fromMs: atMs + 500, toMs: atMs + 8000 };
    },
    holds: ({ campaign, settledByMs }, atMs, _, facts) =>
      atMs < settledByMs &&
      (isOn(controlChanges(facts, 'paused'), atMs) ||
        (!!campaign && isOn(pauseChanges(facts, campaign.status.id), atMs))),
  },
  {
    name: 'waiting',
    only: 'campaign',
    arrange(_, work) {
      slowDown(work, lastsMs);
      return { fromMs: 300, toMs: 5000 };
    },
    holds: ({ settledByMs }, atMs, delivery) => atMs < settledByMs && !lastRequest(delivery, atMs),
  },
];
