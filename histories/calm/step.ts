// A step of a calm history: a call that is made while nothing else happens, so the model can say exactly what it does.
import type { Service } from '../../src/service/index.js';
import type { Dice } from '../dice.js';
import type { Setup } from '../history.js';
import { type Campaign, isRetried, type Model } from '../model/state.js';
import { device, type Range } from '../people.js';
import type { Product } from '../product.js';
import type { Stage } from '../stage.js';

/** What a step's call is made with. */
export interface Desk {
  stage: Stage;
  model: Model;
  product: Product;
  /** The service's operations, by way of the history's interface. */
  calls: Service;
  /** What steps keep for later ones, by name. */
  signals: Map<string, AbortController>;
  planIds: Map<string, string>;
  /** The product's id for a campaign of the model's. */
  idOf(name: string): string;
}

export interface CalmStep<Args extends object = object> {
  name: string;
  /** It changes nothing. */
  isQuestion?: boolean;
  /** It may come between a crash and the takeover of what was in flight. */
  suitsTakeover?: boolean;
  /** Nothing, if the model has nothing for it to act on. */
  draw(drawing: Drawing): Args | undefined;
  /** Changes the model, and returns what the call is to answer: see `mismatch`. It may throw `Refusal` or `Unsure`. */
  expect(model: Model, args: Args, setup: Setup): unknown;
  call(desk: Desk, args: Args): Promise<unknown>;
}

export const step = <Args extends object>(definition: CalmStep<Args>): CalmStep<Args> => definition;

/** The devices that calm histories send to. So few, that messages keep meeting. */
const deviceCount = 24;
const allDevices = Array.from({ length: deviceCount }, (_, number) => number);

/** A calm history while it is being drawn, with the model as its steps so far have left it. */
export class Drawing {
  /** Those that most steps of the episode use. The others are rare. */
  features: ReadonlySet<string> = new Set();
  /** The campaign that the next step is about. */
  focus: Campaign | undefined;
  #names = 0;

  constructor(
    readonly dice: Dice,
    readonly setup: Setup,
    readonly model: Model,
  ) {}

  sometimes<const T>(feature: string, value: T, probability = 0.9): T | undefined {
    return this.dice.chance(this.features.has(feature) ? probability : 0.04) ? value : undefined;
  }

  maybe<const T>(probability: number, value: T): T | undefined {
    return this.dice.chance(probability) ? value : undefined;
  }

  newName(prefix: string): string {
    return `${prefix}${++this.#names}`;
  }

  /** One of these, and mostly a recent one. */
  recent<T>(all: readonly T[]): T | undefined {
    return all.at(-1 - Math.floor(all.length * this.dice.random() ** 3));
  }

  /** Most lists have the first few devices. */
  list(): Range {
    const first = this.dice.pick([0, 0, 0, 0, 0, 0, 0, 2, 2, 12]);
    return { first, count: Math.min(deviceCount - first, this.dice.pick([5, 7, 9, 9, 12, 12, 14])) };
  }

  /** Mostly some whom a message has yet to reach, or only may have. */
  someone(): Range {
    const open = this.model.rows.filter(({ outcome, maybeSent }) => outcome === 'pending' || maybeSent);
    const first = this.#deviceAmong(open.map(({ recipient }) => recipient.target));
    return { first, count: this.dice.pick([1, 1, 2, 4]) };
  }

  /** Mostly one for which a message would have to wait. */
  troubledDevice(): number {
    return this.#deviceAmong(
      [...this.model.troubles].flatMap(([target, trouble]) => (isRetried(trouble) ? target : [])),
    );
  }

  #deviceAmong(targets: readonly string[]): number {
    const { dice, setup } = this;
    const numbers = allDevices.filter((number) => targets.includes(device(number, setup).target));
    return numbers.length > 0 && dice.chance(0.7) ? dice.pick(numbers.slice(0, 6)) : dice.between(0, 8);
  }

  /** Categories are compared in lower case. */
  category(): string {
    return this.dice.pick(['offers', 'offers', 'offers', 'Offers', 'news']);
  }
}
