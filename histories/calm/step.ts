// A step of a calm history: a call that is made while nothing else happens, so the model can say exactly what it does.
import type { Service } from '../../src/service/index.js';
import type { Dice } from '../dice.js';
import type { Setup } from '../history.js';
import type { Campaign, Model } from '../model/state.js';
import type { Range } from '../people.js';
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
export const deviceCount = 24;

/** A calm history while it is being drawn, with the model as its steps so far have left it. */
export class Drawing {
  /** The steps that are to come next, where they have something to act on. */
  readonly followUps: string[] = [];
  #names = 0;

  constructor(
    readonly dice: Dice,
    readonly setup: Setup,
    readonly model: Model,
    /** The features that most steps use. The others are rare. */
    readonly features: ReadonlySet<string>,
  ) {}

  sometimes<const T>(feature: string, value: T, probability = 0.7): T | undefined {
    return this.dice.chance(this.features.has(feature) ? probability : 0.06) ? value : undefined;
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

  /** Mostly one that passes the test. */
  campaign(test: (campaign: Campaign) => unknown = () => true): Campaign | undefined {
    const { campaigns } = this.model;
    return this.recent(this.dice.chance(0.9) ? campaigns.filter((one) => !one.deleted && test(one)) : campaigns);
  }

  /** Most lists have the first few devices. */
  list(): Range {
    const first = this.dice.pick([0, 0, 0, 0, 2, 5, 12]);
    return { first, count: Math.min(deviceCount - first, this.dice.pick([4, 7, 7, 9, 12, 12, 14])) };
  }

  someone(): Range {
    return { first: this.dice.between(0, this.dice.pick([4, 8, 12])), count: this.dice.pick([1, 1, 2, 4]) };
  }

  /** Categories are compared in lower case. */
  category(): string {
    return this.dice.pick(['offers', 'offers', 'offers', 'Offers', 'news']);
  }
}
