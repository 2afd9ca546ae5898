import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { PushpaceError } from '../../src/contract/errors.js';
import type { PlanOptions } from '../../src/contract/rollout-plan.js';
import { emptyHistogram, latencyBoundsMs } from '../../src/policy/histogram.js';
import {
  ceilingRps,
  eventsSince,
  previewsOf,
  type RolloutCommand,
  shareOf,
  statusOf,
  tick,
  transition,
} from '../../src/policy/rollout/index.js';
import { makePlan } from '../../src/policy/rollout/plan.js';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

function figuresOf(requests: number, errors = 0, slow = 0) {
  const latency = emptyHistogram()
    .with(latencyBoundsMs.indexOf(100), requests - slow)
    .with(latencyBoundsMs.indexOf(750), slow);
  return { requests, errors, latency };
}

const healthy = () => figuresOf(1000);
const failing = () => figuresOf(1000, 300);
const silent = () => figuresOf(0);

function noisy(requests: number, errorRate: number) {
  let seed = 7;
  return () => {
    let errors = 0;
    for (let request = 0; request < requests; request++) {
      seed = (seed * 48_271) % 2_147_483_647;
      if (seed / 2_147_483_647 < errorRate) errors++;
    }
    return figuresOf(requests, errors);
  };
}

class Run {
  nowMs = 0;
  plan;
  state;

  constructor(options: Partial<PlanOptions> = {}) {
    this.plan = makePlan({ targetRps: 1000, soakHours: 24, ...options });
    this.state = transition(undefined, this.plan, 'start', 0);
  }

  get status() {
    return statusOf(this.state, this.plan);
  }

  events(type: string) {
    return this.state.history.filter((event) => event.type === type);
  }

  tell(command: RolloutCommand) {
    this.state = transition(this.state, this.plan, command, this.nowMs);
    return this;
  }

  play(ms: number, traffic: (share: number, nowMs: number) => ReturnType<typeof figuresOf>, everyMs = MINUTE) {
    for (let played = 0; played < ms; played += everyMs) {
      const figures = traffic(shareOf(this.state, this.plan), this.nowMs);
      this.nowMs += everyMs;
      this.state = tick(this.state, this.plan, { nowMs: this.nowMs, figures, maxGapMs: 2 * MINUTE });
    }
    return this;
  }
}

const soakingAtTen = () => new Run().play(2 * DAY + 6 * HOUR, healthy);

describe('a healthy rollout', () => {
  test("follows the guide's weeks smoothly, in a small state", () => {
    const run = new Run({ soakHours: 168 });
    let [last, steepest, largest] = [0, 0, 0];
    run.play(51 * DAY, (share, nowMs) => {
      steepest = Math.max(steepest, Math.abs(share - last));
      last = share;
      if (nowMs % DAY === 0) largest = Math.max(largest, JSON.stringify(run.state).length);
      return figuresOf(Math.round(share * 6000));
    });
    expect(run.status).toMatchObject({ phase: 'done', percent: 100 });
    expect(run.events('advanced').map((event) => Math.floor(event.atMs / (7 * DAY)))).toEqual([1, 2, 3, 4, 5, 6]);
    expect(steepest).toBeCloseTo(0.15 / 180, 8);
    expect(largest).toBeLessThan(5000);
  });

  test("raises the ceiling from today's rate, and only when growing", () => {
    const run = new Run({ fromRps: 200 });
    expect(ceilingRps(run.state, run.plan)).toBe(200);
    expect(run.play(30 * MINUTE, healthy).status.ceilingRps).toBe(204);
    expect(new Run().status.ceilingRps).toBe(1);
    expect(ceilingRps(run.state, makePlan({ targetRps: 10, use: 'adopt' }))).toBeUndefined();
  });

  test('works on a scale of seconds', () => {
    const guards = { windowHours: 2 / 3600, minRequests: 20 };
    const short = { steps: [25, 50, 100], rampHours: 1 / 3600, soakHours: 2 / 3600, guards, allowUnsafe: true };
    expect(new Run(short).play(10_000, () => figuresOf(20), 500).status.phase).toBe('done');
    const degraded = new Run(short).play(10_000, (share) => figuresOf(20, share > 0.3 ? 10 : 0), 500);
    expect(degraded.status).toMatchObject({ phase: 'rolled-back', percent: 25 });
  });
});

