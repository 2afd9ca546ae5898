import { type ByClass, byClass, singleClasses, type TrafficClass } from './lanes.js';
import { demandAfter } from './shares.js';

/** Single sends come in bursts, so what they have used is forgotten gradually, by half in this time. */
const halfLifeSeconds = 1;
const negligibleUse = 0.001;

/** One worker's traffic between two renewals. */
export interface Usage {
  seconds: number;
  /** The part of the fleet's rate that each class used. */
  used: ByClass<number>;
  /** The classes that had to wait for the gate. */
  gated: ReadonlySet<TrafficClass>;
  evenShare: number;
  /** The worker had not yet been given all that was due to it. */
  awaitedMore: boolean;
}

/** Estimates the part of the fleet's rate that one worker could use, for each class. */
export class DemandEstimate {
  #demand = byClass(() => 0);
  #recentUse = byClass(() => 0);

  update({ seconds, used, gated, evenShare, awaitedMore }: Usage): ByClass<number> {
    this.#recentUse = byClass(({ name }) => {
      const faded = this.#recentUse[name] * 0.5 ** (seconds / halfLifeSeconds);
      return singleClasses.includes(name) && faded > negligibleUse ? Math.max(used[name], faded) : used[name];
    });
    this.#demand = byClass(({ name }) => {
      if (!gated.has(name)) return demandAfter(this.#recentUse[name], false);
      // At a low rate a class may wait through a whole renewal and use nothing, so its demand also grows from what it was.
      const grown = awaitedMore ? this.#demand[name] : demandAfter(this.#demand[name], true);
      return Math.min(1, Math.max(evenShare, grown, demandAfter(used[name], true)));
    });
    return this.#demand;
  }
}
