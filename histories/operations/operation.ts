import type { Dice } from '../dice.js';
import type { Setup, Step } from '../history.js';
import type { Range } from '../people.js';
import type { Stage } from '../stage.js';

/** Something that a user does, or that goes wrong. Its arguments are plain data, and are printed as they are. */
export interface Operation<Args extends object = object> {
  name: string;
  /** A history begins with `work`. A `fault` troubles a process, the store or all of FCM. */
  kind: 'work' | 'action' | 'fault';
  /** What it adds to `stage.exercised` when it takes effect. The suite fails if one of them never appears. */
  exercises: readonly string[];
  /** Chooses its arguments, or nothing if the history so far gives it nothing to act on. */
  draw(sketch: Sketch): Args | undefined;
  /** Does nothing if what it acts on is not there, as happens once a history has been shrunk. */
  run(stage: Stage, args: Args): Promise<void> | void;
  /** The steps after it wait until it has ended. All others overlap. */
  blocking?: boolean;
}

export const operation = <Args extends object>(definition: Operation<Args>): Operation<Args> => definition;

/** A history while it is being drawn. */
export class Sketch {
  readonly steps: Step[] = [];
  /** When the next step happens. */
  atMs = 100;
  /** In an aimed history, the step whose rows the others are about. */
  target: Step | undefined;
  readonly #features = new Map<string, boolean>();

  constructor(
    readonly dice: Dice,
    readonly setup: Setup,
    /** The features that every step uses. */
    readonly stressed: readonly string[] = [],
  ) {}

  add(operation: Operation): void {
    const args = operation.draw(this);
    if (args) this.plan(0, operation, args);
  }

  /** Adds a step that goes with the one being drawn, this long after it. */
  plan<Args extends object>(afterMs: number, operation: Operation<Args>, args: Args): void {
    const step = Object.assign({ atMs: 0, do: '' }, args, {
      atMs: Math.max(0, this.atMs + afterMs),
      do: operation.name,
    });
    // Through JSON, so that it is exactly what a saved history would give.
    this.steps.push(JSON.parse(JSON.stringify(step)));
  }

  /** The arguments of the steps of this operation so far. */
  earlier<Args extends object>(operation: Operation<Args>): Args[] {
    return this.steps.filter((step) => step.do === operation.name) as Args[];
  }

  /** One of those, if there are any. */
  someEarlier<Args extends object>(operation: Operation<Args>): Args | undefined {
    if (this.target?.do === operation.name && this.dice.chance(0.9)) return this.target as Args;
    const all = this.earlier(operation);
    return all.length > 0 ? this.dice.pick(all) : undefined;
  }

  stresses(feature: string): boolean {
    return this.stressed.includes(feature);
  }

  /** `value` for most steps of the histories that use this feature, and nothing in all the others. */
  sometimes<T>(feature: string, value: T, shareOfHistories = 0.25): T | undefined {
    if (this.stresses(feature)) return value;
    const used = this.#features.get(feature) ?? this.dice.chance(shareOfHistories);
    this.#features.set(feature, used);
    return used && this.dice.chance(0.7) ? value : undefined;
  }

  /** When some earlier step gave the fleet work or, as often in an aimed history, now. */
  someWorkAtMs(): number {
    if (this.target && this.dice.chance(0.5)) return this.atMs;
    const work = this.steps.filter((step) => 'to' in step);
    return work.length > 0 ? this.dice.pick(work).atMs - 1 : this.atMs;
  }

  /** Between two steps: often so short that their calls to the store interleave. */
  gapMs(): number {
    return this.dice.between(0, this.dice.pick([8 * this.setup.maxStoreLatencyMs, 300, 300, 3000]));
  }

  /** Shorter or longer than a lease. */
  faultMs(): number {
    return this.dice.between(100, this.dice.pick([1000, 4000, 8000]) * this.setup.slowdown);
  }

  process(): number {
    return this.dice.between(0, 3);
  }

  people(maxCount: number): Range {
    return { first: this.target ? 0 : this.dice.pick([0, 0, 20, 2000]), count: this.dice.between(1, maxCount) };
  }

  /** A message's name that no step has used. */
  newName(prefix: string): string {
    return `${prefix}${this.steps.length}`;
  }
}