describe('the guards', () => {
  test.each([
    ['errors over 1%', figuresOf(1000, 50)],
    ['p95 latency over 500 ms', figuresOf(1000, 0, 200)],
  ])('%s above 30% settles at 25% and waits for a person', (reason, degraded) => {
    const run = new Run().play(10 * DAY, (share) => (share > 0.3 ? degraded : healthy()));
    expect(run.status).toMatchObject({ phase: 'rolled-back', percent: 25 });
    expect(run.status.description).toContain(`${reason} for 1 hour`);
    expect(run.events('held')[0].percent).toBeLessThan(30.1);
    expect(run.tell('resume').status).toMatchObject({ phase: 'soaking', percent: 25, remainingMs: DAY });
  });

  test('a breach holds a rise on the tick that reports it', () => {
    const run = new Run().play(30 * MINUTE, healthy).play(500, failing, 500);
    expect(run.status).toMatchObject({ percent: 0.5, hold: 'breach', guards: { latest: { errorPercent: 30 } } });
  });

  test('goes back a step each hour, even when paused, and can start again from nothing', () => {
    const run = soakingAtTen().tell('pause');
    expect(run.play(59 * MINUTE, failing).status.percent).toBe(10);
    expect(run.play(MINUTE, failing).status.percent).toBe(5);
    expect(run.play(HOUR, failing).status.percent).toBe(1);
    expect(run.play(5 * HOUR, failing).status.percent).toBe(0);
    expect(run.events('rolled-back')).toHaveLength(3);
    expect(run.tell('resume').play(HOUR, silent).status.percent).toBe(1);
  });

  test.each([4, 60, 300])('a 20-minute blip only holds, at %i requests a minute', (requests) => {
    const run = soakingAtTen()
      .play(HOUR, noisy(requests, 0.003))
      .play(20 * MINUTE, noisy(requests, 1));
    expect(run.status.hold).toBe('breach');
    expect(run.play(7 * DAY, noisy(requests, 0.003)).status.phase).toBe('done');
    expect(run.events('rolled-back')).toEqual([]);
  });

  test('a breach that flickers is one breach', () => {
    const run = soakingAtTen().play(63 * MINUTE, (_, nowMs) => (nowMs % (5 * MINUTE) === 0 ? failing() : healthy()));
    expect(run.status.percent).toBe(5);
    expect(run.events('held')).toHaveLength(1);
  });

  test('breaches too far apart to roll back still stop promotion', () => {
    const run = soakingAtTen().play(4 * DAY, (_, nowMs) =>
      nowMs % (20 * MINUTE) < 5 * MINUTE ? failing() : healthy(),
    );
    expect(run.status).toMatchObject({ phase: 'soaking', percent: 10 });
    expect(run.state.history.length).toBeLessThanOrEqual(60);
  });

  test('tells noise just under the limit from a rate just over it', () => {
    expect(new Run().play(12 * DAY, noisy(600, 0.009)).status.phase).toBe('done');
    expect(soakingAtTen().play(6 * HOUR, noisy(600, 0.013)).status.phase).toBe('rolled-back');
    expect(new Run().play(9 * DAY, () => figuresOf(1000, 10, 50)).status.phase).toBe('done');
  });

  test('silence after a short breach is not an hour of breach', () => {
    const run = soakingAtTen()
      .play(5 * MINUTE, failing)
      .play(DAY, silent)
      .play(5 * MINUTE, failing);
    expect(run.status).toMatchObject({ percent: 10, guards: { breachedForMs: 10 * MINUTE } });
  });

  test('the status shows the figures that have just caused a hold', () => {
    const { hold, guards } = new Run().play(1000, failing, 1000).status;
    expect([hold, guards.window]).toMatchObject(['breach', { requests: 1000, errorPercent: 30 }]);
  });

  test('too little traffic never promotes, and neither does one busy minute after it', () => {
    const waiting = { percent: 1, hold: 'too-little-traffic' };
    expect(new Run().play(20 * DAY, () => figuresOf(3)).status).toMatchObject(waiting);
    const run = new Run().play(3 * DAY, silent).play(MINUTE, healthy);
    expect(run.status).toMatchObject(waiting);
    expect(run.play(10 * MINUTE, healthy).status.step).toBe(2);
  });
});

describe('time', () => {
  test('with nothing running is neither rise nor soak', () => {
    for (const run of [new Run().play(30 * MINUTE, healthy), soakingAtTen()]) {
      const { percent, remainingMs } = run.status;
      run.state = JSON.parse(JSON.stringify(run.state));
      expect(run.play(9 * DAY, healthy, 9 * DAY).status).toMatchObject({ percent, remainingMs });
    }
  });

  test('counts once when many workers with skewed clocks tick', () => {
    let { state, plan } = new Run();
    for (let nowMs = 10; nowMs <= 36_000; nowMs += 10) {
      state = tick(state, plan, { nowMs: nowMs - (nowMs % 50) * 5, figures: figuresOf(1), maxGapMs: 5000 });
    }
    expect(statusOf(state, plan).remainingMs).toBe(HOUR - 36_000);
  });
});

