// Plays a calm history on the product and on the model, step by step, and stops where they differ.

import { PushpaceError } from '../../src/contract/errors.js';
import type { History, Step } from '../history.js';
import { Refused } from '../interfaces/interface.js';
import { type Model, Refusal, Unsure } from '../model/state.js';
import { eventsOf, libraryEventsOf } from '../model/views.js';
import { deliverWebhooks, skipTime } from '../rest.js';
import type { Stage } from '../stage.js';
import { Comparison } from './comparison.js';
import { newModel } from './draw.js';
import { Ledger } from './ledger.js';
import { mismatch } from './mismatch.js';
import type { CalmStep, Desk } from './step.js';
import { calmStep } from './steps/index.js';
import { isRoundOver, takeoverMs } from './time.js';

const aRound: Step = { atMs: 0, do: 'wait', rounds: 1 };

function refusalOf(error: unknown): object {
  const cause = error instanceof Refused ? error.error : error;
  if (!(cause instanceof PushpaceError || error instanceof Refused)) throw error;
  const { code, reason, message } = cause as PushpaceError;
  return { refusal: { code, reason, message } };
}

class Player {
  readonly #signals: Desk['signals'] = new Map();
  readonly #planIds: Desk['planIds'] = new Map();
  /** The workers have died, and what they had in flight has yet to be taken over. */
  #awaitsTakeover = false;
  #turn = 0;

  constructor(
    readonly stage: Stage,
    readonly model: Model,
    readonly comparison: Comparison,
  ) {}

  async play({ atMs: _, do: name, ...args }: Step): Promise<void> {
    const { stage, model, comparison } = this;
    const step = calmStep(name);
    if (this.#awaitsTakeover && !step.suitsTakeover) await this.#takeOver();
    model.nowMs = Math.floor(stage.now());
    if (isRoundOver(model) && name !== aRound.do && !this.#awaitsTakeover) await this.play(aRound);
    const expected = this.#expect(step, args);
    if (!expected || stage.violation) return;

    stage.note(`> ${name} ${args.name ?? args.campaign ?? ''}`);
    comparison.ledger.hangs = args.crash === true && !expected.refusal && !model.paused;
    const actual = await step.call(this.#desk(), args).then((answer) => ({ answer }), refusalOf);
    stage.exercised.push(`calm: ${name}`);
    const refusalMismatch = mismatch({ refusal: expected.refusal }, actual, `the ${name}`);
    this.#judge('A call is refused exactly where the manual says so', refusalMismatch);
    if (stage.violation) return;
    if (this.#awaitsTakeover) await this.#takeOver();
    else if (!step.isQuestion && !expected.refusal) await this.compare();
    if (expected.answer !== undefined)
      this.#judge('A call answers as the manual says', mismatch(expected, actual, `the ${name}`));
    if (comparison.ledger.hangs) await this.#crash();
  }

  async compare(isLast = false): Promise<void> {
    this.#judge('What is sent and recorded is what the manual says', await this.comparison.mismatch(isLast));
  }

  /** Nothing, if the call is not to be made. */
  #expect(step: CalmStep, args: object): { answer?: unknown; refusal?: object } | undefined {
    try {
      return { answer: step.expect(this.model, args, this.stage.setup) };
    } catch (error) {
      if (error instanceof Unsure) return undefined;
      if (!(error instanceof Refusal)) throw error;
      const { code, reason } = error;
      return { refusal: { code, ...(reason && { reason }) } };
    }
  }

  #desk(): Desk {
    const { stage, model } = this;
    const product = stage.worker(this.#turn++)?.product;
    if (!product) throw new Error('No worker is running');
    const idOf = (name: string) => model.campaign(name)?.id ?? name;
    return { stage, model, product, calls: product.calls, signals: this.#signals, planIds: this.#planIds, idOf };
  }

  /** New workers start once the leases have ended, which leaves time for one step before the rows have rested. */
  async #crash(): Promise<void> {
    const { stage, model } = this;
    this.comparison.ledger.hangs = false;
    if (!model.rows.some(({ inDoubt, dueAtMs }) => inDoubt && dueAtMs > model.nowMs)) return;
    stage.note('the workers crash');
    stage.exercised.push('calm: crash');
    for (const process of stage.processes) process.crash();
    await stage.wait(stage.evidence.terms.leaseMs + 100);
    model.startedAtMs = stage.now();
    await stage.startWorkers();
    this.#awaitsTakeover = true;
  }

  async #takeOver(): Promise<void> {
    const { stage, model } = this;
    this.#awaitsTakeover = false;
    // A correction goes at once, and its answers must be recorded before time is skipped.
    await stage.wait(1000);
    await skipTime(stage, takeoverMs);
    model.nowMs = Math.floor(stage.now());
    await this.compare();
  }

  #judge(promise: string, detail: string | undefined): void {
    if (detail) this.stage.fail(promise, detail);
  }

  async conclude(): Promise<void> {
    const { stage, model } = this;
    await this.play({ atMs: 0, do: 'lists' });
    await this.compare(true);
    await deliverWebhooks(stage);
    const delivered = new Set(stage.evidence.webhookEvents?.map(({ type, subject }) => `${type} ${subject}`));
    this.#judge('A webhook hears of what the manual says', mismatch(eventsOf(model), [...delivered], 'its list'));
    if (stage.setup.through !== 'library') return;
    const unheard = libraryEventsOf(model).find((event) => !stage.evidence.heard.has(event));
    this.#judge("A sender's listeners hear of what it has recorded", unheard && `there was no event "${unheard}"`);
  }
}

export async function playCalm(stage: Stage, { setup, steps }: History): Promise<void> {
  const model = newModel(setup);
  const observer = await stage.observer();
  await observer.subscribe();
  stage.evidence.webhookEvents = [];
  await stage.startWorkers();
  const player = new Player(stage, model, new Comparison(stage, model, observer, new Ledger(stage, model)));
  try {
    // The last round sends what is still waiting.
    for (const step of [...steps, aRound]) if (!stage.violation) await player.play(step);
    if (!stage.violation) await player.conclude();
  } catch (error) {
    if (!(error instanceof Unsure)) throw error;
  }
}