describe('commands', () => {
  test('pause freezes a rise, and resume carries on from there', () => {
    const run = new Run().play(30 * MINUTE, healthy).tell('pause');
    expect(run.play(DAY, healthy).status).toMatchObject({ phase: 'paused', percent: 0.5 });
    expect(run.tell('resume').play(15 * MINUTE, healthy).status.percent).toBe(0.75);
  });

  test('advance skips the soak but not the rise; back and abort act at once', () => {
    const run = soakingAtTen().tell('advance');
    expect(run.status).toMatchObject({ percent: 10, stepPercent: 25, remainingMs: 3 * HOUR });
    expect(run.play(3 * HOUR, healthy).tell('back').status).toMatchObject({ phase: 'rolled-back', percent: 10 });
    expect(run.tell('abort').play(DAY, healthy).status).toMatchObject({ phase: 'aborted', percent: 0 });
  });

  test('refusals say why, and events keep their numbers across rollouts', () => {
    const run = new Run();
    expect(() => transition(undefined, run.plan, 'pause', 0)).toThrow(/no rollout/);
    expect(() => run.tell('start')).toThrow(/already under way/);
    expect(() => run.tell('abort').tell('advance')).toThrow(/cannot take "advance" now. Aborted/);
    expect(eventsSince(run.tell('start').state, 1)).toMatchObject([
      { seq: 2, type: 'aborted' },
      { seq: 3, type: 'started' },
    ]);
  });

  test('no sequence of commands and traffic makes the share jump up', () => {
    const action = fc.constantFrom('start', 'pause', 'resume', 'advance', 'back', 'abort', healthy, failing, silent);
    fc.assert(
      fc.property(fc.array(action, { maxLength: 40, size: 'max' }), (actions) => {
        const run = new Run();
        for (const next of actions) {
          const before = run.status.percent;
          try {
            if (typeof next === 'string') run.tell(next);
            else run.play(90 * MINUTE, next);
          } catch (error) {
            if (!(error instanceof PushpaceError)) throw error;
          }
          expect(run.status.percent).toBeLessThanOrEqual(before + (typeof next === 'string' ? 0 : 7.51));
          expect(JSON.parse(JSON.stringify(run.state))).toEqual(run.state);
        }
      }),
      { seed: 1, numRuns: 60 },
    );
  });
});

describe('what a person is told', () => {
  test('each preview is where its command lands, and a command with none changes nothing', () => {
    const commands = ['pause', 'resume', 'advance', 'back', 'abort'];
    const move = fc.tuple(fc.constantFrom(...commands, 'advance', 'advance'), fc.nat(90));
    fc.assert(
      fc.property(fc.array(move, { maxLength: 10 }), (moves) => {
        const run = new Run({ fromRps: 10 });
        for (const [command, minutes] of moves) {
          const { state, status } = run.play(minutes * MINUTE, healthy);
          const preview = previewsOf(state, run.plan)[command];
          try {
            run.tell(command);
          } catch {}
          if (preview) expect(run.status).toMatchObject(preview);
          else expect(run.state).toBe(state);
          if (command === 'abort' || command === 'back')
            expect(run.status.ceilingRps).toBeLessThanOrEqual(status.ceilingRps);
        }
      }),
      { seed: 1, numRuns: 40 },
    );
  });

  test('going back past steps that were never reached says so', () => {
    const run = new Run().tell('advance').tell('advance').tell('advance').tell('back');
    expect(run.status).toMatchObject({ step: 0, description: expect.stringContaining('Steps 1 to 3 are passed over') });
    expect(soakingAtTen().tell('back').status.description).not.toContain('passed over');
  });

  test('a breach with a healthy latest reading says what would end it', () => {
    const run = soakingAtTen().play(MINUTE, () => figuresOf(1000, 0, 1000));
    const { guards } = run.play(4 * MINUTE, healthy).status;
    expect(guards.latest.p95Ms).toBeLessThan(500);
    expect(guards.explanation).toMatch(
      /p95 latency over 500 ms.*10 minutes with 34 requests.*10,000 requests: 10% slower/,
    );
    expect(run.play(10 * MINUTE, healthy).status.guards).toMatchObject({ breached: [], explanation: null });
  });
});

test('the unfinished slice shows in the status, and does not decide an advance', () => {
  const run = new Run({ soakHours: 0, allowUnsafe: true }).play(2 * HOUR, silent);
  run.play(1000, healthy, 1000);
  expect(run.status).toMatchObject({ step: 1, hold: 'too-little-traffic', guards: { window: { requests: 1000 } } });
  expect(run.play(MINUTE, silent).status.step).toBe(2);
});
